PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraints constraints.txt

.PHONY: demo up test lint bench reference constraints

demo: $(VENV)/installed
	$(BIN)/python -m scripts.demo

up: $(VENV)/installed
	$(BIN)/python -m scripts.up

# Tests that share a server share a process.
test: $(VENV)/installed-dev
	$(BIN)/pytest -q -rs --numprocesses 2 --dist loadgroup $(TESTS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

bench: $(VENV)/installed-bench
	$(BIN)/python -m benchmarks $(NAMES)

reference: $(VENV)/installed
	$(BIN)/python -m scripts.reference

constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --all-extras --no-header --no-annotate --output-file constraints.txt pyproject.toml

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check uv

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

$(VENV)/installed-%: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[$*]'
	touch $@ $(VENV)/installed
