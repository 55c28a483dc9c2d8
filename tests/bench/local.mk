EXTRA_DIST += \
	tests/bench/__main__.py tests/bench/chart.py tests/bench/exporter.py tests/bench/link_bytes.py \
	tests/bench/nodes.py tests/bench/rivals.py tests/bench/scaling.py tests/bench/stopwatch.py \
	tests/bench/table.py tests/bench/workloads.py

EXTRA_PROGRAMS = tests/stopwatch
CLEANFILES = $(EXTRA_PROGRAMS)
tests_stopwatch_SOURCES = tests/bench/stopwatch.c
tests_stopwatch_CPPFLAGS = $(CORE_INCLUDES)
# The handlers that it loads must call this copy of the core, not libibid's.
tests_stopwatch_LDFLAGS = -export-dynamic
tests_stopwatch_LDADD = libcore.la

.PHONY: bench-programs
bench-programs: $(EXTRA_PROGRAMS)
