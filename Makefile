PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed
LOGS ?= $(wildcard ../shared/data/gnss/*/*.log)

.PHONY: demo test lint lock docs benchmark benchmark-decode

demo: $(READY)
	$(BIN)/slopewatch demo

test: $(READY)
	$(BIN)/pytest -n 2

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# About 45 minutes. Prints the figures of docs/performance.md.
benchmark: benchmark-decode
	$(BIN)/python -m benchmarks.station peers footprint relay traffic
	$(BIN)/python benchmarks/mining.py
	$(BIN)/python -m benchmarks.commands
	$(BIN)/python -m benchmarks.fleet

benchmark-decode: $(READY)
	$(BIN)/pip install --quiet --upgrade --target .venv/peers \
		pynmea2==1.19.0 pynmeagps==1.2.1 pyubx2==1.4.0
	PYTHONPATH=.venv/peers $(BIN)/python benchmarks/decode.py $(LOGS)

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
