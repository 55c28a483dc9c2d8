if HAVE_NATS
plugin_LTLIBRARIES += plugins/nats.la
plugins_nats_la_SOURCES = transports/nats/connect.c transports/nats/connect.h transports/nats/library.c \
	transports/nats/library.h transports/nats/nats.c transports/nats/server.c transports/nats/server.h \
	transports/nats/session.c transports/nats/session.h transports/nats/settings.h \
	transports/nats/subjects.c transports/nats/subjects.h
plugins_nats_la_LDFLAGS = $(PLUGIN_LINK)
plugins_nats_la_LIBADD = libibid.la -lnats -lcrypto
endif
