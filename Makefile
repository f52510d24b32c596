# Each target sets up .venv first if it is missing.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-oracle lint

demo: $(VENV)/.test
	$(BIN)/python infer.py docs/demo.mp4 "a cat" "a rocket on the launch pad" "people playing football" --top 2

test: $(VENV)/.test
	$(BIN)/python -m pytest -q

test-oracle: $(VENV)/.oracle
	$(BIN)/python -m pytest -q -m "oracle or weights"

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# One stamp for each extra of setup.cfg.
$(VENV)/.%: setup.cfg
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --editable ".[test,$*]"
	touch $@
