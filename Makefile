PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: ilp-vs-mln tables publish figures data bench docs test test-lowest lint

ilp-vs-mln: .venv/run  ## both papers' comparisons; on the samples if the corpora are absent
	$(BIN)/jointie run ilp-vs-mln --or-sample

data: .venv/run  ## download the public corpora
	$(BIN)/jointie data fetch

TABLES ?= $(filter-out ilp-vs-mln,$(notdir $(patsubst %/,%,$(wildcard experiments/results/*/))))
tables: .venv/all  ## every other published manifest, or those in TABLES; one failure stops no other
	@failed=; for name in $(TABLES); do $(BIN)/jointie run $$name || failed="$$failed $$name"; done; \
	test -z "$$failed" || { echo "Failed:$$failed" >&2; exit 1; }

MANIFEST ?= ilp-vs-mln
publish: .venv/all  ## run MANIFEST, replace its published results, and bring the pages up to date
	$(BIN)/jointie run $(MANIFEST) --publish
	$(MAKE) figures

figures: .venv/all  ## the README's and the manual's figures and screenshot, from the published results
	$(BIN)/python docs/figures.py

bench: .venv/all
	$(BIN)/jointie bench

docs: .venv/all  ## the manual as a searchable site, in build/site
	mkdir -p build/manual
	cd build/manual && ln -sf $(addprefix ../../,$(wildcard *.md) docs examples experiments) .
	$(BIN)/mkdocs build

test: .venv/all
	$(BIN)/jointie compile
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4

WITHOUT_EXTRAS := tests/mln/test_{parser,questions,learning}.py tests/jointie/{cli,evaluation} \
	tests/jointie/test_{cache,data,decode,settings}.py tests/jointie/runner/test_run.py \
	tests/jointie/tasks/opinion/test_systems.py tests/solvers/test_{contract,kernels}.py
test-lowest: SHELL := bash
test-lowest:  ## tests of each dependency's use, on the lowest versions that pyproject.toml allows
	$(PYTHON) -m venv --clear build/lowest
	sed -n '/^dependencies/,/^]/s/^ *"\([^>]*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml >build/lowest.txt
	build/lowest/bin/pip install --quiet --constraint build/lowest.txt --editable . pytest hypothesis
	OMP_NUM_THREADS=1 build/lowest/bin/pytest --quiet $(WITHOUT_EXTRAS)

lint: .venv/all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/run: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[neural,gurobi]'
	touch $@

.venv/all: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[neural,gurobi,syntax,cluster,bench,docs,dev]'
	touch $@ .venv/run
