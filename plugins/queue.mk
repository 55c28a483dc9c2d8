# All but the plugin's declaration is a library, which its tests link too.
noinst_LTLIBRARIES += libqueue.la
libqueue_la_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
libqueue_la_LIBADD = $(JANSSON_LIBS)
libqueue_la_SOURCES = \
	plugins/queue/client.c plugins/queue/client.h plugins/queue/commands.c plugins/queue/commands.h \
	plugins/queue/dispatch.c plugins/queue/dispatch.h plugins/queue/history.c plugins/queue/history.h \
	plugins/queue/idempotency.c plugins/queue/idempotency.h plugins/queue/load.c plugins/queue/load.h \
	plugins/queue/outcome.h plugins/queue/queue.c plugins/queue/queue.h plugins/queue/receiver.c \
	plugins/queue/receiver.h plugins/queue/record.c plugins/queue/record.h plugins/queue/redact.c \
	plugins/queue/redact.h plugins/queue/settings.c plugins/queue/settings.h plugins/queue/status.c \
	plugins/queue/status.h plugins/queue/storage.c plugins/queue/storage.h plugins/queue/tag.c \
	plugins/queue/tag.h

plugin_LTLIBRARIES += plugins/queue.la
plugins_queue_la_SOURCES = plugins/queue/filter.c
plugins_queue_la_LDFLAGS = $(PLUGIN_LINK)
plugins_queue_la_LIBADD = libqueue.la libibid.la
