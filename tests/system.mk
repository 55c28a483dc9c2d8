SYSTEM_TESTS = \
	tests/system/test_transparency.py tests/system/test_streams.py tests/system/test_bulk.py \
	tests/system/test_programs.py tests/system/test_browser.py tests/system/test_tls.py \
	tests/system/test_limits.py tests/system/test_origins.py \
	tests/system/test_compact.py \
	tests/system/test_https.py \
	tests/system/test_restart.py tests/system/test_security.py tests/system/test_links.py \
	tests/system/test_collapse.py tests/system/test_wire.py tests/system/test_handlers.py \
	tests/system/test_references.py tests/system/test_routing.py tests/system/test_operation.py \
	tests/system/test_config.py tests/system/test_install.py tests/system/test_exporter.py \
	tests/system/test_estimate.py tests/system/test_networks.py tests/system/test_budget.py

EXTRA_DIST += $(SYSTEM_TESTS) \
	tests/system/compact/__init__.py tests/system/compact/decoder.py tests/system/compact/forecast.py \
	tests/system/compact/mixer.py tests/system/compact/numerals.py \
	tests/system/rig/__init__.py tests/system/rig/case.py tests/system/rig/node.py tests/system/rig/origin.py \
	tests/system/rig/raw.py tests/system/rig/relay.py tests/system/rig/tools.py tests/system/rig/wire.py

SYSTEM_TESTS += tests/system/test_files.py tests/system/test_files_continuous.py \
	tests/system/test_files_interrupted.py tests/system/test_files_interface.py
SYSTEM_TESTS += tests/system/test_files_busy.py tests/system/test_files_faulty.py \
	tests/system/test_files_killed.py tests/system/test_files_links.py
EXTRA_DIST += tests/system/rig/files.py tests/system/rig/files_peer.py

# Plugins that tests load through plugin_path. Without -rpath, libtool would not make them shared.
check_LTLIBRARIES += tests/mock/files.la tests/mock/hog.la
tests_mock_files_la_SOURCES = tests/mock/files.c
tests_mock_files_la_LDFLAGS = $(PLUGIN_LINK) -rpath $(plugindir)
tests_mock_files_la_LIBADD = libibid.la
tests_mock_hog_la_SOURCES = tests/mock/hog.c
tests_mock_hog_la_LDFLAGS = $(PLUGIN_LINK) -rpath $(plugindir)
tests_mock_hog_la_LIBADD = libibid.la

SYSTEM_TESTS += tests/system/test_faults_clock.py tests/system/test_faults_damage.py \
	tests/system/test_faults_disk.py tests/system/test_faults_handler.py tests/system/test_faults_memory.py
EXTRA_DIST += tests/system/rig/faults.py
check_LTLIBRARIES += tests/mock/mishap.la tests/mock/nonsense.la
tests_mock_nonsense_la_SOURCES = tests/mock/nonsense.c
tests_mock_nonsense_la_LDFLAGS = $(PLUGIN_LINK) -rpath $(plugindir)
tests_mock_nonsense_la_LIBADD = libibid.la
# It runs before a sanitizer has started. Tail calls let the leak checker see who asked, and excuse the loader.
tests_mock_mishap_la_SOURCES = tests/mock/mishap.c
tests_mock_mishap_la_CFLAGS = $(AM_CFLAGS) -fno-sanitize=all -foptimize-sibling-calls
tests_mock_mishap_la_LDFLAGS = -module -avoid-version -shared -rpath $(plugindir)

FOSSIL_TOPIC_TESTS = tests/system/test_fossil_settings.py tests/system/test_fossil_unversioned.py
EXTRA_DIST += $(FOSSIL_TOPIC_TESTS)
if HAVE_SQLITE
SYSTEM_TESTS += $(FOSSIL_TOPIC_TESTS)
endif

FOSSIL_SERVICE_TESTS = tests/system/test_fossil_commands.py tests/system/test_fossil_links.py \
	tests/system/test_fossil_tables.py
EXTRA_DIST += $(FOSSIL_SERVICE_TESTS)
if HAVE_SQLITE
SYSTEM_TESTS += $(FOSSIL_SERVICE_TESTS)
endif

SYSTEM_TESTS += tests/system/test_init.py tests/system/test_log.py

SYSTEM_TESTS += tests/system/test_page.py tests/system/test_status.py tests/system/test_prometheus.py
EXTRA_DIST += tests/system/rig/browser.py tests/system/rig/trouble.py

SYSTEM_TESTS += tests/system/test_manual.py tests/system/test_systemd.py
SYSTEM_TESTS += tests/system/test_doc_pages.py tests/system/test_doc_commands.py
EXTRA_DIST += tests/system/rig/manual.py

SYSTEM_TESTS += tests/system/test_reload.py tests/system/test_reload_services.py
EXTRA_DIST += tests/system/rig/reloading.py tests/system/test_reload_fossil.py
if HAVE_SQLITE
SYSTEM_TESTS += tests/system/test_reload_fossil.py
endif

SYSTEM_TESTS += tests/system/test_queue.py tests/system/test_queue_killed.py \
	tests/system/test_queue_paths.py tests/system/test_queue_rejected.py tests/system/test_queue_stored.py
EXTRA_DIST += tests/system/rig/queues.py

RELEASE_TESTS = tests/system/test_release_interface.py tests/system/test_release_state.py \
	tests/system/test_release_wire.py tests/system/test_later_versions.py
EXTRA_DIST += $(RELEASE_TESTS) tests/releases \
	tests/system/pins/__init__.py tests/system/pins/__main__.py tests/system/pins/capture.py \
	tests/system/pins/every-key.yaml tests/system/pins/frames.py tests/system/pins/interface.py \
	tests/system/pins/packets.py tests/system/pins/scenes.py tests/system/pins/state.py
check_PROGRAMS += tests/records
tests_records_SOURCES = tests/mock/records.c
tests_records_CPPFLAGS = $(UNIT_INCLUDES)
tests_records_LDADD = libibid.la
if HAVE_SQLITE
if HAVE_NATS
SYSTEM_TESTS += $(RELEASE_TESTS)
endif
endif

SYSTEM_TESTS += tests/system/test_layers.py

SYSTEM_TESTS += tests/system/test_fairness.py tests/system/test_limits_link.py
EXTRA_DIST += tests/system/rig/rogue.py tests/system/limits_at_scale.py

SYSTEM_TESTS += tests/system/test_serial.py
EXTRA_DIST += tests/system/rig/cable.py

EXTRA_DIST += tests/system/rig/cards.py tests/system/rig/fossil.py

FOSSIL_SYNC_TESTS = tests/system/test_fossil_stock.py tests/system/test_fossil_server.py \
	tests/system/test_fossil_rights.py tests/system/test_fossil_client.py tests/system/test_fossil_killed.py \
	tests/system/test_fossil_gaps.py
EXTRA_DIST += $(FOSSIL_SYNC_TESTS)
if HAVE_SQLITE
SYSTEM_TESTS += $(FOSSIL_SYNC_TESTS)
endif

EXTRA_DIST += tests/system/rig/artifacts.py tests/system/test_fossil_crosslink.py
if HAVE_SQLITE
SYSTEM_TESTS += tests/system/test_fossil_crosslink.py
endif

NATS_TESTS = tests/system/test_nats.py tests/system/test_nats_security.py tests/system/test_nats_cluster.py
NATS_TESTS += tests/system/test_files_nats.py tests/system/test_soak.py
EXTRA_DIST += $(NATS_TESTS) tests/system/rig/nats.py tests/system/test_fossil_hubs.py

TEST_EXTENSIONS = .py
PY_LOG_COMPILER = $(PYTHON) -B
AM_TESTS_ENVIRONMENT = export IBID_BUILD='$(abs_builddir)';

if HAVE_PYTHON
if HAVE_BDB
if HAVE_HTTP_PARSER
TESTS += $(SYSTEM_TESTS)
check_DATA = tests/stage/installed
if HAVE_NATS
TESTS += $(NATS_TESTS)
if HAVE_SQLITE
TESTS += tests/system/test_fossil_hubs.py
endif
endif
endif
endif
endif

# What test_install.py works with. Libtool moves each library aside as it installs it, so this is done before any
# test runs, and after all else is linked.
tests/stage/installed: $(bin_PROGRAMS) $(lib_LTLIBRARIES) $(plugin_LTLIBRARIES) $(pkginclude_HEADERS) \
		$(DATA) $(MANS) $(check_PROGRAMS) $(check_LTLIBRARIES)
	$(AM_V_GEN)rm -rf tests/stage
	$(AM_V_at)$(MAKE) $(AM_MAKEFLAGS) install DESTDIR='$(abs_builddir)/tests/stage' >tests/stage.log 2>&1 || \
		{ cat tests/stage.log; exit 1; }
	$(AM_V_at)touch $@

clean-local:
	rm -rf tests/stage tests/stage.log
