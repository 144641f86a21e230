PYTHON ?= python3
BIN := .venv/bin
DEVICE ?= cuda

.PHONY: install demo test quick lint headline gpu-check

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

demo: install
	$(BIN)/mt-dnn demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest --numprocesses 2 --dist worksteal

quick: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "not slow"

headline: install
	for name in mctaco timeml tbdense; do $(BIN)/mt-dnn corpus $$name $(if $(SOURCE),--source "$(SOURCE)") || exit; done
	$(BIN)/python -m experiments.headline

# It installs nothing, so that it runs offline: in .venv if there is one, and otherwise with $(PYTHON).
gpu-check:
	HF_HUB_OFFLINE=1 $(or $(wildcard $(BIN)/python),$(PYTHON)) -m experiments.gpu_check --device $(DEVICE) $(if $(OUTPUT),--output "$(OUTPUT)")
