# The mesh plugin's scenarios. They play a neighbour with the plugin's own calls.
if HAVE_CUNIT
EXTRA_tests_simulation_DEPENDENCIES += plugins/mesh.la
tests_simulation_SOURCES += plugins/mesh/rpc.c \
	tests/sim/mesh_limits_test.c tests/sim/mesh_routes.c tests/sim/mesh_routes.h tests/sim/mesh_test.c
endif
