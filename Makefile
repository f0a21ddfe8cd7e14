PYTHON ?= python3
CORES ?= 2
BIN := .venv/bin
VENV := .venv/installed
OLDEST := .venv/oldest
# Absolute, since micromamba writes the prefix as given into conda's first line.
CONDA := $(CURDIR)/.conda/base

.PHONY: run test test-oldest lint solve-envs test-slurm test-conda bench check-gpu docs

# ARGS go to Snakemake, pytest or the benchmark: make run ARGS="--configfile mine.yaml"
run: $(VENV)
	@$(BIN)/brewlens run --cores $(CORES) $(ARGS)

test: $(VENV)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses $(CORES) --dist loadscope $(ARGS)

# The engine's tests under the oldest transformers that we allow, which a conda env may resolve to.
# pytest would load the plugins of the newer packages, which the older ones hide.
test-oldest: $(OLDEST)
	PYTHONPATH="$(CURDIR)/$(OLDEST)" PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 \
		$(MAKE) test ARGS="-p xdist.plugin tests/engine $(ARGS)"

lint: $(VENV)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

# SmolLM2-135M through `--profile slurm` to a report. Needs root, Debian and the hub.
test-slurm: $(VENV)
	tools/slurm-sandbox.sh install
	$(BIN)/pytest tests/proofs/prove_slurm.py tests/proofs/prove_site.py $(ARGS)

# These two need conda or micromamba on PATH. The first installs nothing.
solve-envs:
	for env in envs/*.yaml; do \
		"$$(command -v micromamba || command -v conda)" env create --dry-run --yes --quiet \
			--prefix "$(CURDIR)/.conda/solved" --file "$$env" >/dev/null || exit; \
	done

test-conda: $(VENV)
	command -v conda || test -x "$(CONDA)/condabin/conda" \
		|| micromamba create --yes --quiet --prefix "$(CONDA)" --channel conda-forge conda
	PATH="$$PATH:$(CONDA)/condabin" $(BIN)/pytest tests/proofs/prove_conda.py $(ARGS)

bench: $(VENV)
	$(BIN)/python -m benchmarks.stages $(ARGS)

check-gpu: $(VENV)
	$(BIN)/python -m benchmarks.check_gpu $(ARGS)

# A broken link, or a page that the README does not list, fails the build.
docs: $(VENV)
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . site
	ln -sf README.html site/index.html

$(VENV): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

$(OLDEST): $(VENV)
	$(BIN)/pip install --quiet --upgrade --target $@ "$$(grep numpy== constraints.txt)" \
		"$$(sed -n 's/.*"transformers>=\([0-9.]*\).*/transformers==\1/p' pyproject.toml)"
	touch $@
