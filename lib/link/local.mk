noinst_LTLIBRARIES += liblink.la
liblink_la_CPPFLAGS = $(CORE_INCLUDES)
liblink_la_CFLAGS = $(INTERNAL_CFLAGS)
liblink_la_SOURCES = \
	lib/link/amendments.c lib/link/amendments.h lib/link/connection/connection.c \
	lib/link/connection/connection.h lib/link/connection/failover.c lib/link/connection/failover.h \
	lib/link/connection/handshake.c lib/link/connection/handshake.h lib/link/connection/tls.c \
	lib/link/connection/tls.h lib/link/control_endpoint.c lib/link/control_endpoint.h lib/link/costs.c \
	lib/link/costs.h lib/link/dialling.c lib/link/dialling.h lib/link/exchange/answerer.c \
	lib/link/exchange/answerer.h lib/link/exchange/asker.c lib/link/exchange/asker.h \
	lib/link/exchange/courier.c lib/link/exchange/courier.h lib/link/exchange/dates.c \
	lib/link/exchange/dates.h lib/link/exchange/delivery.c lib/link/exchange/delivery.h \
	lib/link/exchange/gathering.c lib/link/exchange/gathering.h lib/link/exchange/inflow.c \
	lib/link/exchange/inflow.h lib/link/exchange/outcomes.c lib/link/exchange/outcomes.h \
	lib/link/exchange/outflow.c lib/link/exchange/outflow.h lib/link/exchange/pace.c \
	lib/link/exchange/pace.h lib/link/exchange/stream.c lib/link/exchange/stream.h lib/link/link.c \
	lib/link/link.h lib/link/peer.c lib/link/peer.h lib/link/secrets.c lib/link/secrets.h \
	lib/link/session/engagement.c lib/link/session/engagement.h lib/link/session/outbox.c \
	lib/link/session/outbox.h lib/link/session/pulse.c lib/link/session/pulse.h lib/link/session/ration.c \
	lib/link/session/ration.h lib/link/session/session.c lib/link/session/session.h lib/link/wire/chunks.c \
	lib/link/wire/chunks.h lib/link/wire/fragments.c lib/link/wire/fragments.h lib/link/wire/frame.c \
	lib/link/wire/frame.h
