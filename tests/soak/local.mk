EXTRA_DIST += \
	tests/soak/__init__.py tests/soak/__main__.py tests/soak/clients.py tests/soak/content.py \
	tests/soak/faults.py tests/soak/folders.py tests/soak/growth.py tests/soak/journal.py tests/soak/write_audit.py \
	tests/soak/network.py tests/soak/origin.py tests/soak/route.py tests/soak/run.py
