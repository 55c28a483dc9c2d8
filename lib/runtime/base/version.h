/* Telling what a later ibid stored from what is damaged. The first is refused and left as it is. */
#ifndef RUNTIME_BASE_VERSION_H
#define RUNTIME_BASE_VERSION_H

#include <ibid/text.h>

/* Whether `text` begins with `prefix` and a decimal number above `ours`. */
bool ibid_version_is_later(struct ibid_span text, const char *prefix, unsigned ours);

/* The same for the front of a file. False if it cannot be read. Blocks. */
bool ibid_version_of_file_is_later(const char *path, const char *prefix, unsigned ours);

#endif
