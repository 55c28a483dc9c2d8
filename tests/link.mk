if HAVE_CUNIT
check_PROGRAMS += tests/link
TESTS += tests/link
tests_link_CPPFLAGS = $(UNIT_INCLUDES) $(LIB_INCLUDES)
tests_link_LDADD = liblink.la libpackets.la libcodec.la libruntime.la $(CORE_LIBS) $(UNIT_LIBS)
tests_link_SOURCES = $(SCRATCH) \
	tests/unit/link_engagement_test.c tests/unit/link_frame_test.c tests/unit/link_network_test.c \
	tests/unit/link_scheduler_test.c
endif
