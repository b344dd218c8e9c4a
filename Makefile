PYTHON ?= python$(shell cat .python-version)
INSTALL = .venv/bin/uv pip install --quiet --python
RUNTIME_FILES = $(shell find runtime/alfa_runtime -type f -not -name '*.pyc')

.PHONY: demo test lint

demo: .venv/.installed
	.venv/bin/alfa demo

test: .venv/.installed-dev .venv-runtime/.installed examples/web/node_modules
	OMP_NUM_THREADS=1 .venv/bin/python -m pytest -n 2 --dist loadgroup

lint: .venv/.installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

.venv/bin/uv: .python-version
	$(PYTHON) -m venv --clear .venv
	.venv/bin/python -m pip install --quiet --disable-pip-version-check uv

.venv/.installed: .venv/bin/uv pyproject.toml constraints.txt
	$(INSTALL) .venv -c constraints.txt -e .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) .venv -c constraints.txt -e '.[dev,neon,render]'
	touch $@

# Without npm, the tests of the JavaScript example skip.
examples/web/node_modules: examples/web/package-lock.json
	if command -v npm >/dev/null; then npm ci --silent --ignore-scripts --prefix examples/web; fi

# A device: the runtime alone.
.venv-runtime/.installed: runtime/pyproject.toml $(RUNTIME_FILES) | .venv/bin/uv
	$(PYTHON) -m venv --clear .venv-runtime
	$(INSTALL) .venv-runtime --reinstall-package alfa-runtime './runtime[cpu]'
	rm -rf runtime/build
	touch $@
