PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-lowest docs lint benchmark

demo: .venv/ready
	$(BIN)/nica-mne demo

test: .venv/ready
	$(BIN)/pytest -n 2 --dist worksteal -q

# In an environment of its own, with the lowest version of each dependency that pyproject.toml allows.
test-lowest: .venv/ready
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv venv --clear build/lowest
	$(BIN)/uv pip install --python build/lowest --resolution lowest-direct -e ".[bids,dask]"
	$(BIN)/uv pip install --python build/lowest -e ".[test]"
	build/lowest/bin/pytest -n 2 --dist worksteal -q

# This also runs the tutorials, each time that one has changed.
docs: .venv/ready
	$(BIN)/sphinx-build -W --keep-going -q docs build/html
	@echo "The manual is in build/html/index.html"

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/ready
	$(BIN)/python -m benchmarks.known_sources

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[test,lint,docs]"
	touch $@
