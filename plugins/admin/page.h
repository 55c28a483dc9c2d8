/* The admin page: one document that holds its own style and script. */
#ifndef ADMIN_PAGE_H
#define ADMIN_PAGE_H

#include <ibid/buffer.h>

/* The files of page/, which the build turns into strings. */
extern const unsigned char page_markup[], page_style[], page_script[];

void page_write(struct ibid_buffer *page);

/* Adds the Content-Security-Policy under which only that style and script apply. */
void page_add_policy(struct ibid_buffer *headers);

#endif
