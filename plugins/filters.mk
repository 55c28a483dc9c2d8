plugin_LTLIBRARIES += plugins/access_log.la plugins/collapse.la plugins/headers.la

plugins_access_log_la_SOURCES = plugins/access_log/access_log.c
plugins_access_log_la_LDFLAGS = $(PLUGIN_LINK)
plugins_access_log_la_LIBADD = libibid.la

plugins_collapse_la_SOURCES = plugins/collapse/collapse.c plugins/collapse/sharing.c plugins/collapse/sharing.h
plugins_collapse_la_LDFLAGS = $(PLUGIN_LINK)
plugins_collapse_la_LIBADD = libibid.la

plugins_headers_la_SOURCES = plugins/headers/headers.c
plugins_headers_la_LDFLAGS = $(PLUGIN_LINK)
plugins_headers_la_LIBADD = libibid.la
