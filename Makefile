PYTHON ?= python3.15
BIN := .venv/bin

.PHONY: demo test lint e2e benchmark

demo: .venv/installed-image ## Audit the twenty-row example
	$(BIN)/split-gate check examples/twenty-rows

test: lint ## Lint, type-check and test
	$(BIN)/pytest -q -rs -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

e2e: .venv/installed-dev ## Test against a real forge, image, browser and workflow linters
	.ci/e2e

benchmark: .venv/installed-dev ## Compare with pandas and DuckDB scripts
	$(BIN)/python -m benchmarks.peers $(ARGS)

.venv/installed-%: requirements/%.txt pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-deps --require-hashes --requirement $<
	$(BIN)/pip install --quiet --no-deps --editable .
	$(BIN)/python -m compileall -q gate
	touch $@
