# `make demo` and `make test` set up all that they need, in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-lerobot lint

demo: .venv/installed
	$(BIN)/lexsteer demo --obstacle 0.45,-0.01,0.02

test: .venv/installed
	$(BIN)/pytest -n 2 --dist loadfile

# LeRobot needs Python 3.12 and LIBERO an older MuJoCo, so they share a second environment.
test-lerobot: .venv-lerobot/installed
	LEXSTEER_NEEDS_LEROBOT=1 .venv-lerobot/bin/python -m pytest tests/lerobot_stack

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	$(BIN)/pip install --quiet --no-deps openpi-client==0.1.2  # It pins NumPy 1, but runs on 2.
	touch $@

.venv-lerobot/installed: pyproject.toml
	micromamba create --quiet --yes --prefix $(CURDIR)/.venv-lerobot --channel conda-forge \
		python=3.12 pytorch-cpu=2.13.0 "torchvision=0.28.0=cpu*" pip
	.venv-lerobot/bin/python -m pip install --quiet --editable ".[arms,lerobot,libero]" "lerobot[dataset]==0.7.1" pytest
	touch $@
