# Needs only Python 3.11 or later: each target builds what it uses in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -c constraints.txt
PINS := pyproject.toml constraints.txt
# The tests start many interpreters, which would each compile the code if none could keep it.
# Files run in the order of their names, or those with a few long tests would start last.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n auto --dist loadfile --no-loadscope-reorder

.PHONY: run test test-slow lint bench constraints

run: .venv/.run
	$(BIN)/stepwell serve --demo $(ARGS)

test: .venv/.dev
	$(PYTEST) -m 'not slow' $(ARGS)

test-slow: .venv/.dev
	$(PYTEST) -m slow $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench
	$(BIN)/python -m bench $(ARGS)

constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--all-extras --group dev --group bench pyproject.toml -o constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt uv

.venv/.run: $(PINS) | $(BIN)/uv
	$(INSTALL) -e '.[semantic]'
	@touch $@

.venv/.dev .venv/.bench: .venv/.%: $(PINS) | $(BIN)/uv
	$(INSTALL) -e '.[semantic,postgres]' --group $*
	@touch $@
