if HAVE_HTTP_PARSER
pkginclude_HEADERS += core/include/ibid/http.h

lib_LTLIBRARIES += libibid-http.la
libibid_http_la_SOURCES = \
	core/http/call.c core/http/client.c core/http/client.h core/http/fields.c core/http/fields.h \
	core/http/lines.c core/http/lines.h core/http/parser.c core/http/parser.h core/http/reply.c core/http/reply.h \
	core/http/request.c core/http/request.h core/http/server.c core/http/server.h core/http/session.c \
	core/http/writer.c core/http/writer.h
libibid_http_la_CFLAGS = $(AM_CFLAGS) -fno-semantic-interposition
libibid_http_la_LIBADD = libibid.la -lhttp_parser
libibid_http_la_LDFLAGS = -version-info 1:0:0 -export-symbols-regex '^ibid_http_'
endif
