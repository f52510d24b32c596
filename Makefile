# Each target sets up .venv first if it is missing.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-oracle test-wheel lint

demo: $(VENV)/.test
	$(BIN)/python infer.py docs/demo.mp4 "a cat" "a rocket on the launch pad" "people playing football" --top 2

test: $(VENV)/.test
	$(BIN)/python -m pytest -q

test-oracle: $(VENV)/.oracle
	$(BIN)/python -m pytest -q -m "oracle or weights"

# The built wheel, outside the checkout, with both sets of shipped weights.
test-wheel: $(VENV)/.test
	work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && cp -r minitime setup.cfg pyproject.toml README.md "$$work" && \
	$(BIN)/pip wheel --no-deps --wheel-dir "$$work" "$$work" && rm -r "$$work/minitime" && \
	$(BIN)/pip install --no-deps --target "$$work/site" "$$work"/*.whl && cd "$$work" && \
	for model in unipro-siglip2 unitime-smol; do \
		PYTHONPATH=site site/bin/minitime infer "$(CURDIR)/docs/demo.mp4" "a cat" --model $$model --report r.html || exit; \
	done

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# One stamp for each extra of setup.cfg.
$(VENV)/.%: setup.cfg
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --editable ".[test,$*]"
	touch $@
