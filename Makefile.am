ACLOCAL_AMFLAGS = -I build-aux/m4

# Only the core and its tests add core/ to this, so a plugin cannot see a private header.
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/core/include
AM_CFLAGS = -std=c11 -pthread -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings \
	-Wvla $(WERROR_CFLAGS) $(SANITIZER_CFLAGS)

# Every plugin is declared as plugins/NAME.la, so that all of them are built into one folder.
PLUGIN_LINK = -module -avoid-version -shared -export-symbols-regex '^ibid_plugin$$'

lib_LTLIBRARIES =
plugin_LTLIBRARIES =
check_LTLIBRARIES =
check_PROGRAMS =
pkginclude_HEADERS =
pkgconfig_DATA =
TESTS =
CLEANFILES =
EXTRA_DIST = LICENSE README.md .ci .clang-format .clang-tidy debian dev doc etc tools

include core/local.mk
include core/loop/local.mk
include core/net/local.mk
include core/node/local.mk
include core/queue/local.mk
include core/http/local.mk
include core/nats/local.mk
include handlers/local.mk
include transports/local.mk
include plugins/stores.mk
include plugins/services.mk
include plugins/files.mk
include plugins/fossil.mk
include tests/local.mk
include tests/system.mk
include tests/bench/local.mk
include tests/fuzz/local.mk
include tests/soak/local.mk
include system/local.mk
