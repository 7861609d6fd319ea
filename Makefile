PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
# Each worker gets one thread, since the workers already fill the cores.
PYTEST := pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: install demo test test-lowest lint check-wheels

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

# The base install needs no compiler on any of these. ONNX Runtime has no wheel for Intel Macs
# after Python 3.13, and its wheels for Python 3.14 need macOS 14.
PLATFORMS := x86_64-manylinux_2_28 aarch64-manylinux_2_28 x86_64-pc-windows-msvc aarch64-apple-darwin
TARGETS := $(foreach python,3.11 3.12 3.13 3.14,$(PLATFORMS:%=$(python)/%)) \
	$(foreach python,3.11 3.12 3.13,$(python)/x86_64-apple-darwin)

check-wheels: .venv/installed-dev
	@for target in $(TARGETS); do \
		echo "Wheels for Python $$target"; \
		MACOSX_DEPLOYMENT_TARGET=14.0 $(BIN)/uv pip compile pyproject.toml --quiet \
			--only-binary :all: --no-python-downloads \
			--python-version $${target%/*} --python-platform $${target#*/} >/dev/null || exit 1; \
	done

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
