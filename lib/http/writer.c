#include "writer.h"

#include "fields.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

enum { FULL_QUEUE = 128 * 1024, LARGEST_COPY = 128 * 1024 };

void writer_attach(struct writer *writer, struct ibid_socket *socket, bool copying)
{
    writer->socket = socket;
    writer->holding = false;
    writer->copying = copying && writer->copy.size <= LARGEST_COPY;
    ibid_socket_write(socket, ibid_buffer_span(&writer->copy));
}

void writer_put(struct writer *writer, struct ibid_span bytes)
{
    if (writer->socket)
        ibid_socket_write(writer->socket, bytes);
    writer->copying = writer->copying && writer->copy.size + bytes.size <= LARGEST_COPY;
    if (writer->copying || writer->holding)
        ibid_buffer_add(&writer->copy, bytes);
}

static inline void put_number(struct writer *writer, uint64_t number, unsigned base)
{
    char digits[20];
    char *const end = digits + sizeof digits;
    char *first = end;

    do
        *--first = "0123456789abcdef"[number % base];
    while (number /= base);
    writer_put(writer, ibid_span_between(first, end));
}

void writer_put_decimal(struct writer *writer, uint64_t number)
{
    put_number(writer, number, 10);
}

void writer_put_length(struct writer *writer, uint64_t length)
{
    writer_put(writer, IBID_SPAN("Content-Length: "));
    writer_put_decimal(writer, length);
    writer_put(writer, IBID_SPAN("\r\n"));
}

void writer_put_headers(struct writer *writer, struct ibid_span headers, unsigned left_out)
{
    if (!left_out) {
        writer_put(writer, headers);
        return;
    }
    for (struct ibid_header header; ibid_headers_next(&headers, &header);)
        if (!(field_kind_of(header.name) & left_out))
            writer_put(writer, header.line);
}

void writer_begin_body(struct writer *writer, enum framing framing, uint64_t length)
{
    writer->framing = framing;
    writer->remaining = framing == FRAMING_LENGTH ? length : 0;
    writer->finished = false;
    if (framing == FRAMING_LENGTH)
        writer_put_length(writer, length);
    else if (framing == FRAMING_CHUNKS)
        writer_put(writer, IBID_SPAN("Transfer-Encoding: chunked\r\n"));
    writer_put(writer, IBID_SPAN("\r\n"));
}

bool writer_data(struct writer *writer, struct ibid_span data)
{
    switch (writer->framing) {
    case FRAMING_NO_BODY:
        break;
    case FRAMING_LENGTH:
        if (data.size > writer->remaining)
            return false;
        writer->remaining -= data.size;
        writer_put(writer, data);
        break;
    case FRAMING_CHUNKS:
        put_number(writer, data.size, 16);
        writer_put(writer, IBID_SPAN("\r\n"));
        writer_put(writer, data);
        writer_put(writer, IBID_SPAN("\r\n"));
        break;
    case FRAMING_UNTIL_CLOSE:
        writer_put(writer, data);
        break;
    }
    return true;
}

bool writer_end(struct writer *writer, struct ibid_span trailers)
{
    unsigned kinds;

    if (writer->remaining)
        return false;
    if (writer->framing == FRAMING_CHUNKS) {
        writer_put(writer, IBID_SPAN("0\r\n"));
        if (fields_survey(trailers, &kinds))
            writer_put_headers(writer, trailers, kinds & FIELDS_NOT_TRAILERS);
        writer_put(writer, IBID_SPAN("\r\n"));
    } else if (writer->framing == FRAMING_UNTIL_CLOSE && writer->socket) {
        ibid_socket_end(writer->socket);
    }
    writer->finished = true;
    return true;
}

bool writer_looks_whole(const struct writer *writer)
{
    return writer->finished || writer->framing == FRAMING_NO_BODY ||
           (writer->framing == FRAMING_LENGTH && writer->remaining == 0);
}

size_t writer_queued(const struct writer *writer)
{
    if (writer->holding)
        return writer->copy.size;
    return writer->socket ? ibid_socket_queued(writer->socket) : 0;
}

bool writer_full(const struct writer *writer)
{
    return writer_queued(writer) >= FULL_QUEUE;
}

void writer_watch(struct writer *writer, struct ibid_timer *timer, uint64_t timeout)
{
    writer->backlog_when_checked = 0;
    if (timeout)
        ibid_timer_start(timer, timeout);
    else
        ibid_timer_stop(timer);
}

bool writer_extend(struct writer *writer, struct ibid_timer *timer, uint64_t timeout)
{
    int in_kernel = 0;

    ioctl(ibid_socket_fd(writer->socket), SIOCOUTQ, &in_kernel);
    const size_t backlog = writer_queued(writer) + (size_t)in_kernel;
    if (backlog == writer->backlog_when_checked)
        return false;
    writer->backlog_when_checked = backlog;
    ibid_timer_start(timer, timeout);
    return true;
}

bool writer_must_reset(const struct writer *writer)
{
    return writer->framing == FRAMING_UNTIL_CLOSE && (!writer->finished || writer_queued(writer));
}

void writer_close(struct writer *writer)
{
    if (writer_must_reset(writer))
        ibid_socket_reset(writer->socket);
    else
        ibid_socket_close(writer->socket);
    writer->socket = NULL;
}
