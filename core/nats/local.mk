pkginclude_HEADERS += core/include/ibid/nats.h

# All that needs no loop, for the tests to compile in too.
NATS_PROTOCOL = \
	core/nats/nkey.c core/nats/nkey.h core/nats/protocol.c core/nats/protocol.h core/nats/server.c \
	core/nats/server.h

lib_LTLIBRARIES += libibid-nats.la
libibid_nats_la_SOURCES = $(NATS_PROTOCOL) \
	core/nats/credentials.c core/nats/credentials.h core/nats/nats.c core/nats/session.c core/nats/session.h \
	core/nats/settings.c core/nats/stream.c core/nats/stream.h core/nats/tls.c core/nats/tls.h
libibid_nats_la_CPPFLAGS = $(AM_CPPFLAGS) $(NATS_CFLAGS)
libibid_nats_la_LIBADD = libibid.la $(NATS_LIBS)
libibid_nats_la_LDFLAGS = -version-info 1:0:0 -export-symbols-regex '^ibid_nats_'

if HAVE_CUNIT
check_PROGRAMS += tests/nats_protocol
TESTS += tests/nats_protocol
tests_nats_protocol_SOURCES = tests/unit/nats_protocol_test.c $(NATS_PROTOCOL)
tests_nats_protocol_CPPFLAGS = $(UNIT_INCLUDES) $(CORE_INCLUDES)
tests_nats_protocol_LDADD = $(UNIT_LIBS) libibid.la $(NATS_LIBS)
endif
