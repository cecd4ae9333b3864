PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test test-3.12 check lock benchmark

demo: .venv/plain
	$(BIN)/tabpilot demo

test: .venv/full
	$(BIN)/pytest -n auto --maxprocesses 4

# What needs datatable or gensim, which have no build for the main Python.
test-3.12: .venv-3.12/ready
	.venv-3.12/bin/pytest -n auto --maxprocesses 4 tests/driverless tests/forecast/test_recipes.py tests/text/test_word_vectors.py

check: .venv/full
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins every version that development and CI use.
lock: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --group dev --universal --python-version 3.12 \
		--upgrade --no-header --no-annotate --quiet -o requirements.lock

# make benchmark SUITE=folder [OPTIONS="--sets adult --limits 10"]
benchmark: .venv/full .venv-peers/ready
	$(BIN)/python benchmarks/run.py $(SUITE) $(OPTIONS)

INSTALL = $(BIN)/uv pip install --quiet --compile-bytecode

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv==0.14.0

.venv/plain: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --python .venv --constraint requirements.lock --editable .
	touch $@

.venv/full: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --python .venv --constraint requirements.lock --editable ".[all]" --group dev
	touch $@

# PYENV_VERSION lets pyenv, where it is used, offer a Python other than .python-version's.
OLDER_VENV = PYENV_VERSION=3.12 $(BIN)/uv venv --quiet --allow-existing --python 3.12

.venv-3.12/ready: pyproject.toml requirements.lock | $(BIN)/uv
	$(OLDER_VENV) $(@D)
	$(INSTALL) --python $(@D) --constraint requirements.lock --editable ".[boosters,driverless,text]" --group dev
	touch $@

# AutoGluon has no build for the main Python.
.venv-peers/ready: benchmarks/peers.txt | $(BIN)/uv
	$(OLDER_VENV) $(@D)
	$(INSTALL) --python $(@D) --requirement benchmarks/peers.txt
	touch $@
