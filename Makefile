# Every target makes its own environment in .venv, and rebuilds the C extension when csrc/ has changed.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := PYTHONWARNINGS=ignore $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile
OLDEST_PIP := $(subst $(BIN),build/oldest/bin,$(PIP))
PYTEST := $(BIN)/pytest -q -n auto --dist worksteal

SOURCES := $(wildcard csrc/*/*.c)
HEADERS := $(wildcard csrc/*.h csrc/*/*.h)
EXTENSION := pyfast/_core.abi3.so
WARNINGS := -std=c99 -pedantic -Wall -Wextra -Wconversion -Werror
# Fused multiply-adds would make the bits depend on the processor.
EXACT := -ffp-contract=off -fPIC

.PHONY: environment test test-slow test-deep test-oldest test-packaging test-peers test-arm demo lint warnings warnings-elsewhere sanitize races coverage mutate docs bench census lib clean
.SECONDARY:

test: $(VENV)/with-test $(EXTENSION)
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/with-test $(EXTENSION)
	$(PYTEST) -m "slow and not deep"

test-deep: $(VENV)/with-test $(EXTENSION)
	$(PYTEST) tests/spec tests/differential --hypothesis-profile deep

# An environment of its own, with every package at the floor that pyproject.toml declares. It builds the extension too.
test-oldest: $(VENV)/with-test $(EXTENSION)
	$(PYTHON) -m venv build/oldest
	$(BIN)/python tests/floors.py > build/oldest/floors.txt
	$(OLDEST_PIP) --requirement build/oldest/floors.txt
	$(OLDEST_PIP) --constraint build/oldest/floors.txt --no-build-isolation --editable ".[test]"
	build/oldest/bin/pytest -q -n auto --dist worksteal tests/api tests/spec tests/unit --disable-warnings -m "not slow or floors"

test-packaging: $(VENV)/with-test $(EXTENSION)
	$(PIP) build
	$(PYTEST) tests/api/installs.py

test-peers: $(VENV)/with-peers $(EXTENSION)
	$(BIN)/pytest -q tests/peers/*.py

demo: $(VENV)/with-demo $(EXTENSION)
	$(BIN)/python docs/examples/flights.py build

lint: $(VENV)/with-lint $(EXTENSION)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict pyfast pyref
	$(BIN)/clang-format --dry-run --Werror $(SOURCES) $(HEADERS) tests/native/*.[ch] docs/examples/*.c

warnings:
	mkdir -p build
	$(CC) $(WARNINGS) $(EXACT) -O2 -shared $(SOURCES) -o build/warnings.so
	$(CC) $(WARNINGS) $(EXACT) -O2 -shared -DSW_NO_VECTOR $(SOURCES) -o build/warnings.so

# Compiled for macOS and Windows, and not run.
warnings-elsewhere: $(VENV)/with-elsewhere
	mkdir -p build
	for target in aarch64-macos x86_64-macos x86_64-windows-gnu; do for source in $(SOURCES); do \
		$(BIN)/python -m ziglang cc -target $$target $(WARNINGS) -O0 -c $$source -o build/elsewhere.o || exit 1; \
	done; done

lib: build/libscorewood.so
build/libscorewood.so: $(SOURCES) $(HEADERS)
	mkdir -p build
	$(CC) -std=c99 -O3 -funroll-loops -fno-math-errno $(EXACT) -shared $(SOURCES) -lm -o $@

docs: $(VENV)/with-docs $(EXTENSION)
	$(BIN)/sphinx-build -q -W --keep-going -E -b doctest docs build/doctest
	$(BIN)/sphinx-build -q -W --keep-going -E -b html docs build/html

# BENCH names the parts to run, such as "speed scale"; DATA is a folder of further CSV files for "accuracy".
bench: $(VENV)/with-bench $(EXTENSION)
	PYTHONPATH=tests/census $(BIN)/python tests/benchmarks/run.py $(BENCH) $(if $(DATA),--data $(DATA))

# CENSUS passes options, such as "--tables 40 --draw 2 --models auto".
census: $(VENV)/with-census $(EXTENSION)
	$(BIN)/python tests/census/run.py $(CENSUS)

# ---- Instrumented builds. The tests load the extension that SCOREWOOD_EXTENSION names. ----

FLAGS_sanitize := -O1 -g -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
# Without forced inlining, so that each branch of the source counts once.
FLAGS_coverage := -O0 --coverage -fprofile-update=atomic -Dalways_inline=unused

build/binding.o: csrc/scorewood.h csrc/build_ext.py | $(VENV)/with-test
	$(BIN)/python csrc/build_ext.py build/binding.c
	$(CC) $(EXACT) -Icsrc -I$$($(BIN)/python -c "import sysconfig; print(sysconfig.get_path('include'))") -c build/binding.c -o $@

build/%/core.so: $(SOURCES) $(HEADERS) build/binding.o
	rm -rf $(@D) && mkdir -p $(@D)
	cd $(@D) && $(CC) -std=c99 $(EXACT) $(FLAGS_$*) -c $(abspath $(SOURCES))
	$(CC) $(FLAGS_$*) -shared $(@D)/*.o build/binding.o -lm -o $@

# Python itself leaks by design, so only the C drivers are checked for leaks.
sanitize: CC := gcc
sanitize: build/sanitize/core.so
	SCOREWOOD_OBJECTS=build/sanitize SCOREWOOD_CFLAGS="$(FLAGS_sanitize)" CC=gcc $(PYTEST) tests/native/test_drivers.py
	SCOREWOOD_EXTENSION=$< ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=pymalloc \
		LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
		$(PYTEST) tests/differential -m "not slow"

SAME_TREES := -std=c99 $(EXACT) -Icsrc -pthread tests/native/same_trees.c $(SOURCES) -lm

races:
	mkdir -p build
	gcc -O1 -g -fsanitize=thread $(SAME_TREES) -o build/races
	build/races

# It needs Debian's gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user.
test-arm:
	mkdir -p build
	$(CC) -O3 $(SAME_TREES) -o build/same-trees
	aarch64-linux-gnu-gcc -O3 -static $(SAME_TREES) -o build/same-trees-arm
	build/same-trees > build/same-trees.txt
	qemu-aarch64 build/same-trees-arm | diff build/same-trees.txt -

coverage: CC := gcc
coverage: build/coverage/core.so $(VENV)/with-coverage
	rm -f build/coverage/*.gcda
	SCOREWOOD_EXTENSION=$< SCOREWOOD_OBJECTS=build/coverage SCOREWOOD_CFLAGS="$(FLAGS_coverage)" CC=gcc \
		$(PYTEST) -m "not deep" --cov --cov-report=
	$(BIN)/coverage json -q -o build/coverage/python.json
	$(BIN)/gcovr build/coverage --filter csrc --merge-lines --txt-metric branch --txt --json-summary build/coverage/c.json
	$(BIN)/python tests/branches.py build/coverage

# MUTATE passes options, such as "--count 30 --seed 2".
mutate: mutate-csrc mutate-pyref mutate-pyfast
mutate-%: build/binding.o $(EXTENSION) $(VENV)/with-coverage
	$(BIN)/python tests/mutation/run.py $* $(MUTATE)

# ---- The environment ----

# What CI needs in one install, since each install compiles the extension.
environment: | $(BIN)/python
	$(PIP) --editable ".[lint,test,docs,census,elsewhere]"
	touch $(VENV)/with-lint $(VENV)/with-test $(VENV)/with-docs $(VENV)/with-census $(VENV)/with-elsewhere

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/with-%: pyproject.toml | $(BIN)/python
	$(PIP) --editable ".[$*]"
	touch $@

$(EXTENSION): $(SOURCES) $(HEADERS) csrc/build_ext.py | $(BIN)/python
	$(PIP) --no-deps --editable .

clean:
	rm -rf build dist $(VENV) $(EXTENSION) *.egg-info
