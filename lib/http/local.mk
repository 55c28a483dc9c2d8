if HAVE_HTTP_PARSER
pkginclude_HEADERS += core/include/ibid/http.h

HTTP_FILES = \
	lib/http/call.c lib/http/client.c lib/http/client.h lib/http/fields.c lib/http/fields.h \
	lib/http/forwarded.c lib/http/forwarded.h lib/http/lenient.c lib/http/lenient.h lib/http/login.c \
	lib/http/login.h lib/http/max_forwards.c lib/http/max_forwards.h lib/http/pool.c lib/http/pool.h \
	lib/http/lines.c lib/http/lines.h lib/http/parser.c lib/http/parser.h lib/http/reply.c lib/http/reply.h \
	lib/http/request.c lib/http/request.h lib/http/server.c lib/http/server.h lib/http/session.c \
	lib/http/writer.c lib/http/writer.h

lib_LTLIBRARIES += libibid-http.la
libibid_http_la_SOURCES = $(HTTP_FILES)
libibid_http_la_CFLAGS = $(AM_CFLAGS) -fno-semantic-interposition
libibid_http_la_LIBADD = libibid.la -lhttp_parser
libibid_http_la_LDFLAGS = -version-info 1:0:0 -export-symbols-regex '^ibid_http_'

if HAVE_CUNIT
check_PROGRAMS += tests/http_test
TESTS += tests/http_test
tests_http_test_SOURCES = $(HTTP_FILES) $(SOCKET_RIG) \
	tests/unit/http_parser_test.c tests/unit/http_relay_test.c tests/unit/http_services_test.c
tests_http_test_CPPFLAGS = $(RUNTIME_TEST_INCLUDES)
# The plugins that it loads must call this copy of the libraries.
tests_http_test_LDFLAGS = -export-dynamic
tests_http_test_LDADD = $(RUNTIME_TEST_LIBS) -lhttp_parser
EXTRA_tests_http_test_DEPENDENCIES = plugins/http.la plugins/admin.la
endif
endif
