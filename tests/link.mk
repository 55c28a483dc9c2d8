if HAVE_CUNIT
check_PROGRAMS += tests/link
TESTS += tests/link
tests_link_CPPFLAGS = $(CORE_TEST_INCLUDES)
tests_link_LDFLAGS = -export-dynamic
tests_link_LDADD = libcore.la $(UNIT_LIBS)
EXTRA_tests_link_DEPENDENCIES = $(CORE_TEST_PLUGINS)
tests_link_SOURCES = $(SCRATCH) tests/unit/core_rig.c tests/unit/core_rig.h \
	tests/unit/link_engagement_test.c \
	tests/unit/link_frame_test.c \
	tests/unit/link_outbox_test.c
endif
