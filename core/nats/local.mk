if HAVE_NATS
pkginclude_HEADERS += core/include/ibid/nats.h

# Shared, so that nats.c is opened and closed once however many plugins use it.
lib_LTLIBRARIES += libibid-nats.la
libibid_nats_la_SOURCES = \
	core/nats/connect.c core/nats/connect.h core/nats/library.c core/nats/library.h core/nats/mailbox.c \
	core/nats/mailbox.h core/nats/nats.c core/nats/server.c core/nats/server.h core/nats/session.c \
	core/nats/session.h core/nats/settings.c
libibid_nats_la_LIBADD = libibid.la -lnats -lcrypto
libibid_nats_la_LDFLAGS = -version-info 1:0:0 -export-symbols-regex '^ibid_nats_'
endif
