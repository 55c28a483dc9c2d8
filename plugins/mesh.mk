# Filled in with the mesh.
