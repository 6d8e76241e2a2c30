# Every target sets up its own environment in .venv. All that is needed is Python 3.11+ and make.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The tested versions are for Python 3.11. On a later one, pip chooses.
PINS = $(shell $(BIN)/python -c "import sys; print('-c tested-versions.txt' * (sys.version_info[:2] == (3, 11)))")
REPRODUCE := $(BIN)/online-clustering reproduce
WORKERS ?= 2
UNIT_TESTS := -q -n $(WORKERS) -m 'not slow' tests helpers
FIGURES := $(addprefix fig,1 2 3 4 5 6 7 8 9)
EXPERIMENTS := averaging hedging $(FIGURES) growth full_covariance drift regularized_leader disagreement variance_floor long_run three_regimes bounded_memory tournament
COG := $(BIN)/cog -P -I docs -I paper -p 'import speeds, tables'
ARTICLES := README.md paper/findings.md paper/games.md paper/learners.md docs/performance.md

.PHONY: figures test test-full paper check check-oldest lint lab bench docs check-docs site refresh long $(EXPERIMENTS:%=long-%)

figures: $(VENV)/.installed
	$(REPRODUCE) --out figures

test: $(VENV)/.installed-test
	$(BIN)/pytest $(UNIT_TESTS)

# pytest keeps both cores busy, so the notebooks need not start workers of their own.
test-full: test site
	LOKY_MAX_CPU_COUNT=1 $(BIN)/pytest -n 2 -m slow --durations 15 --dist loadscope --nbval --nbval-current-env --nbval-cell-timeout 900 notebooks tests

check: lint test

# The unit tests, with every dependency at the lower bound that pyproject.toml declares.
check-oldest:
	$(PYTHON) -m venv build/oldest
	sed -nE 's/>=/==/gp' pyproject.toml | grep -oE '[a-z][a-z0-9-]*==[0-9.]+' > build/oldest/bounds.txt
	build/oldest/bin/python -m pip install --quiet -c build/oldest/bounds.txt -e '.[test]'
	NUMBA_CACHE_DIR=build/oldest/numba build/oldest/bin/pytest $(UNIT_TESTS)

lint: $(VENV)/.installed-test $(VENV)/.installed-docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/numpydoc lint $$(find helpers -name '*.py')

lab: $(VENV)/.installed-test
	$(BIN)/jupyter lab notebooks/start_here.ipynb --ServerApp.root_dir=.

bench: $(VENV)/.installed-test
	$(BIN)/python benchmarks/run.py

# Runs the notebooks in place, to commit them with fresh outputs.
refresh: $(VENV)/.installed-test
	ONLINE_CLUSTERING_PROGRESS=off $(BIN)/jupyter nbconvert --execute --inplace \
	    --ExecutePreprocessor.record_timing=False --ExecutePreprocessor.store_widget_state=False notebooks/*.ipynb
	$(BIN)/python -c "$$DROP_CONTROLS"

# Without their kernel, the explorer's controls would show as an error in place of its picture.
define DROP_CONTROLS
import nbformat
notebook = nbformat.read("notebooks/explorer.ipynb", 4)
for cell in notebook.cells:
    for output in cell.get("outputs", []):
        del output.data["application/vnd.jupyter.widget-view+json"]
nbformat.write(notebook, "notebooks/explorer.ipynb")
endef
export DROP_CONTROLS

# Rewrites the measured numbers in the README, the manual and the paper, from the saved results.
docs: $(VENV)/.installed-docs
	$(COG) -r $(ARTICLES)

check-docs: $(VENV)/.installed-docs
	$(COG) --check --diff $(ARTICLES)

# The pages keep their places, so that the same links work here and in the repository.
site: $(VENV)/.installed-docs
	rm -rf build/site build/pages && mkdir -p build/pages/data
	cp -R CONTRIBUTING.md LICENSE docs notebooks paper build/pages && cp data/README.md build/pages/data
	cat README.md docs/site/contents.md > build/pages/index.md
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir build/site .
	$(BIN)/sphinx-build --quiet --fail-on-warning -c docs/site -d build/pages/.doctrees build/pages build/site

paper: $(VENV)/.installed-paper
	$(BIN)/python paper/build.py build/paper.pdf

# The saved results in data/results, and their pictures: the same notebooks with larger parameters.
# `make long` goes on where it was stopped, unless the package has changed. `make long-NAME` remakes one.
long: $(EXPERIMENTS:%=build/long/%.done)
$(EXPERIMENTS:%=long-%): long-%:
	$(MAKE) --what-if=$(firstword $(SOURCES)) build/long/$*.done

SOURCES := $(shell find helpers -name '*.py')
TEN_SEEDS := -p seeds 10 -p show_saved false
PARAMETERS.fig1 := -p seeds 40 -p mnist_seeds 10 -p show_saved false
PARAMETERS.fig2 := -p mnist_seeds 10
PARAMETERS.fig9 := -p refit_seeds 10
PARAMETERS.regularized_leader := -p adversary_seeds 10
PARAMETERS.fig5 := $(TEN_SEEDS) -p small_floor_seeds 10
PARAMETERS.fig6 := $(TEN_SEEDS) -p small_floor_seeds 10
PARAMETERS.drift := -p seeds 10 -p mnist_seeds 10
PARAMETERS.disagreement := $(TEN_SEEDS) -p horizon 10000
PARAMETERS.variance_floor := $(TEN_SEEDS) -p horizon 10000
PARAMETERS.tournament := $(TEN_SEEDS) -p horizon 10000 -p mnist_seeds 10 -p stress_horizon 100000
PARAMETERS.long_run := $(TEN_SEEDS) -p horizon 1000000 -p mnist mnist-70k -p mnist_horizon 70000 -p mnist_seeds 10
PARAMETERS.bounded_memory := -p horizon 10000 -p seeds 10 -p images mnist -p image_horizon 10000 -p image_seeds 5
PARAMETERS.three_regimes := -p seeds 100 -p line_horizon 3000 -p slow_cases true -p show_saved false
PARAMETERS.averaging := $(TEN_SEEDS) -p horizon 8000 -p all_games true -p effort 10 -p exact_horizon 250
# Their runs are Figure 1's, or are bulky, or do not exist.
TABLE_ONLY := fig2 fig7 fig8 fig9 growth
PICTURED := $(FIGURES) averaging bounded_memory disagreement long_run three_regimes tournament

# The games on hedging are too many for a notebook.
build/long/%.done: $(SOURCES) | $(VENV)/.installed-test
	rm -rf build/long/$*
	$(if $(filter hedging,$*),$(BIN)/python benchmarks/hedging.py,$(REPRODUCE) $* $(PARAMETERS.$*) --out) build/long
	rm -rf data/results/$*
	cp -R build/long/$*.csv $(if $(filter $*,$(TABLE_ONLY)),,build/long/$*) data/results
	$(if $(filter $*,$(PICTURED)),cp build/long/$*.png paper/figures)
	touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PINS) -e .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PINS) -e '.[$*]'
	touch $@ $(VENV)/.installed
