# Needs only Python 3.11+ and make. Every target works in a virtual environment of its own, .venv.
PYTHON ?= python3
SPEC ?= specs/sparse_maze.py
BIN := .venv/bin

.PHONY: evolve test test-slow lint docs

evolve: .venv/.neural
	$(BIN)/funsearch evolve $(SPEC) $(ARGS)

test: .venv/.dev
	$(BIN)/pytest -n auto -m "not slow" $(ARGS)

test-slow: .venv/.dev
	$(BIN)/pytest -n 3 --dist loadgroup -m slow $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/mkdocs build --strict --site-dir build/manual

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "funsearch needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.neural: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[neural]"
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[neural,ray,dev]"
	@touch $@ .venv/.neural
