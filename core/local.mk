pkginclude_HEADERS += \
	core/include/ibid/buffer.h core/include/ibid/handler.h core/include/ibid/head.h core/include/ibid/list.h \
	core/include/ibid/log.h core/include/ibid/loop.h core/include/ibid/memory.h core/include/ibid/option.h \
	core/include/ibid/plugin.h core/include/ibid/port.h core/include/ibid/service.h core/include/ibid/socket.h \
	core/include/ibid/span.h core/include/ibid/store.h core/include/ibid/transport.h
pkgconfig_DATA += core/ibid.pc

CORE_INCLUDES = $(AM_CPPFLAGS) -I$(srcdir)/core $(CORE_CFLAGS)

# The tests link this, to reach what libibid hides.
noinst_LTLIBRARIES = libcore.la
libcore_la_CPPFLAGS = $(CORE_INCLUDES)
libcore_la_CFLAGS = $(AM_CFLAGS) -fno-semantic-interposition
libcore_la_LIBADD = $(CORE_LIBS)
libcore_la_SOURCES = \
	core/base/buffer.c core/base/log.c core/base/log.h core/base/memory.c core/base/span.c \
	core/loop/loop.c core/loop/loop.h core/loop/reactor.c core/loop/reactor.h core/loop/workers.c \
	core/loop/workers.h \
	core/message/head.c core/message/port.c

lib_LTLIBRARIES += libibid.la
libibid_la_SOURCES =
libibid_la_LIBADD = libcore.la
libibid_la_LDFLAGS = -version-info 1:0:0 -export-symbols-regex '^ibid_'

# libibid looks for its plugins beside itself, in the build tree as when installed.
all-local:
	$(AM_V_at)$(MKDIR_P) .libs && { test -L .libs/ibid-plugins || $(LN_S) ../plugins/.libs .libs/ibid-plugins; }
