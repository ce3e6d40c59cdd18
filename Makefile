PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup run test test-gpu benchmark

setup: .venv/.installed
	@sh scripts/install-program.sh tesseract
	@sh scripts/install-program.sh cjk-font

run: setup
	$(BIN)/legible app

test: setup .venv/.installed-dev
	@sh scripts/install-program.sh chromium
	@sh scripts/install-program.sh nginx
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

test-gpu: setup .venv/.installed-dev
	$(BIN)/pytest -rs -s tests/test_gpu.py

benchmark: setup .venv/.installed-dev
	@sh scripts/install-program.sh chromium
	$(BIN)/python -m benchmarks

.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/.installed: .venv/pyvenv.cfg pyproject.toml
	$(BIN)/pip install --quiet -e .
	@touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet -e '.[dev]'
	@touch $@
