PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup demo test test-cluster lint peers

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/treesearch demo

test: setup
	$(BIN)/python -m pytest

# Needs root, iproute2, PostgreSQL and SeaweedFS. The namespaces have only loopback, and every
# process in them ends with the tests.
test-cluster: setup
	PATH="$(CURDIR)/.tools/bin:$$PATH" unshare --net --pid --fork --kill-child --mount-proc \
		sh -c 'ip link set lo up && $(BIN)/python -m pytest --exitfirst tests/cluster'

peers:
	$(PYTHON) -m venv .peers
	.peers/bin/python -m pip install --quiet --requirement benchmarks/peers.txt
	.peers/bin/python -m pip install --quiet --no-deps mmaction2==1.2.0

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
