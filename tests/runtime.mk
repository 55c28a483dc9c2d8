if HAVE_CUNIT
check_PROGRAMS += tests/runtime
TESTS += tests/runtime
tests_runtime_CPPFLAGS = $(CORE_TEST_INCLUDES)
tests_runtime_LDFLAGS = -export-dynamic
tests_runtime_LDADD = libcore.la $(UNIT_LIBS)
EXTRA_tests_runtime_DEPENDENCIES = $(CORE_TEST_PLUGINS)
tests_runtime_SOURCES = $(SCRATCH) tests/unit/core_rig.c tests/unit/core_rig.h \
	tests/unit/runtime_keyring_test.c \
	tests/unit/runtime_loop_test.c \
	tests/unit/runtime_port_test.c \
	tests/unit/runtime_quantity_test.c \
	tests/unit/runtime_text_test.c \
	tests/unit/runtime_workers_test.c
endif
