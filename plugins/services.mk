if HAVE_HTTP_PARSER
plugin_LTLIBRARIES += plugins/http.la
plugins_http_la_SOURCES = \
	plugins/http/http.c plugins/http/mapping.c plugins/http/mapping.h plugins/http/origin.c plugins/http/origin.h \
	plugins/http/url.c plugins/http/url.h
plugins_http_la_LDFLAGS = $(PLUGIN_LINK)
plugins_http_la_LIBADD = libibid-http.la libibid.la

plugin_LTLIBRARIES += plugins/admin.la
plugins_admin_la_SOURCES = plugins/admin/admin.c plugins/admin/metrics.c plugins/admin/metrics.h
plugins_admin_la_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
plugins_admin_la_LDFLAGS = $(PLUGIN_LINK)
plugins_admin_la_LIBADD = libibid-http.la libibid.la $(JANSSON_LIBS)
endif
