import pytest
import torch
from PIL import Image

from minitime import InputError
from minitime.files.catalog import read_catalog
from minitime.files.images import read_image

ROWS = [("007", "Café coat, long", "a.png"), ("8", 'The "best"; hat', "a.png")]


def read(tmp_path, text):
    Image.new("RGB", (4, 4)).save(tmp_path / "a.png")
    (tmp_path / "c.csv").write_bytes(text.encode())
    return [(item.id, item.title, item.image[-5:]) for item in read_catalog(tmp_path / "c.csv")]


@pytest.mark.parametrize(
    "text",
    [
        'id,title,image\n007,"Café coat, long",a.png\n8,"The ""best""; hat",a.png',
        '\ufeffSpring range;;\r\n\r\n Image ;ID;Title;\r\na.png;007;Café coat, long;\r\n;;;\r\na.png; 8 ;"The ""best""; hat"\r\n',
        'sep=\t\rid\ttitle\timage\tprice\r007\tCafé coat, long\ta.png\t3,50\r8\tThe "best"; hat\ta.png\r',
        '{"id": "007", "Title": "Café coat, long", "image": "a.png"}\n\n{"id": 8, "title": "The \\"best\\"; hat", "image": "a.png"}',
    ],
)
def test_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == ROWS


def test_every_bad_row_is_reported_with_its_line(tmp_path):
    with pytest.raises(InputError) as caught:
        read(tmp_path, 'id,title,image\n1,"two\nlines",a.png\n1,b,a.png\n2,c,gone.png\n3,,a.png\n')
    causes = ["line 4: the id '1' is also in line 2", "line 5: there is no image 'gone.png'", "line 6: has no title"]
    assert all(cause in problem for cause, problem in zip(causes, caught.value.args, strict=True))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header row"),
        ("id,title,image\n", "holds no products"),
        ("id,title,image\n1,coat, long,a.png\n", "line 2: has more cells"),
        ('id,title,image\n1,"coat,a.png\n2,hat,a.png\n', "quote"),
        ("id,title,image,ID\n", "two columns named id"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("name", "mode", "colour", "seen"),
    [
        ("a.png", "RGBA", (0, 0, 0, 0), (255, 255, 255)),
        ("a.webp", "RGBA", (0, 0, 0, 0), (255, 255, 255)),
        ("a.png", "L", 90, (90, 90, 90)),
        ("a.png", "I;16", 0x8080, (128, 128, 128)),
        ("a.png", "P", (200, 0, 0), (200, 0, 0)),
        ("a.jpg", "CMYK", (0, 255, 255, 0), (255, 0, 0)),
        ("a.jpg", "L", 90, (90, 90, 90)),
        ("a.gif", "RGB", (0, 0, 255), (0, 0, 255)),
    ],
)
def test_pictures_as_a_viewer_shows_them(tmp_path, name, mode, colour, seen):
    Image.new(mode, (6, 4), colour).save(tmp_path / name)
    image = read_image(tmp_path / name, "")
    assert (
        image.shape == (3, 4, 6)
        and image.dtype == torch.uint8
        and image[:, 0, 0].tolist() == pytest.approx(seen, abs=2)
    )


def test_a_phone_photo_is_upright_and_a_broken_one_is_named(tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    Image.new("RGB", (6, 4)).save(tmp_path / "a.jpg", exif=exif)
    assert read_image(tmp_path / "a.jpg", "").shape == (3, 6, 4)
    for content in (b"", b"<html>"):
        (tmp_path / "a.jpg").write_bytes(content)
        with pytest.raises(InputError, match="line 3: .*a.jpg cannot be read"):
            read_image(tmp_path / "a.jpg", "line 3")
