PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
# Each worker gets one thread, since the workers already fill the cores.
PYTEST := pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: install demo test lint check-wheels

install: .venv/installed

demo: .venv/installed
	$(BIN)/rangeguard demo

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/$(PYTEST)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The base install needs no compiler on any of these. ONNX Runtime's wheels need macOS 14, and
# there are none for Intel Macs.
PLATFORMS := x86_64-manylinux_2_28 aarch64-manylinux_2_28 x86_64-pc-windows-msvc aarch64-apple-darwin

check-wheels: .venv/installed-dev
	@for platform in $(PLATFORMS); do \
		echo "Wheels for $$platform"; \
		MACOSX_DEPLOYMENT_TARGET=14.0 $(BIN)/uv pip compile pyproject.toml --quiet \
			--only-binary :all: --no-python-downloads --python $(BIN)/python \
			--python-platform $$platform >/dev/null || exit 1; \
	done

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[dev]"
	touch $@ .venv/installed
