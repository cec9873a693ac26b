PYTHON ?= python3
VENV ?= .venv
OLDEST ?= .venv-oldest
BIN := $(VENV)/bin

.PHONY: demo demo-p2c test test-oldest lint docs notebooks gpu-report

demo: $(VENV)/.installed
	$(BIN)/python experiments/demo.py
	$(BIN)/lightning fit --config experiments/crn/demo.yaml --overwrite
	$(BIN)/lightning test --config experiments/crn/demo.yaml
	@echo "The three real photos and their captions are in runs/demo.jpg. For a photo of yours: $(BIN)/lightning caption photo.jpg"

demo-p2c: $(VENV)/.installed
	for stage in 1_vivo 2_paraphrase 3_reward; do \
	  $(BIN)/lightning fit --config experiments/p2c/demo/$$stage.yaml --overwrite || exit; \
	done
	$(BIN)/lightning test --config experiments/p2c/demo/3_reward.yaml

# In the order that tests/conftest.py gives.
test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder

# The oldest versions that pyproject.toml allows of our direct dependencies, in an environment of their own.
test-oldest: $(VENV)/.installed-dev
	$(BIN)/uv venv --clear --python $(BIN)/python $(OLDEST)
	$(BIN)/uv pip compile --quiet --python $(OLDEST) --resolution lowest-direct pyproject.toml --no-deps > $(OLDEST)/oldest.txt
	$(BIN)/uv pip install --python $(OLDEST) --constraints $(OLDEST)/oldest.txt -e '.[dev]'
	$(OLDEST)/bin/python -m pytest -n 2 --dist loadfile

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-dev
	$(BIN)/mkdocs build --strict --quiet

notebooks: $(VENV)/.installed-dev
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python notebooks/refresh.py

# On a machine with a CUDA device. It needs no data and no network, and prints tables for docs/results.md.
gpu-report: $(VENV)/.installed-dev
	$(BIN)/python experiments/benchmarks/gpu.py

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e '.[demo]'
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e '.[dev]'
	touch $@ $(VENV)/.installed
