if HAVE_CUNIT
if HAVE_SQLITE
check_PROGRAMS += tests/fossil
TESTS += tests/fossil
tests_fossil_CPPFLAGS = $(FOSSIL_INCLUDES) -I$(srcdir)/tests/unit -I$(srcdir)/lib -I$(srcdir)/core
tests_fossil_LDADD = libfossil.la libibid.la $(UNIT_LIBS)
tests_fossil_SOURCES = $(SCRATCH) lib/runtime/base/arena.c \
	tests/unit/fossil_tables_test.c \
	tests/unit/fossil_engine_test.c tests/unit/fossil_format_test.c tests/unit/fossil_rig.c \
	tests/unit/fossil_rig.h tests/unit/fossil_convergence_test.c
endif
endif
