PYTHON ?= python3
BIN := .venv/bin
PRODUCT := .venv/product
INSTALLED := .venv/installed
# Tests start podwright hundreds of times, so its bytecode must be kept.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/pytest
# Four workers fill two cores, since labs mostly wait. A file stays with one worker, so that its cases run once.
WORKERS := --numprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: demo quick test test-slow test-versions lint bench docs lock

# `check` exits 1 when it finds trouble, which is the point of the demo.
demo: $(PRODUCT)
	$(BIN)/podwright check examples/outage/shop.json.gz || test $$? -eq 1

# Everything that needs no cluster, in parts that run side by side. Each collects only its own folders, where every xdist
# worker would collect them all. The first mostly waits, and the last takes whatever the others don't name. The three that
# compute are about equal, and each keeps together what shares imports and fixtures. More would crowd two cores.
QUICK_tryout := tests/tryout tests/probers tests/drill
QUICK_checks := tests/checks tests/cluster tests/model tests/manifests
QUICK_commands := tests/cli tests/api tests/app tests/report tests/mcp_server tests/simulate tests/daemon tests/deploy \
  tests/test_install.py tests/test_action.py tests/test_docs.py
QUICK_NAMED := tryout checks commands
QUICK_rest := $(foreach part,$(QUICK_NAMED),$(addprefix --ignore=,$(QUICK_$(part))))
QUICK_PARTS := $(addprefix quick-,$(QUICK_NAMED) rest)
.PHONY: $(QUICK_PARTS)

quick: $(INSTALLED)
	@$(MAKE) --jobs --keep-going --no-print-directory $(if $(filter output-sync,$(.FEATURES)),--output-sync) $(QUICK_PARTS)

$(QUICK_PARTS): quick-%: $(INSTALLED)
	@echo $@
	@$(PYTEST) --quiet -m "not lab" $(QUICK_$*)

# The labs run apart from the tests that compute, which would starve them.
test: lint quick
	$(PYTEST) $(WORKERS) -m "lab and not slow"

# The lab tests for which CI's 20 minutes have no room. The simulator's compare seconds, so they run by themselves:
# beside three other labs on two cores, a pod can take 40 s to start.
BY_THE_CLOCK := tests/simulate/test_on_lab.py
test-slow: $(INSTALLED)
	$(PYTEST) $(WORKERS) -m slow --ignore=$(BY_THE_CLOCK)
	$(PYTEST) $(BY_THE_CLOCK)

# The oldest and the newest supported release that conda-forge has. One failing release doesn't stop the next.
RELEASES ?= 1.29 1.34
ON_EACH_RELEASE := tests/placement/test_differential.py tests/placement/test_preemption_on_lab.py \
  tests/moves/test_replacement_first.py tests/moves/test_on_nodes.py \
  tests/checks/test_releases_on_lab.py tests/checks/test_safe_fixes_on_lab.py \
  tests/drill/test_on_real_nodes.py::test_a_manifest_that_loses_requests_loses_none_after_check_fix \
  tests/drill/test_on_real_nodes.py::test_the_recommended_delay_covers_a_slow_proxy_and_a_second_drill_with_the_patch_loses_nothing
test-versions: $(INSTALLED)
	@failed=; for release in $(RELEASES); do \
	  echo "Kubernetes $$release"; \
	  LAB_KUBERNETES=$$release $(PYTEST) -m lab -raP $(ON_EACH_RELEASE) \
	    || failed="$$failed $$release"; \
	done; test -z "$$failed" || { echo "Failed on:$$failed"; exit 1; }

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# For example: make bench ARGS="--peer ../descheduler --only descheduler"
bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.scale $(ARGS)

docs: $(INSTALLED)
	$(BIN)/python -m tests.rule_pages

lock:
	uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header -o requirements.lock pyproject.toml

$(PRODUCT): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable .
	touch $@

$(INSTALLED): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock --editable .
	touch $@
