plugin_LTLIBRARIES += plugins/memory.la
plugins_memory_la_SOURCES = plugins/memory/memory.c
plugins_memory_la_LDFLAGS = $(PLUGIN_LINK)
plugins_memory_la_LIBADD = libibid.la

if HAVE_BDB
plugin_LTLIBRARIES += plugins/bdb.la
plugins_bdb_la_SOURCES = \
	plugins/bdb/bdb.c plugins/bdb/database.c plugins/bdb/database.h plugins/bdb/folder.c plugins/bdb/folder.h \
	plugins/bdb/overlay.c plugins/bdb/overlay.h plugins/bdb/records.c plugins/bdb/records.h \
	plugins/bdb/reserve.c plugins/bdb/reserve.h plugins/bdb/rewrite.c plugins/bdb/rewrite.h \
	plugins/bdb/system.c plugins/bdb/system.h
plugins_bdb_la_LDFLAGS = $(PLUGIN_LINK)
plugins_bdb_la_LIBADD = libibid.la -ldb
endif

if HAVE_CUNIT
STORE_FIXTURE = tests/unit/store_fixture.c tests/unit/store_fixture.h

check_PROGRAMS += tests/store_memory
TESTS += tests/store_memory
tests_store_memory_SOURCES = $(STORE_FIXTURE) tests/unit/store_contract.c
tests_store_memory_CPPFLAGS = $(UNIT_INCLUDES) -DSTORE_NAME='"memory"'
tests_store_memory_LDADD = libibid.la $(UNIT_LIBS)
EXTRA_tests_store_memory_DEPENDENCIES = plugins/memory.la

if HAVE_BDB
check_PROGRAMS += tests/store_bdb
TESTS += tests/store_bdb
tests_store_bdb_SOURCES = $(STORE_FIXTURE) tests/unit/store_contract.c tests/unit/store_bdb.c
tests_store_bdb_CPPFLAGS = $(UNIT_INCLUDES) -DSTORE_NAME='"bdb"'
tests_store_bdb_LDADD = libibid.la $(UNIT_LIBS)
EXTRA_tests_store_bdb_DEPENDENCIES = plugins/bdb.la

check_PROGRAMS += tests/store_bdb_faults
TESTS += tests/store_bdb_faults
tests_store_bdb_faults_SOURCES = $(STORE_FIXTURE) tests/unit/store_bdb_faults.c
tests_store_bdb_faults_CPPFLAGS = $(tests_store_bdb_CPPFLAGS)
tests_store_bdb_faults_LDADD = libibid.la $(UNIT_LIBS)
EXTRA_tests_store_bdb_faults_DEPENDENCIES = plugins/bdb.la
endif
endif
