PYTHON ?= python$(shell cat .python-version)
INSTALL = .venv/bin/uv pip install --quiet --python
RUNTIME_FILES = $(shell find runtime/alfa_runtime -type f -not -name '*.pyc')

.PHONY: demo test lint reference bundle

demo: .venv/.installed
	.venv/bin/alfa demo

test: .venv/.installed-dev .venv-runtime/.installed examples/web/node_modules
	OMP_NUM_THREADS=1 .venv/bin/python -m pytest -n 2 --dist loadgroup

lint: .venv/.installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

reference: .venv/.installed-dev
	.venv/bin/python scripts/write_reference.py

# The runtime's built-in bundle. Make it again when the embedded model or the export changes.
bundle: .venv/.installed
	.venv/bin/alfa export --out runtime/alfa_runtime/assets/face

.venv/bin/uv: .python-version
	$(PYTHON) -m venv --clear .venv
	.venv/bin/python -m pip install --quiet --disable-pip-version-check uv

# uv picks PyTorch's build for this machine, which is small if there is no GPU. Where PyTorch's own
# index cannot be reached, the second line takes PyPI's.
.venv/.installed: .venv/bin/uv pyproject.toml constraints.txt
	UV_HTTP_RETRIES=0 $(INSTALL) .venv -c constraints.txt --torch-backend auto torch 2>/dev/null || true
	$(INSTALL) .venv -c constraints.txt -e .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) .venv -c constraints.txt -e '.[dev]'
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
