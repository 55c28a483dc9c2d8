libcore_la_SOURCES += \
	core/node/flaws.c core/node/flaws.h \
	core/node/control.c core/node/control.h core/node/leavers.c core/node/map.c core/node/node.c \
	core/node/node.h core/node/reload.c core/node/reload.h core/node/services.c core/node/services.h \
	core/node/status.c core/node/status.h core/node/status_budgets.c core/node/status_peers.c \
	core/node/status_health.c core/node/status_work.c core/node/reference_store.c \
	core/node/reference_store.h
