libcore_la_SOURCES += \
	core/net/address.c core/net/address.h core/net/dial.c core/net/dial.h core/net/listener.c core/net/socket.c
