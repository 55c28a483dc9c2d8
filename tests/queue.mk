if HAVE_CUNIT
check_PROGRAMS += tests/queue
TESTS += tests/queue
tests_queue_SOURCES = tests/unit/queue_test.c
tests_queue_CPPFLAGS = $(UNIT_INCLUDES)
tests_queue_LDADD = libqueue.la libibid.la $(UNIT_LIBS)
endif
