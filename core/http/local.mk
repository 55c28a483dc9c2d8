if HAVE_HTTP_PARSER
pkginclude_HEADERS += core/include/ibid/http.h

HTTP_FILES = \
	core/http/call.c core/http/client.c core/http/client.h core/http/fields.c core/http/fields.h \
	core/http/forwarded.c core/http/forwarded.h core/http/lenient.c core/http/lenient.h core/http/login.c \
	core/http/login.h core/http/max_forwards.c core/http/max_forwards.h core/http/pool.c core/http/pool.h \
	core/http/lines.c core/http/lines.h core/http/parser.c core/http/parser.h core/http/reply.c core/http/reply.h \
	core/http/request.c core/http/request.h core/http/server.c core/http/server.h core/http/session.c \
	core/http/writer.c core/http/writer.h

lib_LTLIBRARIES += libibid-http.la
libibid_http_la_SOURCES = $(HTTP_FILES)
libibid_http_la_CFLAGS = $(AM_CFLAGS) -fno-semantic-interposition
libibid_http_la_LIBADD = libibid.la -lhttp_parser
libibid_http_la_LDFLAGS = -version-info 1:0:0 -export-symbols-regex '^ibid_http_'

if HAVE_CUNIT
check_PROGRAMS += tests/http_test
TESTS += tests/http_test
tests_http_test_SOURCES = $(HTTP_FILES) \
	tests/unit/http_parser_test.c tests/unit/http_relay_test.c tests/unit/http_services_test.c \
	tests/unit/socket_rig.c tests/unit/socket_rig.h
tests_http_test_CPPFLAGS = $(UNIT_INCLUDES) $(CORE_INCLUDES)
tests_http_test_LDFLAGS = -export-dynamic
tests_http_test_LDADD = $(UNIT_LIBS) libcore.la -lhttp_parser
endif
endif
