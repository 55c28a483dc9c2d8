/* Reads the text of a reply as devices write it. Whatever leaves no doubt of the status, and of where the
 * body begins and ends, is accepted and put into proper form. */
#ifndef HTTP_LENIENT_H
#define HTTP_LENIENT_H

#include <ibid/head.h>

struct lenient_head {
    unsigned status;
    unsigned kinds;  /* of header, as in fields.h */
    uint64_t length; /* IBID_UNKNOWN_LENGTH for chunks, or a body that ends with its connection */
    bool is_chunked;
    bool keep_alive;
    bool is_sloppy; /* it breaks a rule of HTTP */
};

/* Whether a byte before a status line is to be passed over. */
bool lenient_is_padding(char byte);

/* Whether more input could make a status line of `text`. */
bool lenient_may_begin_reply(struct ibid_span text);

/* Each replaces what `headers` holds, and returns NULL, or else why the text is refused. `no_body` says that
 * the reply answers HEAD. At most one Content-Length is left, and that is a plain number. */
const char *lenient_read_head(struct ibid_span text, bool no_body, struct ibid_buffer *headers,
                              struct lenient_head *head);
const char *lenient_read_trailers(struct ibid_span text, struct ibid_buffer *headers, bool *is_sloppy);

/* False if `line` gives no size. Never clears `is_sloppy`. */
bool lenient_read_chunk_size(struct ibid_span line, uint64_t *size, bool *is_sloppy);

#endif
