# Every target sets up what it needs in $(VENV). Choose the interpreter with PYTHON=python3.15.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench skill clean

demo: $(VENV)/.has-core
	$(BIN)/downscale run --config configs/demo.toml
	@echo "Open out/demo/report.html in a browser."

test: $(VENV)/.has-test
	PATH="$(abspath $(BIN)):$$PATH" pytest -q -n auto --dist loadgroup

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs Python 3.14, as one of the peers does.
bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks.speed $(ARGS)

skill: $(VENV)/.has-skill
	$(BIN)/python -m benchmarks.skill $(ARGS)

clean:
	rm -rf $(VENV) out/demo build *.egg-info

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	@touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[$*]'
	@touch $@
