PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
# Each worker gets one thread, since the workers already fill the cores.
PYTEST := pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: install demo test test-lowest lint

install: .venv/installed

demo: .venv/installed
	$(BIN)/rangeguard demo

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/$(PYTEST)

# The same tests on the lowest versions that pyproject.toml declares.
test-lowest: $(LOWEST)/installed
	OMP_NUM_THREADS=1 $(LOWEST)/bin/$(PYTEST)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[dev]"
	touch $@ .venv/installed

$(LOWEST)/installed: pyproject.toml
	$(PYTHON) -m venv $(LOWEST)
	grep -oE '"[a-z][^"]*>=[0-9.]+' pyproject.toml | sed -E 's/"|\[.*\]//g; s/>=/==/' > $(LOWEST)/pins.txt
	$(LOWEST)/bin/pip install --quiet --constraint $(LOWEST)/pins.txt --editable ".[dev]"
	touch $@
