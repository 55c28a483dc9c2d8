# All that needs no node, for the tests and the benchmark to link too.
FILES_SET_PARTS = \
	plugins/files/cid.c plugins/files/cid.h plugins/files/reconcile.c plugins/files/reconcile.h \
	plugins/files/reconcile_binary.c plugins/files/reconcile_binary.h plugins/files/set.c plugins/files/set.h \
	plugins/files/wire.h \
	plugins/files/account.c plugins/files/account.h plugins/files/chunker.c plugins/files/chunker.h \
	plugins/files/log.c plugins/files/log.h plugins/files/record.c plugins/files/record.h plugins/files/space.c \
	plugins/files/space.h

if HAVE_HTTP_PARSER
plugin_LTLIBRARIES += plugins/files.la
plugins_files_la_CPPFLAGS = $(AM_CPPFLAGS) $(FILES_CFLAGS)
plugins_files_la_LDFLAGS = $(PLUGIN_LINK)
plugins_files_la_LIBADD = libibid-http.la libibid.la $(FILES_LIBS)
plugins_files_la_SOURCES = $(FILES_SET_PARTS) \
	plugins/files/commands.c plugins/files/commands.h plugins/files/fetch.c plugins/files/fetch.h \
	plugins/files/files.c plugins/files/files.h plugins/files/folder.c plugins/files/folder.h \
	plugins/files/greeting.c plugins/files/greeting.h plugins/files/inquiry.c plugins/files/inquiry.h \
	plugins/files/job.c plugins/files/job.h plugins/files/ledger.c plugins/files/ledger.h \
	plugins/files/library.c plugins/files/library.h plugins/files/place.c plugins/files/place.h \
	plugins/files/progress.c plugins/files/progress.h plugins/files/publish.c plugins/files/publish.h \
	plugins/files/reconcile_json.c plugins/files/reconcile_json.h plugins/files/sync.c plugins/files/sync.h \
	plugins/files/tree.c plugins/files/tree.h plugins/files/wave.c plugins/files/wave.h
endif

FILES_RIG = $(FILES_SET_PARTS) tests/unit/files_rig.c tests/unit/files_rig.h tests/unit/scratch.c tests/unit/scratch.h

if HAVE_CUNIT
check_PROGRAMS += tests/files
TESTS += tests/files
tests_files_SOURCES = $(FILES_RIG) \
	tests/unit/files_reconcile_test.c tests/unit/files_record_test.c tests/unit/files_space_test.c
tests_files_CPPFLAGS = $(CORE_TEST_INCLUDES) $(FILES_CFLAGS)
tests_files_LDADD = $(UNIT_LIBS) libcore.la $(FILES_LIBS)
endif
