noinst_LTLIBRARIES += libpackets.la
libpackets_la_CPPFLAGS = $(LIB_INCLUDES)
libpackets_la_CFLAGS = $(INTERNAL_CFLAGS)
libpackets_la_SOURCES = \
	lib/packets/air.c lib/packets/air.h lib/packets/conversation.c lib/packets/conversation.h \
	lib/packets/format.c lib/packets/format.h lib/packets/packets.c lib/packets/packets.h \
	lib/packets/receiver.c lib/packets/receiver.h lib/packets/sender.c lib/packets/sender.h
