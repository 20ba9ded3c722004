# Each target installs what it needs into .venv, or into a .venv-* of its own. `make help` lists them.

PYTHON ?= python3
WORKERS ?= 2
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := .venv/$(SCRIPTS)
TORCH := $(shell grep '^torch==' constraints.txt)

.PHONY: help install train test lint format docs stress fuzz notebooks notebooks-quick benchmarks ecosystem \
	wheel-check git-check lowest newest

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F'|' '{printf "make %-16s %s\n", $$1, $$2}'

install: .venv/has-dev ## Create .venv with everything for development

train: .venv/has-base ## Train an agent for five minutes; pass options as ARGS="--players 2"
	$(BIN)/python train.py $(ARGS)

test: .venv/has-dev ## Run the tests; pass options as ARGS="-k vector"
	$(BIN)/python -m pytest -n $(WORKERS) --dist worksteal $(ARGS)

lint: .venv/has-dev ## Check style, formatting, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/has-dev ## Format the code
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

docs: .venv/has-dev ## Write the API reference from the docstrings
	$(BIN)/python scripts/api_reference.py

stress: .venv/has-jax ## Play 100 million steps with the invariants checked, and hold the JAX game to the NumPy engine
	$(BIN)/python benchmarks/stress.py $(ARGS)

fuzz: .venv/has-dev ## Fuzz the parsers
	$(BIN)/python tests/fuzz/run.py $(ARGS)

notebooks: .venv/has-dev ## Run the notebooks in full and store their outputs
	$(BIN)/python notebooks/run.py $(ARGS)

notebooks-quick: .venv/has-dev ## Run the notebooks at a reduced size
	$(BIN)/python notebooks/run.py --quick

benchmarks: .venv/has-peers ## Measure the engines against other environments, collect, the trainer, the arena, records and stock PPO
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/speed_jax.py
	$(BIN)/python benchmarks/shares.py
	$(BIN)/python benchmarks/startup.py
	$(BIN)/python benchmarks/collect.py
	$(BIN)/python benchmarks/training.py
	$(BIN)/python benchmarks/arena.py
	$(BIN)/python benchmarks/records.py
	$(BIN)/python benchmarks/stock_ppo.py

wheel-check: .venv/has-dev ## Install a built wheel outside the checkout, then train and play with it
	$(BIN)/python scripts/check_install.py wheel

git-check: .venv/has-dev ## The same from a git+file:// URL of the last commit
	$(BIN)/python scripts/check_install.py git

ecosystem: .venv/has-dev .venv-tianshou/ready .venv-torchrl/ready .venv-rllib/ready .venv-transformers/ready ## Train with Tianshou, TorchRL and RLlib, record a video, and let a language model play and learn; play in Firefox
	.venv-tianshou/$(SCRIPTS)/python examples/tianshou_dqn.py
	.venv-torchrl/$(SCRIPTS)/python examples/torchrl_ppo.py
	.venv-rllib/$(SCRIPTS)/python examples/rllib_ppo.py
	.venv-torchrl/$(SCRIPTS)/python -m pytest tests/envs/test_rendering.py -k record_video
	.venv-transformers/$(SCRIPTS)/python examples/language_model.py --rules tiny
	.venv-transformers/$(SCRIPTS)/python -m pytest -s tests/project/grpo.py
	$(BIN)/python -m pytest tests/play/firefox.py

lowest: ## Test with the lowest versions that pyproject.toml admits
	$(PYTHON) -m venv --clear .venv-lowest
	$(PYTHON) scripts/lowest_versions.py > .venv-lowest/lowest.txt
	.venv-lowest/$(SCRIPTS)/python -m pip install -q -c .venv-lowest/lowest.txt -e . hypothesis pytest
	.venv-lowest/$(SCRIPTS)/python -m pytest $(or $(ARGS),tests/engine tests/envs)

newest: ## Test with the newest version of everything; choose the interpreter as PYTHON=python3.15
	$(PYTHON) -m venv --clear .venv-newest
	.venv-newest/$(SCRIPTS)/python -m pip install -q -e . hypothesis pytest
	.venv-newest/$(SCRIPTS)/python -m pytest $(or $(ARGS),tests/engine tests/envs)

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	$(BIN)/python -m pip install -q -c constraints.txt -e ".$(if $(filter-out base,$*),[$*])"
	@touch $@

# These libraries pin versions of their own, so they stay out of .venv. So does MoviePy, which RecordVideo needs.
NEEDS_tianshou := "tianshou==2.1.*"
NEEDS_torchrl := "torchrl==0.15.*" "moviepy==2.*" hypothesis pytest
NEEDS_rllib := "ray[rllib]==2.61.*"
NEEDS_transformers := "transformers==5.*" "trl==1.21.*" hypothesis pytest

.venv-%/ready: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/$(SCRIPTS)/python -m pip install -q -e . $(TORCH) $(NEEDS_$*)
	@touch $@
