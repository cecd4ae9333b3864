PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check lock benchmark

demo: .venv/plain
	$(BIN)/tabpilot demo

test: .venv/full
	$(BIN)/pytest -n auto --maxprocesses 4

check: .venv/full
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins every version that development and CI use.
lock: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --group dev --universal --python-version 3.11 \
		--upgrade-package torch==2.13.0 --no-header --no-annotate --quiet -o requirements.lock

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

# pip installs PyTorch, since it obeys a machine's own settings for where to find a build without CUDA.
.venv/full: pyproject.toml requirements.lock | $(BIN)/uv
	$(BIN)/pip install --quiet --constraint requirements.lock torch
	$(INSTALL) --python .venv --constraint requirements.lock --editable ".[all]" --group dev
	touch $@

.venv-peers/ready: benchmarks/peers.txt | $(BIN)/uv
	$(PYTHON) -m venv .venv-peers
	$(INSTALL) --python .venv-peers --requirement benchmarks/peers.txt
	touch $@
