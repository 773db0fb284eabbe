PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Compiling every module of every package takes longer than the rest of the install.
PIP := $(BIN)/python -m pip install --no-compile --quiet --disable-pip-version-check -c constraints.txt
# So each is compiled on first use, and that must be kept, or every command starts twice as slowly.
unexport PYTHONDONTWRITEBYTECODE
# One thread for each worker, or they fight over the cores.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal
# Where `make llama` puts the server and its model.
LLAMA := build/llama

.PHONY: demo test test-slow test-llama lint models llama wheel benchmarks

# Every suite on invented data. Add a real model with MODEL=openai/gpt-4o-mini.
demo: $(VENV)/.core
	$(BIN)/inspect-clinical demo $(if $(MODEL),--model $(MODEL))

test: $(VENV)/.dev
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: $(VENV)/.dev
	$(PYTEST) -m slow $(ARGS)

# The tests that need a real model server, with one running for as long as they take.
test-llama: llama
	bash .ci/with-llama env $(PYTEST) tests/llama $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The weights that the parity tests use (1.8 GB). Without them, those tests skip.
models: $(VENV)/.dev
	$(BIN)/inspect-clinical fetch bert_score
	$(BIN)/hf download distilbert/distilgpt2 --quiet \
		config.json merges.txt model.safetensors tokenizer.json tokenizer_config.json vocab.json

# llama.cpp's server (1 GB) and a small model for it. Without micromamba, the server on the PATH is used.
llama: $(LLAMA)/smollm2.gguf
	@if [ -x $(LLAMA)/env/bin/llama-server ]; then :; \
	elif command -v micromamba >/dev/null; then \
		echo "Installing llama.cpp into $(LLAMA)/env."; \
		micromamba create -q -y -p "$(abspath $(LLAMA))/env" -c conda-forge 'llama.cpp=*=cpu*'; \
	elif ! command -v llama-server >/dev/null; then \
		echo "Neither llama-server nor micromamba, which would install it, is on the PATH." \
			"Install one of them: see docs/local-model.md." >&2; exit 1; \
	fi

# Only a failed download (status 3) brings in the stand-in. It has a file of its own, so this target
# stays missing and is tried again each time.
$(LLAMA)/smollm2.gguf: .ci/to_gguf.py | $(VENV)/.dev
	@$(BIN)/python .ci/to_gguf.py HuggingFaceTB/SmolLM2-135M-Instruct $@ || { \
		[ $$? = 3 ] && rm -f $@ && \
		echo "distilgpt2 stands in for SmolLM2. The next 'make llama' will try SmolLM2 again." && \
		$(BIN)/python .ci/stand_in.py $(LLAMA)/distilgpt2.gguf; }

# Builds the wheel in dist/, then installs and uses it in a clean environment.
wheel: | $(BIN)/python
	rm -f dist/inspect_clinical-*.whl
	$(BIN)/python -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir dist .
	PYTHON=$(abspath $(BIN))/python bash .ci/wheel dist/inspect_clinical-*.whl

benchmarks: $(VENV)/.dev
	@status=0; for script in benchmarks/[a-z]*.py; do \
		echo "== $$script"; OMP_NUM_THREADS=1 $(BIN)/python $$script || status=1; \
	done; exit $$status

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into $(VENV). This takes a minute or two, once."
	$(PIP) -e .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing the neural and dev extras into $(VENV). This takes a few minutes, once."
	$(PIP) -e '.[neural,dev]'
	touch $@ $(VENV)/.core
