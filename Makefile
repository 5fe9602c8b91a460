PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed

.PHONY: demo test lint lock docs

demo: $(READY)
	$(BIN)/slopewatch demo

test: $(READY)
	$(BIN)/pytest -n 2

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites the tables of keys in docs/site-file.md from their declarations.
docs: $(READY)
	$(BIN)/python docs/keys.py

# Needs uv. Rewrites the lock file after a change to pyproject.toml.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --group dev \
		--no-header --no-annotate pyproject.toml -o requirements.lock

$(READY): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.lock
	$(BIN)/pip install --quiet --no-deps -e .
	touch $@
