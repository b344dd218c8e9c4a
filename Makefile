PYTHON ?= python$(shell cat .python-version)
INSTALL = -m pip install --quiet --disable-pip-version-check
RUNTIME_FILES = $(shell find runtime/alfa_runtime -type f -not -name '*.pyc')

.PHONY: demo test lint

demo: .venv/.installed
	.venv/bin/alfa demo

test: .venv/.installed-dev .venv-runtime/.installed examples/web/node_modules
	.venv/bin/python -m pytest

lint: .venv/.installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python $(INSTALL) -c constraints.txt -e .
	touch $@

.venv/.installed-dev: .venv/.installed
	.venv/bin/python $(INSTALL) -c constraints.txt -e '.[dev,neon,render]'
	touch $@

# Without npm, the tests of the JavaScript example skip.
examples/web/node_modules: examples/web/package-lock.json
	if command -v npm >/dev/null; then npm ci --silent --ignore-scripts --prefix examples/web; fi

# A device: the runtime alone.
.venv-runtime/.installed: runtime/pyproject.toml $(RUNTIME_FILES)
	$(PYTHON) -m venv --clear .venv-runtime
	.venv-runtime/bin/python $(INSTALL) './runtime[cpu]'
	rm -rf runtime/build
	touch $@
