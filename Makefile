# Each target sets up what it needs in .venv. Another interpreter: make PYTHON=python3.12
PYTHON ?= python3
BIN := .venv/bin
DEMO := data/demo

.PHONY: demo test lint paper

demo: .venv/installed
	mkdir -p build
	$(BIN)/hapwec assemble $(DEMO)/reads.bam $(DEMO)/variants.vcf -r $(DEMO)/ref.fa -o build/demo.vcf
	$(BIN)/hapwec compare $(DEMO)/truth.vcf build/demo.vcf

test: .venv/installed-dev
	$(BIN)/pytest -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy hapwec_cli

paper: .venv/installed-dev
	$(BIN)/python -m benchmarks.paper

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: name one with make PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch .venv/installed $@
