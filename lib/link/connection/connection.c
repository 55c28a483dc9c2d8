#include "link/connection/connection.h"

#include "link/connection/tls.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Pongs and misses do not wait for credit, so a peer that asks and never reads must be stopped somewhere. */
enum { MAX_OVER_CREDIT = 1 << 20 };
/* One read can hold a hundred requests that each expand to 16 MiB. Other peers are served in between. */
enum { DECODED_IN_A_TURN = 4 << 20, MAX_INPUT = 2 * MAX_FRAME_SIZE };
enum { MAX_HANDSHAKE_FRAME_SIZE = 8192, KEPT_CAPACITY = 128 << 10 };

static void empty(struct ibid_buffer *buffer)
{
    buffer->size = 0;
    if (buffer->capacity > KEPT_CAPACITY)
        ibid_buffer_free(buffer);
}

/* A caller counts only once it has proved the secret, or anyone could spend the budget and stop the link. */
static void spend(struct ibid_connection *connection, size_t size)
{
    connection->unspent += size;
    if (connection->carrier->is_metered_below || (!connection->dialled && !connection->proved))
        return;
    meter_count(connection->carrier->meter, connection->unspent);
    connection->unspent = 0;
}

void connection_note_proved(struct ibid_connection *connection)
{
    connection->proved = true;
    spend(connection, 0);
}

static void send_output(struct ibid_connection *connection)
{
    struct ibid_buffer *ready = connection->tls ? &connection->wire : &connection->output;

    if (connection->tls && connection->output.size && tls_ready(connection->tls)) {
        if (!tls_send(connection->tls, ibid_buffer_span(&connection->output)))
            connection_close(connection, "TLS could not encrypt");
        empty(&connection->output);
    }
    if (!ready->size)
        return;
    connection->traffic.sent += ready->size;
    spend(connection, ready->size);
    if (connection->user)
        connection->user_callbacks->sent(connection->user, ready->size);
    connection->carrier->channels->write(connection->channel, ibid_buffer_span(ready));
    empty(ready);
}

static void flush(void *context)
{
    struct ibid_connection *connection = context;
    bool more = true;

    while (more && !connection->closed) {
        /* What is left may be about to be barred. */
        if (meter_read(connection->carrier->meter).is_changing) {
            ibid_task_post(&connection->flush);
            return;
        }
        const size_t credit = connection->carrier->channels->credit(connection->channel);
        connection->over_credit = credit ? 0 : connection->over_credit + connection->output.size;
        more = credit && connection->user &&
               connection->user_callbacks->fill(connection->user, &connection->output, credit);
        send_output(connection);
        if (connection->over_credit > MAX_OVER_CREDIT)
            connection_close(connection, "it sends but does not read");
    }
    if (connection->closed)
        connection_reap(connection);
}

struct ibid_buffer *connection_output(struct ibid_connection *connection)
{
    ibid_task_post(&connection->flush);
    return &connection->output;
}

static void close_for(struct ibid_connection *connection, bool tell, const char *format, va_list arguments)
{
    if (connection->closed)
        return;
    vsnprintf(connection->why.text, sizeof connection->why.text, format, arguments);
    if (tell)
        frame_write_error(&connection->output, NULL, 403, connection->why.text);
    connection->closed = true;
    ibid_task_post(&connection->flush);
}

bool connection_close(struct ibid_connection *connection, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    close_for(connection, false, format, arguments);
    va_end(arguments);
    return false;
}

bool connection_refuse(struct ibid_connection *connection, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    close_for(connection, true, format, arguments);
    va_end(arguments);
    return false;
}

void connection_reap(struct ibid_connection *connection)
{
    if (connection->user)
        connection->user_callbacks->stop(connection->user);
    send_output(connection);
    connection->carrier->channels->hang_up(connection->channel);

    ibid_task_cancel(&connection->flush);
    ibid_timer_stop(&connection->rest);
    tls_free(connection->tls);
    ibid_buffer_free(&connection->input);
    ibid_buffer_free(&connection->output);
    ibid_buffer_free(&connection->wire);
    explicit_bzero(&connection->secret, sizeof connection->secret);

    char *remote = connection->remote;
    connection->carrier->callbacks->ended(connection);
    free(remote);
}

static const struct secret *find_secret(void *context, const uint8_t id[SECRET_ID_SIZE])
{
    struct ibid_connection *connection = context;
    const struct secret *secret = connection->carrier->callbacks->find_secret(connection, id);

    if (secret)
        connection->secret = *secret;
    return secret;
}

static void on_rested(void *context);

void connection_init(struct ibid_connection *connection, const struct carrier *carrier, void *channel,
                     const char *remote, const struct secret *dialled_with, bool with_tls)
{
    connection->carrier = carrier;
    connection->channel = channel;
    connection->remote = ibid_copy(ibid_span_of(remote));
    connection->began_at = ibid_loop_now(carrier->loop);
    ibid_task_init(&connection->flush, carrier->loop, flush, connection);
    ibid_timer_init(&connection->rest, carrier->loop, on_rested, connection);
    connection->dialled = dialled_with != NULL;
    if (dialled_with)
        connection->secret = *dialled_with;
    if (with_tls)
        connection->tls = dialled_with ? tls_dial(&connection->secret, &connection->wire)
                                       : tls_accept(find_secret, connection, &connection->wire);
}

/* Handles a turn's worth of the whole frames in `bytes`, and returns what is left. */
static struct ibid_span dispatch(struct ibid_connection *connection, struct ibid_span bytes)
{
    connection->decoded = 0;
    while (!connection->closed && bytes.size >= LENGTH_SIZE && !ibid_timer_running(&connection->rest)) {
        const size_t size = ibid_load_big(bytes.data, LENGTH_SIZE);
        if (!connection->user && size > MAX_HANDSHAKE_FRAME_SIZE)
            connection->carrier->callbacks->receive(connection, IBID_SPAN(""));
        if (size > MAX_FRAME_SIZE)
            connection_close(connection, "it began a frame of %zu bytes, and the limit is %d", size,
                             MAX_FRAME_SIZE);
        if (connection->closed || bytes.size - LENGTH_SIZE < size)
            break;
        const struct ibid_span message = ibid_span(bytes.data + LENGTH_SIZE, size);
        if (connection->user)
            connection->user_callbacks->receive(connection->user, message);
        else
            connection->carrier->callbacks->receive(connection, message);
        bytes = ibid_span_after(bytes, LENGTH_SIZE + size);
        if (connection->decoded > DECODED_IN_A_TURN && bytes.size)
            ibid_timer_start(&connection->rest, IBID_MILLISECOND);
    }
    if (bytes.size > MAX_INPUT)
        connection_close(connection, "it sends requests faster than they can be decoded");
    return bytes;
}

/* Returns how many bytes were used. */
static size_t dispatch_input(struct ibid_connection *connection)
{
    struct ibid_buffer *input = &connection->input;
    const size_t used = input->size - dispatch(connection, ibid_buffer_span(input)).size;

    ibid_buffer_drop(input, used);
    if (input->size == 0)
        empty(input);
    return used;
}

static void on_rested(void *context)
{
    dispatch_input(context);
}

/* Returns whether the bytes end in the middle of a frame. */
static bool take_in(struct ibid_connection *connection, struct ibid_span bytes)
{
    struct ibid_buffer *input = &connection->input;
    struct ibid_error error;

    if (!connection->tls && input->size == 0) {
        ibid_buffer_add(input, dispatch(connection, bytes));
        return input->size > 0;
    }
    if (!connection->tls)
        ibid_buffer_add(input, bytes);
    else if (!tls_receive(connection->tls, bytes, input, &error))
        connection_close(connection, "%s", error.text);
    if (connection->wire.size)
        ibid_task_post(&connection->flush);
    const size_t used = dispatch_input(connection);
    return input->size > 0 || used == 0;
}

void ibid_connection_received(struct ibid_connection *connection, struct ibid_span bytes)
{
    spend(connection, bytes.size);
    if (connection->closed)
        return;
    connection->traffic.received += bytes.size;
    if (connection->user)
        connection->user_callbacks->received(connection->user, bytes.size);
    const bool mid_frame = take_in(connection, bytes);
    if (connection->user)
        connection->user_callbacks->read_ended(connection->user, mid_frame);
}

void ibid_connection_writable(struct ibid_connection *connection)
{
    if (connection->user)
        connection->user_callbacks->writable(connection->user);
    ibid_task_post(&connection->flush);
}

void ibid_connection_lost(struct ibid_connection *connection, const char *why)
{
    if (connection->proved)
        connection_close(connection, "%s", why);
    else
        connection_close(connection,
                         "%s, before the secret was proved; both ends need the same secret and \"security\"",
                         why);
}
