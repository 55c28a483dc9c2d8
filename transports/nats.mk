plugin_LTLIBRARIES += plugins/nats.la
plugins_nats_la_SOURCES = transports/nats/nats.c transports/nats/subjects.c transports/nats/subjects.h
plugins_nats_la_LDFLAGS = $(PLUGIN_LINK)
plugins_nats_la_LIBADD = libibid-nats.la libibid.la -lcrypto
