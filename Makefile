PYTHON ?= python3
PROFILE ?= paper
VENV ?= .venv
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := $(VENV)/$(SCRIPTS)
UV := $(BIN)/uv
INSTALL := $(UV) pip install --quiet --python
FRESH := _build/fresh
AXE_FOLDER := _build/axe
NOTEBOOKS = $(shell grep -rl --include='*.md' '^kernelspec:' chapters)
LINTED := _build/lint/chapters
export SINGULAR_BAYES_CACHE ?= $(CURDIR)/_build/cache

.PHONY: book papers published pdf all installed readme-figure test test-slow lint bench lab setup pins clean

book: $(VENV)/.book
	$(BIN)/singular-bayes book --profile $(PROFILE) --out _build

papers: $(VENV)/.book
	$(BIN)/singular-bayes papers --out _build $(if $(SEED),--seed $(SEED))
	$(BIN)/singular-bayes verify _build/papers

published: $(VENV)/.book
	$(BIN)/singular-bayes papers --out _build/publishing
	rm -rf published && mkdir published
	cp _build/publishing/papers/*.csv _build/publishing/papers/*.json published

pdf: $(VENV)/.book
	$(BIN)/singular-bayes book --profile $(PROFILE) --out _build --pdf

all: $(VENV)/.book
	$(BIN)/singular-bayes book --profile $(PROFILE) --out _build --with-pdf

# The documented install, in an environment that holds nothing else, so that an undeclared requirement fails here.
installed: $(VENV)/.uv
	$(UV) venv --quiet --clear --python $(BIN)/python $(FRESH)
	$(INSTALL) $(FRESH) --reinstall-package singular-bayes --constraint requirements.txt ".[book]"
	$(FRESH)/$(SCRIPTS)/singular-bayes book --profile $(PROFILE) --out _build $(BOOK_FLAGS)

readme-figure: book
	cp _build/html/_images/front_paper_a.png chapters/_static/

test: $(VENV)/.dev
	$(BIN)/pytest --book --numprocesses 2 --dist loadgroup

# The browser tests read the site that SITE names, or else a preview that they build.
test-slow: $(VENV)/.dev $(AXE_FOLDER)
	SINGULAR_BAYES_SITE=$(SITE) AXE=$(CURDIR)/$(AXE_FOLDER)/node_modules/axe-core/axe.min.js \
		$(BIN)/pytest --book --numprocesses 2 --dist loadgroup -m slow

$(AXE_FOLDER):
	npm install --silent --no-save --no-audit --prefix $@ axe-core@4.14.1

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	rm -rf $(LINTED) && mkdir -p $(dir $(LINTED)) && cp -R chapters $(LINTED)
	@$(BIN)/jupytext --quiet --to ipynb $(NOTEBOOKS:chapters/%=$(LINTED)/%)
	@$(BIN)/ruff check $(NOTEBOOKS:chapters/%.md=$(LINTED)/%.ipynb)
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(BENCH_FLAGS)

lab: $(VENV)/.dev
	$(BIN)/jupytext-config --settings-file $(VENV)/etc/jupyter/labconfig/default_setting_overrides.json set-default-viewer markdown
	$(BIN)/jupyter lab chapters $(LAB_FLAGS)

setup: $(VENV)/.dev

$(VENV)/.uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: pass PYTHON=...")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv==0.13.15
	touch $@

$(VENV)/.book: requirements.txt pyproject.toml $(VENV)/.uv
	$(INSTALL) $(VENV) --requirement requirements.txt
	$(INSTALL) $(VENV) --no-deps --editable .
	touch $@

$(VENV)/.dev: requirements/dev.txt $(VENV)/.book
	$(INSTALL) $(VENV) --requirement $<
	touch $@

$(VENV)/.bench: requirements/bench.txt $(VENV)/.dev
	$(INSTALL) $(VENV) --requirement $<
	touch $@

# uv's lock files name a registry, so plain pins are committed instead.
PIN := $(UV) pip compile --quiet --universal --python-version 3.11 --no-annotate --no-header
pins: $(VENV)/.uv
	$(PIN) pyproject.toml --extra book --extra cluster --extra jax --extra parquet -o requirements.txt
	$(PIN) --group dev -c requirements.txt -o requirements/dev.txt
	$(PIN) --group bench -c requirements.txt -c requirements/dev.txt -o requirements/bench.txt

clean:
	rm -rf _build
