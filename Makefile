PYTHON ?= python3
BIN := .venv/bin
# Our libraries bring pytest plugins that the tests do not use, and each process would load them.
PYTEST := PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(BIN)/pytest -p xdist --numprocesses 2 --dist worksteal
DEVICE ?= cuda

.PHONY: install demo test quick lint style types pytest headline gpu-check

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	$(BIN)/python -m compileall -q mt_dnn data_utils experiments
	touch $@

demo: install
	$(BIN)/mt-dnn demo

lint: style types

style: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports

types: install
	$(BIN)/mypy

pytest: install
	$(PYTEST)

# mypy uses one core, so the tests run beside it.
test: style
	$(MAKE) --no-print-directory --jobs 2 types pytest

quick: install
	$(PYTEST) -m "not slow"

headline: install
	for name in mctaco timeml tbdense; do $(BIN)/mt-dnn corpus $$name $(if $(SOURCE),--source "$(SOURCE)") || exit; done
	$(BIN)/python -m experiments.headline

# It installs nothing, so that it runs offline: in .venv if there is one, and otherwise with $(PYTHON).
gpu-check:
	HF_HUB_OFFLINE=1 $(or $(wildcard $(BIN)/python),$(PYTHON)) -m experiments.gpu_check --device $(DEVICE) $(if $(OUTPUT),--output "$(OUTPUT)")
