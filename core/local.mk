pkginclude_HEADERS += \
	core/include/ibid/buffer.h core/include/ibid/handler.h core/include/ibid/head.h core/include/ibid/list.h \
	core/include/ibid/log.h core/include/ibid/loop.h core/include/ibid/map.h \
	core/include/ibid/memory.h core/include/ibid/option.h \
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
	core/base/arena.c core/base/arena.h core/base/buffer.c core/base/bytes.h core/base/date.c \
	core/base/date.h core/base/file.c core/base/file.h core/base/hash.h core/base/log.c core/base/log.h \
	core/base/memory.c core/base/memory_limit.h \
	core/base/span.c core/base/table.c core/base/table.h core/base/version.c \
	core/base/version.h core/base/words.c core/base/words.h \
	core/secret/crypto.c core/secret/crypto.h core/secret/keyring.c core/secret/keyring.h \
	core/secret/watch.c core/secret/watch.h \
	core/message/credentials.c core/message/credentials.h \
	core/message/head.c core/message/port.c core/message/port.h core/message/relay.c core/message/relay.h \
	core/message/terms.c core/message/terms.h core/message/text.c core/message/text.h \
	core/plugin/command.c core/plugin/command.h core/plugin/loader.c core/plugin/loader.h \
	core/plugin/store.c core/plugin/store.h \
	core/codec/archive.c core/codec/archive.h core/codec/document.c core/codec/document.h \
	core/codec/encoding.c core/codec/encoding.h core/codec/handlers.c core/codec/handlers.h \
	core/codec/identity.c core/codec/identity.h core/codec/journal.c core/codec/journal.h core/codec/kin.c \
	core/codec/kin.h core/codec/layout.c core/codec/layout.h core/codec/packet.h core/codec/record.c \
	core/codec/record.h core/codec/references.c core/codec/references.h core/codec/reply.c \
	core/codec/request.c core/codec/scalar.c core/codec/scalar.h core/codec/turn.h core/codec/typed.c \
	core/codec/typed.h core/codec/compact/align.c core/codec/compact/align.h core/codec/compact/attic.c \
	core/codec/compact/attic.h core/codec/compact/calendar.c core/codec/compact/calendar.h \
	core/codec/compact/course.c core/codec/compact/course.h core/codec/compact/edit.c \
	core/codec/compact/edit.h core/codec/compact/fields.c core/codec/compact/fields.h \
	core/codec/compact/forecast.c core/codec/compact/forecast.h core/codec/compact/gap.c \
	core/codec/compact/gap.h core/codec/compact/index.c core/codec/compact/index.h \
	core/codec/compact/matcher.c core/codec/compact/matcher.h core/codec/compact/method.c \
	core/codec/compact/method.h core/codec/compact/mixer.c core/codec/compact/mixer.h \
	core/codec/compact/model.c core/codec/compact/model.h core/codec/compact/number.c \
	core/codec/compact/number.h core/codec/compact/numeral.c core/codec/compact/numeral.h \
	core/codec/compact/pass.c core/codec/compact/pass.h core/codec/compact/range.h \
	core/codec/compact/squeeze.c core/codec/compact/squeeze.h core/codec/compact/value.c \
	core/codec/compact/value.h \
	core/config/allowance.c core/config/allowance.h core/config/config.c core/config/config.h \
	core/config/options.c core/config/options.h core/config/quantity.c core/config/quantity.h \
	core/config/queue.c core/config/queue.h core/config/schema.c core/config/schema.h core/config/tree.c \
	core/config/tree.h \
	core/budget/budget.c core/budget/budget.h core/budget/logbook.c core/budget/logbook.h \
	core/budget/meter.c core/budget/meter.h \
	core/link/costs.c core/link/costs.h core/link/dialling.c core/link/dialling.h core/link/link.c \
	core/link/link.h core/link/peer.c core/link/peer.h core/link/secrets.c core/link/secrets.h \
	core/link/connection/connection.c core/link/connection/connection.h core/link/connection/failover.c \
	core/link/connection/failover.h core/link/connection/handshake.c core/link/connection/handshake.h \
	core/link/connection/tls.c core/link/connection/tls.h core/link/exchange/answerer.c \
	core/link/exchange/answerer.h core/link/exchange/asker.c core/link/exchange/asker.h \
	core/link/exchange/courier.c core/link/exchange/courier.h core/link/exchange/delivery.c \
	core/link/exchange/delivery.h core/link/exchange/gathering.c core/link/exchange/gathering.h \
	core/link/exchange/dates.c core/link/exchange/dates.h core/link/exchange/outcomes.c \
	core/link/exchange/outcomes.h core/link/exchange/pace.c core/link/exchange/pace.h \
	core/link/exchange/inflow.c core/link/exchange/inflow.h core/link/exchange/outflow.c \
	core/link/exchange/outflow.h core/link/exchange/stream.c core/link/exchange/stream.h \
	core/link/packet/air.c core/link/packet/air.h core/link/packet/conversation.c \
	core/link/packet/conversation.h core/link/packet/format.c core/link/packet/format.h \
	core/link/packet/layer.c core/link/packet/layer.h core/link/packet/receiver.c \
	core/link/packet/receiver.h core/link/packet/sender.c core/link/packet/sender.h \
	core/link/session/engagement.c core/link/session/engagement.h core/link/session/outbox.c \
	core/link/session/outbox.h core/link/session/pulse.c core/link/session/pulse.h \
	core/link/session/ration.c core/link/session/ration.h core/link/session/session.c \
	core/link/session/session.h core/link/wire/chunks.c core/link/wire/chunks.h core/link/wire/fragments.c \
	core/link/wire/fragments.h core/link/wire/frame.c core/link/wire/frame.h \
	core/router/access.c core/router/access.h core/router/amendments.c core/router/amendments.h \
	core/router/cookie_sessions.c core/router/cookie_sessions.h \
	core/router/desk.c core/router/desk.h core/router/errand.c core/router/errand.h core/router/gate.c \
	core/router/gate.h core/router/lobby.c core/router/lobby.h core/router/match.c core/router/match.h \
	core/router/passage.h core/router/route.c core/router/route.h core/router/router.c core/router/router.h \
	core/router/sharing.c core/router/sharing.h \
	core/mesh/gazetteer.c core/mesh/gazetteer.h core/mesh/mesh.c core/mesh/mesh.h core/mesh/paths.c \
	core/mesh/paths.h core/mesh/waves.c core/mesh/waves.h \
	core/estimate/anatomy.c core/estimate/anatomy.h core/estimate/escape.c core/estimate/escape.h \
	core/estimate/fetch.c core/estimate/fetch.h core/estimate/question.c core/estimate/question.h \
	core/estimate/rehearsal.c core/estimate/rehearsal.h core/estimate/report.c core/estimate/report.h \
	core/estimate/rivals.c core/estimate/rivals.h core/estimate/source.c core/estimate/source.h \
	core/view/figures.c core/view/figures.h core/view/listing.c core/view/listing.h core/view/overview.c \
	core/view/overview.h \
	core/cli/allocators.c core/cli/allocators.h core/cli/alone.c core/cli/cli.c core/cli/cli.h \
	core/cli/estimate.c core/cli/flags.c core/cli/flags.h core/cli/heap.c core/cli/heap.h \
	core/cli/init.c core/cli/plugins.c \
	core/cli/remote.c core/cli/remote.h core/cli/run.c core/cli/service.c core/cli/status.c \
	core/cli/supervisor.c core/cli/supervisor.h

lib_LTLIBRARIES += libibid.la
libibid_la_SOURCES =
libibid_la_LIBADD = libcore.la
libibid_la_LDFLAGS = -version-info 1:0:0 -export-symbols-regex '^ibid_'

bin_PROGRAMS = ibid
ibid_SOURCES = core/cli/main.c
ibid_CPPFLAGS = $(CORE_INCLUDES)
ibid_LDADD = libibid.la

# libibid looks for its plugins beside itself, in the build tree as when installed.
all-local: plugins/linked
CLEANFILES += plugins/linked
plugins/linked:
	$(AM_V_at)$(MKDIR_P) .libs && { test -L .libs/ibid-plugins || $(LN_S) ../plugins/.libs .libs/ibid-plugins; }
	$(AM_V_at)$(MKDIR_P) plugins && touch $@
