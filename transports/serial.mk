plugin_LTLIBRARIES += plugins/serial.la
plugins_serial_la_SOURCES = \
	transports/serial/device.c transports/serial/device.h transports/serial/framing.c transports/serial/framing.h \
	transports/serial/serial.c transports/serial/tty.c transports/serial/tty.h
plugins_serial_la_LDFLAGS = $(PLUGIN_LINK)
plugins_serial_la_LIBADD = libibid.la

if HAVE_CUNIT
check_PROGRAMS += tests/serial_test
TESTS += tests/serial_test
tests_serial_test_SOURCES = tests/unit/serial_framing_test.c transports/serial/framing.c
tests_serial_test_CPPFLAGS = $(UNIT_INCLUDES)
tests_serial_test_LDADD = libibid.la $(UNIT_LIBS)
endif
