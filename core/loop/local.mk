libcore_la_SOURCES += \
	core/loop/apart.c core/loop/apart.h core/loop/loop.c core/loop/loop.h core/loop/reactor.c \
	core/loop/reactor.h core/loop/workers.c core/loop/workers.h
