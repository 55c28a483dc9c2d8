libcore_la_SOURCES += \
	core/net/address.c core/net/address.h core/net/dial.c core/net/dial.h core/net/listener.c \
	core/net/listener.h core/net/lookup.c core/net/lookup.h core/net/shield.c core/net/shield.h \
	core/net/socket.c core/net/tls.c core/net/tls.h

if HAVE_CUNIT
check_PROGRAMS += tests/socket_test
TESTS += tests/socket_test
tests_socket_test_SOURCES = \
	tests/unit/socket_rig.c tests/unit/socket_rig.h tests/unit/socket_tcp_test.c tests/unit/socket_test.c
tests_socket_test_CPPFLAGS = $(UNIT_INCLUDES) $(CORE_INCLUDES)
tests_socket_test_LDFLAGS = -export-dynamic
tests_socket_test_LDADD = $(UNIT_LIBS) libcore.la
endif
