PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadscope --no-loadscope-reorder

.PHONY: install demo test sweep lint format docs bench

install: .venv/installed

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@

# Two model jobs share a CPU, as one alone leaves cores idle. On a single GPU they take turns.
demo: install
	$(BIN)/snakemake --configfile config/demo.yaml --cores $(CORES) --resources gpu=2 --quiet rules host
	@echo "The report is at $(CURDIR)/reports/demo/index.html"

test: install
	$(PYTEST)

# Every model type, where `make test` takes a few; random faults in a study; and the docs' list.
sweep: install
	$(PYTEST) -m sweep
	$(BIN)/python -m tests.model_types

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

format: install
	$(BIN)/ruff check --fix
	$(BIN)/ruff format
	$(BIN)/snakefmt Snakefile workflow

docs: install
	$(BIN)/mkdocs build --quiet
	@echo "The manual is at $(CURDIR)/site/index.html"

bench: install
	$(BIN)/python -m benchmarks $(ARGS)
