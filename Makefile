PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
TORCH := 2.13.0
MODEL := HuggingFaceTB/SmolLM2-135M-Instruct

# The tests start pytest hundreds of times, and each start would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint

demo: $(VENV)/.demo
	$(BIN)/pytest suites/test_mmlu.py --edueval-model=hf:$(MODEL) --edueval-data=fixtures \
		--edueval-gate="mmlu.accuracy >= 0.1" --edueval-require-complete

test: $(VENV)/.test
	$(BIN)/pytest -n auto --maxprocesses=4 --dist=worksteal $(ARGS)

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# On Linux, PyPI's torch brings gigabytes of CUDA, which a machine without a GPU cannot use.
$(VENV)/.torch:
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	if [ "$$(uname)" = Linux ] && ! nvidia-smi -L >/dev/null 2>&1; then \
		$(PIP) torch==$(TORCH)+cpu 2>/dev/null || \
		$(PIP) torch==$(TORCH) --index-url https://download.pytorch.org/whl/cpu; \
	fi
	touch $@

$(VENV)/.demo: pyproject.toml $(VENV)/.torch
	$(PIP) --editable '.[hf]'
	touch $@

$(VENV)/.test: pyproject.toml $(VENV)/.torch
	$(PIP) --editable '.[dev]'
	touch $@

-include vllm.mk
