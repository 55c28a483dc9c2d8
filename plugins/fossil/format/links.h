/* The links in wiki or Markdown text that name an artifact or a ticket, by four or more of its digits. */
#ifndef FOSSIL_FORMAT_LINKS_H
#define FOSSIL_FORMAT_LINKS_H

#include "format/hash.h"

/* Adds a lower-case struct hash to `targets` for each. No mimetype means wiki; plain text has no links. */
void links_find(const char *text, const char *mimetype, struct ibid_buffer *targets);

/* `text` must be no longer than a hash. */
struct hash lower_case_hash(struct ibid_span text);

#endif
