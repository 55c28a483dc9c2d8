pkginclude_HEADERS += core/include/ibid/nats.h

# All that needs no loop, for the tests to compile in too.
NATS_PROTOCOL = \
	lib/nats/nkey.c lib/nats/nkey.h lib/nats/protocol.c lib/nats/protocol.h lib/nats/server.c \
	lib/nats/server.h

lib_LTLIBRARIES += libibid-nats.la
libibid_nats_la_SOURCES = $(NATS_PROTOCOL) \
	lib/nats/credentials.c lib/nats/credentials.h lib/nats/nats.c lib/nats/session.c lib/nats/session.h \
	lib/nats/settings.c lib/nats/stream.c lib/nats/stream.h lib/nats/tls.c lib/nats/tls.h
libibid_nats_la_CPPFLAGS = $(AM_CPPFLAGS) $(NATS_CFLAGS)
libibid_nats_la_LIBADD = libibid.la $(NATS_LIBS)
libibid_nats_la_LDFLAGS = -version-info 1:0:0 -export-symbols-regex '^ibid_nats_'

if HAVE_CUNIT
check_PROGRAMS += tests/nats_protocol
TESTS += tests/nats_protocol
tests_nats_protocol_SOURCES = tests/unit/nats_protocol_test.c $(NATS_PROTOCOL)
tests_nats_protocol_CPPFLAGS = $(RUNTIME_TEST_INCLUDES) $(NATS_CFLAGS)
tests_nats_protocol_LDADD = $(RUNTIME_TEST_LIBS) $(NATS_LIBS)
endif
