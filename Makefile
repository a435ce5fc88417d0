# Every target sets up .venv for itself. ARGS goes to pytest: make bench ARGS="-k glass".
PYTHON ?= python3
JOBS ?= 2
BIN := .venv/bin

.PHONY: gpu-check demo test test-lowest lint docs bench published

demo: .venv/installed
	$(BIN)/gpuforest demo

test: .venv/installed-test
	$(BIN)/gpuforest compile --backend numba --threads $(JOBS)
	$(BIN)/python -m pytest -n $(JOBS) $(ARGS)

# The tests, with each library at the lowest version that pyproject.toml allows. The test tools
# declare none, so they are added afterwards, which leaves the libraries as they are.
test-lowest: | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip install --python .venv-lowest --resolution lowest-direct --only-binary :all: \
		--requirements pyproject.toml $(addprefix --extra ,dask h5ad plink shap treelite)
	$(BIN)/uv pip install --python .venv-lowest --editable ".[test,nvrtc]"
	.venv-lowest/bin/python -m pytest -n $(JOBS) $(ARGS)

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The manual as a site: open build/docs/index.html. A broken link or anchor fails the build.
docs: .venv/installed-docs
	rm -rf build/docs docs/api/generated
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --doctree-dir build/doctrees docs build/docs

bench: .venv/installed-test .venv/installed-bench
	$(BIN)/python -m pytest benchmarks --benchmark-quiet $(ARGS)

# The exception: a GPU machine may have no network, so this takes $(PYTHON) as it finds it.
gpu-check:
	PYTHONPATH="kernels:$$PYTHONPATH" $(PYTHON) -m benchmarks.gpu $(ARGS)

# DATA is the folder of data sets that docs/published.md lists.
published: .venv/installed
	$(BIN)/python -m benchmarks.published "$(DATA)" $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# A stamp for the package and one for each extra, so that the demo installs no test tools.
.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@

# Two pips must not write to one environment at once.
.NOTPARALLEL:
