if HAVE_CUNIT
check_PROGRAMS += tests/packets
TESTS += tests/packets
tests_packets_CPPFLAGS = $(CORE_TEST_INCLUDES)
tests_packets_LDFLAGS = -export-dynamic
tests_packets_LDADD = libcore.la $(UNIT_LIBS)
EXTRA_tests_packets_DEPENDENCIES = $(CORE_TEST_PLUGINS)
tests_packets_SOURCES = $(SCRATCH) tests/unit/core_rig.c tests/unit/core_rig.h \
	tests/unit/packets_sender_test.c
endif
