# The tests of the mesh plugin.
