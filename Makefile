PYTHON ?= python3
BIN := .venv/bin
MARKS ?= not slow
# Without npm, the tests that need its packages skip.
NPM := $(shell command -v npm)

.PHONY: run test lint lint-js platforms lock

run: .venv/installed
	$(BIN)/curator app

# One thread a library, since idle ones spin and slow the other test process. The tests start many processes, which
# would each compile torch anew if they could keep no byte code.
test: .venv/installed-dev .venv/datumaro $(if $(NPM),node_modules)
	PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
		CURATOR_DATUMARO_PYTHON=$(CURDIR)/.venv/datumaro/bin/python \
		$(BIN)/pytest --numprocesses 2 --dist worksteal -m "$(MARKS)"

lint: .venv/installed-dev lint-js
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-js: node_modules
	npx biome ci

# Every locked package has a wheel on each platform that the README names.
platforms: .venv/installed-dev
	.ci/platforms

# torch pins its own CUDA libraries, and its CPU build needs none, so the lock leaves them out.
lock: .venv/installed-dev
	$(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --constraint .ci/held-back.txt \
		--no-annotate --custom-compile-command "make lock" --output-file requirements.txt
	$(BIN)/python -c "import re, pathlib; p = pathlib.Path('requirements.txt'); \
		p.write_text(re.sub(r'(?m)^(nvidia-|cuda-|triton=).*\n', '', p.read_text()))"

.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt --editable .
	touch $@

.venv/installed-dev: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --requirement requirements.txt --editable ".[dev]"
	touch $@ .venv/installed

# Datumaro reads our exports in one test. It needs older libraries than ours, and another cv2.
.venv/datumaro: | .venv/installed-dev
	$(BIN)/uv venv --quiet --python $(BIN)/python $@
	$(BIN)/uv pip install --quiet --system-certs --python $@ datumaro==1.13.12 || (rm -r $@ && false)

node_modules: package.json
	npm install --silent --no-package-lock
	touch $@
