PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# RecTools needs NumPy 1, and its own build of implicit.
RECTOOLS = $(VENV)/rectools
# The suite that `make bench` runs: one of SUITES, avx512 or logs.
SUITE ?= core
SUITES = core lists serving laptops papers shapes

.PHONY: demo test test-fast test-rectools lint kernels bench
.PHONY: $(addprefix bench-,$(SUITES) avx512 logs short)

demo: $(VENV)/.has-core
	$(BIN)/fastcf demo

test: $(VENV)/.has-test
	$(BIN)/pytest --durations=25

test-fast: $(VENV)/.has-test
	$(BIN)/pytest --quiet -m "not slow"

test-rectools: $(RECTOOLS)/.ready
	$(RECTOOLS)/bin/pytest --quiet tests/evaluation/test_rectools.py
	$(RECTOOLS)/bin/python -m benchmarks.run logs --short

lint: $(VENV)/.has-test $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kernels: $(VENV)/.has-test
	$(BIN)/python -m benchmarks.warm_up

# Runs one suite and publishes its results.
bench: bench-$(SUITE)

bench-core bench-lists: $(VENV)/.has-peers

$(addprefix bench-,$(SUITES) avx512): bench-%: kernels
	$(BIN)/python -m benchmarks.run $* $(OPTIONS)

bench-logs: $(RECTOOLS)/.ready
	$(RECTOOLS)/bin/python -m benchmarks.run logs $(OPTIONS)

# Uses tiny data, skips absent baseline libraries, and publishes to results/short.
bench-short: $(VENV)/.has-test
	$(BIN)/python -m benchmarks.run $(SUITES) --short

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(RECTOOLS)/.ready: pyproject.toml
	$(PYTHON) -m venv $(RECTOOLS)
	$(RECTOOLS)/bin/python -m pip install --quiet --editable ".[rectools]"
	$(RECTOOLS)/bin/python -c "import rectools"
	touch $@

$(VENV)/.has-core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
