/* A request's head, from the wire to a port and from a port to the wire. */
#ifndef HTTP_REQUEST_H
#define HTTP_REQUEST_H

#include "parser.h"
#include "writer.h"

/* What about a request decides how its reply is framed. */
struct exchange_flags {
    bool is_head;
    bool is_version_1_0;
    bool upgrading;
    bool keep_alive;
    bool expects_continue;
    bool forwards_expect; /* so 100 Continue waits for the answerer */
};

/* Puts a parsed head into the form of <ibid/head.h>, using the parser's scratch buffer. False, with
 * `part->error` set, if it must be refused. */
bool request_accept(struct part *part, struct ibid_buffer *scratch, struct exchange_flags *flags);

/* Sets `is_head` and `upgrading`. `host` replaces the head's own Host, unless `keeps_host` and there is one.
 * False, having written nothing, if the head is malformed. */
bool request_write(struct writer *writer, const struct ibid_head *head, const char *host, bool keeps_host,
                   struct exchange_flags *flags);

#endif
