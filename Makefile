# Each target sets up .venv by itself, so Python 3.11 or later and make are all that it takes.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --editable
KGWF := $(BIN)/kgwf --store .demo

.PHONY: demo test lint bench soak install

demo: .venv/.base
	rm -rf .demo
	$(KGWF) validate examples/invoice.ttl
	$(KGWF) run examples/invoice.ttl --set amount=500 \
	    --handlers examples/invoice_handlers.py --auto --actor demo
	$(KGWF) history $$($(KGWF) cases --quiet)
	$(KGWF) query examples/invoice_steps.rq
	$(KGWF) snapshot demo
	$(KGWF) verify

# Many tests wait for a process or the disk, so three workers keep two cores busy.
test: .venv/.dev
	$(BIN)/pytest -n 3 tests examples/service

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

# open_cases.py is run by hand: its million cases take half an hour and 20 GB of disk.
BENCHMARKS = $(filter-out %/open_cases.py,$(sort $(wildcard benchmarks/[a-z]*.py)))

# One miss does not keep the other benchmarks from running.
bench: .venv/.bench
	@export KGWF_BENCH_STORES="$$(mktemp -d)"; trap 'rm -rf "$$KGWF_BENCH_STORES"' EXIT; \
	trap 'exit 130' INT TERM; status=0; for script in $(BENCHMARKS); do \
	    echo "== $$script"; began=$$(date +%s); $(BIN)/python $$script || status=1; \
	    echo "-- $$(($$(date +%s) - began)) s"; \
	done; exit $$status

# The seeded tests, for about 25 minutes. SHARE=0.1 runs a tenth of each.
soak: .venv/.dev
	$(BIN)/python tools/soak.py $(SHARE)

install: .venv/.dev

# The demo does without the extras, which are large.
.venv/.base: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("kgwf needs Python 3.11 or later; name one, as in: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PIP) .
	touch $@

.venv/.dev: .venv/.base
	$(PIP) ".[dev]"
	touch $@

.venv/.bench: .venv/.dev
	$(PIP) ".[dev,bench]"
	touch $@
