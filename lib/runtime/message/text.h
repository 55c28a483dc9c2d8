/* A whole message as one run of bytes, which is what is hashed, compared and coded:
 *
 *     METHOD SP target SP "HTTP/1.1" CRLF headers CRLF body
 *     three digits of status CRLF headers CRLF body
 */
#ifndef RUNTIME_MESSAGE_TEXT_H
#define RUNTIME_MESSAGE_TEXT_H

#include <ibid/head.h>

/* The most that crosses in one piece. */
enum { MAX_TEXT_SIZE = 16 << 20 };

/* Spans into a text. `head.length` is the body's size. */
struct message {
    struct ibid_head head;
    struct ibid_span body;
};

/* Adds the first line of a request, or of a reply if `head` has a status. */
void text_begin(struct ibid_buffer *text, const struct ibid_head *head);

/* Adds all of `headers` but those named `unwanted` or `also_unwanted`, which may be NULL. */
void text_add_headers(struct ibid_buffer *text, struct ibid_span headers, const char *unwanted,
                      const char *also_unwanted);

void text_end_head(struct ibid_buffer *text);

/* Splits a text, which a peer may have written: it is refused unless its head is safe to pass on as HTTP. */
bool text_parse(struct ibid_span text, struct message *message);

/* The same test for headers that arrive apart. */
bool headers_are_valid(struct ibid_span headers);

/* What the head would take as HTTP/1.1, with its Content-Length. */
size_t head_http_size(const struct ibid_head *head);

/* Whether a signature or digest covers the message, so that not a byte of it may change. */
bool head_is_signed(const struct ibid_head *head);

#endif
