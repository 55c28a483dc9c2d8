libcore_la_SOURCES += \
	core/queue/commands.c core/queue/dispatch.c core/queue/dispatch.h core/queue/intake.c \
	core/queue/intake.h core/queue/ledger.c core/queue/ledger.h core/queue/load.c core/queue/queue.c \
	core/queue/queue.h core/queue/queues.c core/queue/queues.h core/queue/record.c core/queue/record.h \
	core/queue/idempotency.c core/queue/idempotency.h core/queue/outcome.h core/queue/redact.c \
	core/queue/redact.h \
	core/queue/status.c core/queue/usher.c core/queue/usher.h core/queue/vault.c core/queue/vault.h
