/* The sending half of an HTTP connection. Framing is always its own, whatever the headers say. */
#ifndef HTTP_WRITER_H
#define HTTP_WRITER_H

#include <ibid/socket.h>

enum framing { FRAMING_NO_BODY, FRAMING_LENGTH, FRAMING_CHUNKS, FRAMING_UNTIL_CLOSE };

/* Zeroed, it is ready. Without a socket, what is written goes nowhere. */
struct writer {
    struct ibid_socket *socket;
    enum framing framing;
    bool finished;
    uint64_t remaining; /* under FRAMING_LENGTH */
    size_t backlog_when_checked;

    /* While `copying`, `copy` gets all that is written. Too much turns it off. */
    bool copying;
    bool holding; /* it has no socket yet, so `copy` gets all, and counts as queued */
    struct ibid_buffer copy;
};

/* Sends what was held. With `copying`, the copy is kept and goes on. */
void writer_attach(struct writer *writer, struct ibid_socket *socket, bool copying);

void writer_put(struct writer *writer, struct ibid_span bytes);
void writer_put_decimal(struct writer *writer, uint64_t number);
void writer_put_length(struct writer *writer, uint64_t length);

/* Writes `headers` without those of the kinds `left_out`. */
void writer_put_headers(struct writer *writer, struct ibid_span headers, unsigned left_out);

/* Ends the head. `length` matters only to FRAMING_LENGTH. */
void writer_begin_body(struct writer *writer, enum framing framing, uint64_t length);

/* Each is false, having written nothing, if the body is not of the length promised. */
bool writer_data(struct writer *writer, struct ibid_span data);
bool writer_end(struct writer *writer, struct ibid_span trailers);

/* Whether the other end would take what has been written for a whole message. */
bool writer_looks_whole(const struct writer *writer);

size_t writer_queued(const struct writer *writer);

/* Whether so much is queued that its source should wait for `drained`. */
bool writer_full(const struct writer *writer);

/* Starts `timer` afresh, or stops it if `timeout` is 0. */
void writer_watch(struct writer *writer, struct ibid_timer *timer, uint64_t timeout);

/* For when that timer fires. True, with the timer started again, if the other end may still be reading:
 * the kernel's buffers can hide a slow reader's progress for minutes. */
bool writer_extend(struct writer *writer, struct ibid_timer *timer, uint64_t timeout);

/* Whether a plain close would make a partial message look whole. */
bool writer_must_reset(const struct writer *writer);

/* Closes the socket, by a reset if it must. */
void writer_close(struct writer *writer);

#endif
