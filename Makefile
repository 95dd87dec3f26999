PYTHON ?= python3
OLDEST_PYTHON ?= /usr/bin/python3.11
KERNELS := $(shell find edgetrack -name '*.pyx' -o -name '*.pxd' -o -name '*.h')

.PHONY: demo build test test-oldest test-oldest-tracking test-oldest-io lint clean
.NOTPARALLEL:

demo: .venv/installed .venv/built
	.venv/bin/edgetrack demo

build: .venv/installed-dev .venv/built

test: build
	.venv/bin/pytest

# What runs on the camera, with the Python and libraries of Raspberry Pi OS Bookworm.
test-oldest: test-oldest-tracking test-oldest-io

test-oldest-tracking: .venv-oldest/installed
	.venv-oldest/bin/pytest tests/kernels tests/models tests/tracking

test-oldest-io: .venv-oldest/installed
	.venv-oldest/bin/pytest tests/daemon tests/multitarget tests/protocol tests/recording tests/sources
	.venv-oldest/bin/pytest tests/bridges -k 'discovery or gimbal_follows'

lint: build
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

clean:
	rm -rf .venv .venv-oldest build dist *.egg-info
	find edgetrack -name '*.so' -delete

.venv/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("edgetrack needs Python 3.11 or later: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

# The demo does without the test tools. Either install also compiles the kernels.
.venv/installed: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --editable . cython setuptools
	touch $@ .venv/built

.venv/installed-dev: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed .venv/built

.venv/built: setup.py $(KERNELS)
	.venv/bin/python setup.py --quiet build_ext --inplace
	touch $@

.venv-oldest/installed: pyproject.toml setup.py $(KERNELS)
	$(OLDEST_PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/pip install --quiet --editable '.[mavlink,metrics,mqtt]' pytest hypothesis jsonschema \
		scikit-learn numpy==1.24.2 opencv-python-headless==4.10.0.84 pyzmq==24.0.1
	touch $@
