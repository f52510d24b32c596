// A click on a moment plays it, and stops at its end.
const player = document.querySelector("video"), sources = {};
let shown = null, stop = Infinity;

function show(video) {
  if (!(video in sources)) {
    const text = atob(document.getElementById("video" + video).value.split(",")[1]);
    sources[video] = URL.createObjectURL(new Blob([Uint8Array.from(text, (c) => c.charCodeAt(0))], { type: "video/mp4" }));
  }
  if (player.src !== sources[video]) player.src = sources[video];
  shown = video;
}

if (player) {
  show("0");
  document.addEventListener("click", (event) => {
    const moment = event.target.closest("[data-start]"), video = moment?.closest("section").dataset.video;
    if (!video) return;
    show(video);
    player.currentTime = Number(moment.dataset.start);
    stop = Number(moment.dataset.end);
    player.play().catch(() => {});
  });
  player.addEventListener("timeupdate", () => {
    if (player.currentTime >= stop) {
      player.pause();
      stop = Infinity;
    }
  });
  document.querySelector("input").addEventListener("change", (event) => {
    if (event.target.files[0]) player.src = sources[shown] = URL.createObjectURL(event.target.files[0]);
  });
}
