plugin_LTLIBRARIES += plugins/mesh.la
plugins_mesh_la_LDFLAGS = $(PLUGIN_LINK)
plugins_mesh_la_LIBADD = libibid.la
plugins_mesh_la_SOURCES = \
	plugins/mesh/known_hosts.c plugins/mesh/known_hosts.h plugins/mesh/mesh.c plugins/mesh/paths.c \
	plugins/mesh/paths.h plugins/mesh/rpc.c plugins/mesh/rpc.h plugins/mesh/settings.c plugins/mesh/settings.h \
	plugins/mesh/waves.c plugins/mesh/waves.h
