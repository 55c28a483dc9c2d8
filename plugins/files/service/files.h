/* The plugin's declaration, and the life of its service. */
#ifndef FILES_SERVICE_FILES_H
#define FILES_SERVICE_FILES_H

#include "../job/state.h"

/* Frees a stopped service once no thread is working for it. */
void files_free_if_unused(struct files *files);

#endif
