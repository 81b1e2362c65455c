PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable
# By default the files with few tests go last. Those are the slowest, and one core would wait for them.
PYTEST := PATH=$(CURDIR)/$(BIN):$$PATH pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-system lint install openapi constraints

demo: .venv/installed  ## Take a simulated cohort through the whole protocol
	$(BIN)/foreseal demo

test: .venv/installed-test  ## Run the tests
	$(PYTEST) -m 'not (system or cluster)'

test-system: .venv/installed-test  ## Run the other tests, which drive whole programs and servers
	$(PYTEST) -m 'system or cluster'

lint: .venv/installed-test  ## Check style, types and layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed  ## Install Foreseal into .venv

openapi: .venv/installed  ## Write the OpenAPI document anew
	$(BIN)/python -m foreseal.api.openapi > openapi/openapi.json

constraints: .venv/installed-test  ## Pin what is installed now
	$(BIN)/python -m pip list --format freeze --exclude foreseal --exclude pip --exclude setuptools > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[pdf]'
	touch $@

.venv/installed-test: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[test,lint]'
	touch $@ .venv/installed
