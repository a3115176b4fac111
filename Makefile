# ARGS goes to the command, as in: make run ARGS="--listen 127.0.0.1:9000"
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt --editable
PACKAGING := setup.cfg pyproject.toml constraints.txt
EXTRAS := import configparser; c = configparser.ConfigParser(); c.read("setup.cfg"); \
	print(*c["options.extras_require"], sep=",")

.PHONY: run install test lint bench docs

run: .venv/.run
	@exec $(BIN)/cmape run --link $(ARGS)

install: .venv/.all

test: .venv/.all
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup $(ARGS)

lint: .venv/.all
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.all
	$(BIN)/python -m benchmarks $(ARGS)

docs: .venv/.run
	$(BIN)/python docs/generate.py

# pip is the last thing that venv writes, so a half-made environment is made again.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "cmape needs Python 3.11 or later: set PYTHON")'
	@echo "Creating .venv" >&2
	@$(PYTHON) -m venv .venv

.venv/.run: $(PACKAGING) | $(BIN)/pip
	@echo "Installing cmape and the libraries that it runs on into .venv (about a minute the first time)" >&2
	@$(INSTALL) .
	@touch $@

.venv/.all: $(PACKAGING) | $(BIN)/pip
	@echo "Installing cmape with every extra into .venv (a minute or two the first time)" >&2
	@$(INSTALL) ".[$$($(BIN)/python -c '$(EXTRAS)')]"
	@touch .venv/.run $@
