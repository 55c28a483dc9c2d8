if HAVE_CUNIT
check_PROGRAMS += tests/codec
TESTS += tests/codec
tests_codec_CPPFLAGS = $(CORE_TEST_INCLUDES)
tests_codec_LDFLAGS = -export-dynamic
tests_codec_LDADD = libcore.la $(UNIT_LIBS)
EXTRA_tests_codec_DEPENDENCIES = $(CORE_TEST_PLUGINS)
tests_codec_SOURCES = $(SCRATCH) tests/unit/core_rig.c tests/unit/core_rig.h \
	tests/unit/codec_eviction_test.c \
	tests/unit/codec_hop_options_test.c \
	tests/unit/codec_identity_test.c \
	tests/unit/codec_layout_test.c \
	tests/unit/codec_record_test.c \
	tests/unit/codec_same_id_test.c \
	tests/unit/codec_typed_test.c

check_PROGRAMS += tests/compact
TESTS += tests/compact
tests_compact_CPPFLAGS = $(CORE_TEST_INCLUDES)
tests_compact_LDFLAGS = -export-dynamic
tests_compact_LDADD = libcore.la $(UNIT_LIBS)
EXTRA_tests_compact_DEPENDENCIES = $(CORE_TEST_PLUGINS)
tests_compact_SOURCES = \
	tests/unit/compact_corrupt_test.c tests/unit/compact_rebuild_test.c tests/unit/compact_rig.c \
	tests/unit/compact_rig.h tests/unit/compact_sheet.c tests/unit/compact_sheet.h \
	tests/unit/compact_scale_test.c tests/unit/compact_size_test.c

# Too slow for make check. ./dev limits runs it.
check_PROGRAMS += tests/compact_limits
tests_compact_limits_CPPFLAGS = $(CORE_TEST_INCLUDES)
tests_compact_limits_LDADD = libcore.la $(UNIT_LIBS)
tests_compact_limits_SOURCES = tests/unit/compact_limits_test.c
endif
