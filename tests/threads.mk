# The tests in which threads meet, for a build with --enable-sanitizers=thread.
THREADED_TESTS = tests/core tests/socket_test tests/store_bdb tests/files \
	tests/system/test_restart.py tests/system/test_compact.py tests/system/test_origins.py \
	tests/system/test_security.py tests/system/test_budget.py \
	tests/system/test_reload.py tests/system/test_reload_services.py tests/system/test_reload_fossil.py \
	tests/system/test_queue.py tests/system/test_queue_rejected.py tests/system/test_queue_paths.py \
	tests/system/test_files.py tests/system/test_files_continuous.py tests/system/test_files_busy.py \
	tests/system/test_files_interrupted.py tests/system/test_files_interface.py \
	tests/system/test_fossil_server.py tests/system/test_fossil_links.py tests/system/test_fossil_commands.py \
	tests/system/test_fossil_hubs.py $(NATS_TESTS)

.PHONY: check-threads
check-threads:
	$(MAKE) $(AM_MAKEFLAGS) check TESTS='$(THREADED_TESTS)'
