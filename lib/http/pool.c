#include "pool.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

/* Shorter than common servers wait, so that they seldom close a connection just as we use it. */
#define IDLE_LIFETIME (1500 * IBID_MILLISECOND)
#define LOGIN_LIFETIME (100 * IBID_SECOND)
/* How long the next step of a login may keep other requests waiting. */
#define LOGIN_STEP (10 * IBID_SECOND)
enum { MOST_LOGINS = 256 };

/* Time for a device to notice that a connection has closed, and to accept the next. */
#define SETTLING (25 * IBID_MILLISECOND)
#define LONGEST_SETTLING (250 * IBID_MILLISECOND)

/* For a request that the origin has rejected, while no connection comes free. */
#define RETRY_AFTER_REFUSAL IBID_SECOND
#define RETRY_AFTER_DROP (4 * IBID_SECOND)
#define LONGEST_RETRYING (10 * IBID_SECOND)

struct pool {
    struct ibid_list link;
    struct ibid_loop *loop;
    struct ibid_list clients;
    uint64_t limit; /* the least of theirs, or 0 */
    struct ibid_task task;
    struct ibid_timer timer;

    /* Leases. Each list has the oldest first. */
    struct ibid_list queued, dialling, turned_away;

    /* Connections, likewise. */
    struct ibid_list idle, logged_in;
    struct ibid_list unanswered; /* in use, and perhaps still waiting to be accepted */
    size_t count, connected_count, answered_count, logged_in_count;

    bool serves_several; /* at once */
    uint64_t quickest_dial;
    uint64_t settled_at; /* the origin may count a closed connection until then */
    uint64_t freed_at;   /* when one that it was serving last closed or fell idle; 0 if none has */
    bool has_free_slot;  /* one has closed, and no lease has tried for its place */
};

struct connection {
    struct pool *pool;
    struct ibid_http_client *client;
    struct ibid_socket *socket;
    struct lease *lease; /* NULL while it is idle */
    struct ibid_list link;
    struct ibid_timer timer;
    char *login; /* whose it is, while it is idle; or NULL */
    uint64_t since;
    uint64_t held_until;
    bool connected;
    bool answered;
};

static struct ibid_list pools = {&pools, &pools};

static uint64_t now_in(const struct pool *pool)
{
    return ibid_loop_now(pool->loop);
}

static struct connection *oldest(const struct ibid_list *connections)
{
    return IBID_LIST_FIRST(connections, struct connection, link);
}

static struct lease *first(const struct ibid_list *leases)
{
    return IBID_LIST_FIRST(leases, struct lease, link);
}

static void unlist(struct connection *connection)
{
    connection->pool->logged_in_count -= connection->login != NULL;
    free(connection->login);
    connection->login = NULL;
    ibid_list_remove(&connection->link);
    ibid_timer_stop(&connection->timer);
}

static void disconnect(struct connection *connection, bool resetting)
{
    struct pool *pool = connection->pool;

    pool->count--;
    pool->connected_count -= connection->connected;
    pool->answered_count -= connection->answered;
    if (connection->connected)
        pool->settled_at = now_in(pool) + SETTLING;
    if (connection->answered) {
        pool->freed_at = now_in(pool);
        pool->has_free_slot = true;
    }
    if (connection->lease)
        connection->lease->connection = NULL;
    unlist(connection);
    (resetting ? ibid_socket_reset : ibid_socket_close)(connection->socket);
    free(connection);
    ibid_task_post(&pool->task);
}

static void close_idle(void *connection)
{
    disconnect(connection, false);
}

/* Keeps `leases` in the order in which they began. */
static void insert(struct ibid_list *leases, struct lease *lease)
{
    ibid_list_remove(&lease->link);
    struct ibid_list *next = leases;
    while (next->previous != leases &&
           IBID_OWNER(next->previous, struct lease, link)->began_at > lease->began_at)
        next = next->previous;
    ibid_list_append(next, &lease->link);
    ibid_task_post(&lease->client->pool->task);
}

static void enqueue(struct lease *lease)
{
    insert(&lease->client->pool->queued, lease);
    lease->is_queued = true;
    ibid_timer_start(&lease->timer, lease->client->settings.timeout);
}

static void retry_later(struct lease *lease, uint64_t retry_after)
{
    insert(&lease->client->pool->turned_away, lease);
    lease->is_queued = false;
    lease->was_rejected = true;
    ibid_timer_start(&lease->timer, retry_after);
}

static void stop_waiting(struct lease *lease)
{
    ibid_list_remove(&lease->link);
    ibid_timer_stop(&lease->timer);
}

static void refuse(struct lease *lease, const char *why)
{
    lease_end(lease, LEASE_CLOSE);
    lease->events->refused(lease->context, why);
}

static void on_lease_timer(void *context)
{
    struct lease *lease = context;

    if (lease->is_queued)
        refuse(lease, "all of its max_connections were busy for longer than its timeout");
    else
        enqueue(lease);
}

/* Connections are accepted in order, so those that were made before this one are being served too. */
static void note_answer(struct connection *connection)
{
    struct pool *pool = connection->pool;

    while (!ibid_list_empty(&connection->link))
        ibid_list_remove(pool->unanswered.next);
    connection->answered = true;
    pool->serves_several |= ++pool->answered_count > 1;
}

static void on_received(void *context, struct ibid_span bytes)
{
    struct connection *connection = context;

    if (!connection->answered)
        note_answer(connection);
    if (connection->lease)
        connection->lease->events->socket.received(connection->lease->context, bytes);
    else
        close_idle(connection);
}

static void on_ended(void *context)
{
    struct connection *connection = context;

    if (connection->lease)
        connection->lease->events->socket.ended(connection->lease->context);
    else
        close_idle(connection);
}

static void on_drained(void *context)
{
    const struct connection *connection = context;

    if (connection->lease)
        connection->lease->events->socket.drained(connection->lease->context);
}

static bool had_other_connections(const struct lease *lease)
{
    const struct pool *pool = lease->client->pool;

    return pool->connected_count > lease->connection->connected || pool->freed_at > lease->dialled_at;
}

bool lease_was_dropped_as_excess(const struct lease *lease)
{
    return had_other_connections(lease) &&
           now_in(lease->client->pool) - lease->connection->since < IBID_SECOND;
}

static void on_dial_failed(struct lease *lease, const char *why)
{
    const struct pool *pool = lease->client->pool;
    const uint64_t progress_at = pool->freed_at > lease->began_at ? pool->freed_at : lease->began_at;
    const bool was_refused = strstr(why, strerror(ECONNREFUSED)) || strstr(why, strerror(ECONNRESET)) ||
                             strstr(why, strerror(ETIMEDOUT)) || strstr(why, "hung up");
    const bool is_settling = pool->freed_at && now_in(pool) - pool->freed_at < LONGEST_SETTLING;
    const bool had_others = had_other_connections(lease);

    if (was_refused && (had_others || is_settling) && now_in(pool) - progress_at < LONGEST_RETRYING) {
        disconnect(lease->connection, false);
        lease->client->pool->settled_at = now_in(pool) + SETTLING;
        retry_later(lease, RETRY_AFTER_REFUSAL);
        return;
    }
    struct ibid_error error; /* `why` goes with the socket */
    ibid_fail(&error, "%s", why);
    refuse(lease, error.text);
}

static void on_failed(void *context, const char *why)
{
    struct connection *connection = context;

    if (!connection->lease)
        close_idle(connection);
    else if (connection->connected)
        connection->lease->events->socket.failed(connection->lease->context, why);
    else
        on_dial_failed(connection->lease, why);
}

static void on_connected(void *context)
{
    struct connection *connection = context;
    struct lease *lease = connection->lease;
    struct pool *pool = connection->pool;

    connection->connected = true;
    connection->since = now_in(pool);
    pool->connected_count++;
    if (connection->since - lease->dialled_at < pool->quickest_dial)
        pool->quickest_dial = connection->since - lease->dialled_at;
    /* Few devices send close_notify, and HTTP marks the end of most replies itself. */
    ibid_socket_accept_bare_close(connection->socket);
    /* A TLS handshake is itself an answer. */
    if (connection->client->settings.secure)
        note_answer(connection);
    else
        ibid_list_append(&pool->unanswered, &connection->link);
    stop_waiting(lease);
    ibid_task_post(&pool->task);
    lease->events->granted(lease->context, connection->socket, false);
}

static void dial(struct pool *pool, struct lease *lease)
{
    static const struct ibid_socket_events events = {.received = on_received,
                                                     .ended = on_ended,
                                                     .failed = on_failed,
                                                     .drained = on_drained,
                                                     .connected = on_connected};
    struct connection *connection = ibid_alloc(sizeof *connection);
    struct ibid_error error;

    *connection = (struct connection){.pool = pool, .client = lease->client, .lease = lease};
    connection->socket = client_dial(lease->client, &events, connection, &error);
    if (!connection->socket) {
        free(connection);
        refuse(lease, error.text);
        return;
    }
    ibid_timer_init(&connection->timer, pool->loop, close_idle, connection);
    pool->count++;
    lease->connection = connection;
    lease->dialled_at = now_in(pool);
    ibid_timer_stop(&lease->timer);
    insert(&pool->dialling, lease);
}

static struct connection *find_own(const struct pool *pool, const struct lease *lease)
{
    if (lease->login.size && !lease->needs_new_connection)
        IBID_LIST_EACH (connection, &pool->logged_in, struct connection, link)
            if (connection->client == lease->client && ibid_span_is(lease->login, connection->login))
                return connection;
    return NULL;
}

static struct connection *find_usable(const struct pool *pool, const struct lease *lease)
{
    struct connection *connection = find_own(pool, lease);

    if (connection || lease->needs_new_connection)
        return connection;
    connection = IBID_LIST_LAST(&pool->idle, struct connection, link);
    while (connection && connection->client != lease->client)
        connection = IBID_LIST_BEFORE(&pool->idle, connection, struct connection, link);
    return connection;
}

/* The idle connection that would be missed least, or NULL. */
static struct connection *find_spare(const struct pool *pool)
{
    if (oldest(&pool->idle))
        return oldest(&pool->idle);
    IBID_LIST_EACH (connection, &pool->logged_in, struct connection, link)
        if (now_in(pool) >= connection->held_until)
            return connection;
    return NULL;
}

static struct ibid_socket *lend(struct connection *connection, struct lease *lease)
{
    unlist(connection);
    stop_waiting(lease);
    connection->lease = lease;
    lease->connection = connection;
    return connection->socket;
}

/* A lease that the origin has no room for, if room has been or can be made. */
static struct lease *find_blocked(const struct pool *pool)
{
    const bool has_spare = find_spare(pool) != NULL;
    struct lease *lease = first(&pool->turned_away);

    if (lease)
        return has_spare || pool->has_free_slot || pool->count == 0 ? lease : NULL;
    /* A full backlog drops the attempt, and the system would wait for seconds to make another. */
    IBID_LIST_EACH (slow, &pool->dialling, struct lease, link) {
        if ((now_in(pool) - slow->dialled_at) / 3 <= pool->quickest_dial + SETTLING / 3)
            return NULL;
        if (has_spare || (pool->has_free_slot && pool->freed_at > slow->dialled_at &&
                          ibid_socket_fd(slow->connection->socket) < 0))
            return slow;
        if (!pool->has_free_slot)
            return NULL;
    }
    return NULL;
}

static void admit_shut_out(struct pool *pool)
{
    struct lease *lease = ibid_list_empty(&pool->queued) ? find_blocked(pool) : NULL;

    if (!lease)
        return;
    if (lease->connection)
        disconnect(lease->connection, false);
    if (!pool->has_free_slot && !find_usable(pool, lease) && find_spare(pool))
        close_idle(find_spare(pool));
    pool->has_free_slot = false;
    lease->was_rejected = true;
    enqueue(lease);
}

static void serve_queue(struct pool *pool)
{
    for (struct lease *lease; (lease = first(&pool->queued));) {
        struct connection *usable = find_usable(pool, lease);
        const bool is_settling = now_in(pool) < pool->settled_at;
        if (usable) {
            lease->events->granted(lease->context, lend(usable, lease), true);
        } else if (pool->limit && pool->count >= pool->limit) {
            if (!find_spare(pool))
                return;
            close_idle(find_spare(pool));
        } else if (is_settling && (lease->was_rejected || pool->count + 1 == pool->limit)) {
            return;
        } else {
            pool->has_free_slot &= !lease->was_rejected;
            dial(pool, lease);
        }
    }
}

/* An origin that has said nothing on a new connection may be waiting for an idle one to close. */
static void make_way_for_unanswered(struct pool *pool)
{
    const struct connection *waiting = oldest(&pool->unanswered);
    const uint64_t waited = waiting ? now_in(pool) - waiting->since : 0;
    struct connection *spare = find_spare(pool);

    if (!spare || waited < (pool->serves_several ? LONGEST_SETTLING : SETTLING))
        return;
    if (spare->login ? !pool->serves_several && waited > 2 * IBID_SECOND
                     : waited > IBID_SECOND || now_in(pool) - spare->since >= SETTLING)
        close_idle(spare);
}

static bool needs_watching(const struct pool *pool)
{
    const bool has_idle = oldest(&pool->idle) || (oldest(&pool->logged_in) && !pool->serves_several);

    if (first(&pool->queued) || first(&pool->turned_away))
        return now_in(pool) < pool->settled_at || oldest(&pool->logged_in);
    if (first(&pool->dialling) && (has_idle || pool->has_free_slot))
        return true;
    return has_idle && oldest(&pool->unanswered);
}

static void serve(void *context)
{
    struct pool *pool = context;

    admit_shut_out(pool);
    serve_queue(pool);
    make_way_for_unanswered(pool);
    if (needs_watching(pool) && !ibid_timer_running(&pool->timer))
        ibid_timer_start(&pool->timer, SETTLING);
}

struct ibid_socket *lease_begin(struct lease *lease, struct ibid_span login)
{
    struct pool *pool = lease->client->pool;

    lease->login = login;
    lease->began_at = now_in(pool);
    ibid_timer_init(&lease->timer, pool->loop, on_lease_timer, lease);
    const bool others_wait = first(&pool->queued) || first(&pool->turned_away);
    struct connection *connection = others_wait ? find_own(pool, lease) : find_usable(pool, lease);
    if (connection)
        return lend(connection, lease);
    enqueue(lease);
    return NULL;
}

void lease_renew(struct lease *lease, bool was_dropped)
{
    disconnect(lease->connection, false);
    lease->needs_new_connection = !was_dropped;
    if (was_dropped)
        retry_later(lease, RETRY_AFTER_DROP);
    else
        enqueue(lease);
}

static void keep(struct connection *connection, bool for_next_step)
{
    struct pool *pool = connection->pool;
    const struct ibid_span login = connection->lease->login;

    connection->lease->connection = NULL;
    connection->lease = NULL;
    connection->since = pool->freed_at = now_in(pool);
    connection->held_until = for_next_step ? now_in(pool) + LOGIN_STEP : 0;
    ibid_socket_pause(connection->socket, false);
    ibid_timer_start(&connection->timer, login.size ? LOGIN_LIFETIME : IDLE_LIFETIME);
    ibid_list_append(login.size ? &pool->logged_in : &pool->idle, &connection->link);
    if (login.size) {
        connection->login = ibid_copy(login);
        if (++pool->logged_in_count > MOST_LOGINS)
            close_idle(oldest(&pool->logged_in));
    }
    ibid_task_post(&pool->task);
}

void lease_end(struct lease *lease, enum lease_ending ending)
{
    stop_waiting(lease);
    if (!lease->connection)
        return;
    if (ending == LEASE_KEEP || ending == LEASE_KEEP_FOR_NEXT_STEP)
        keep(lease->connection, ending == LEASE_KEEP_FOR_NEXT_STEP);
    else
        disconnect(lease->connection, ending == LEASE_RESET);
}

static void find_limit(struct pool *pool)
{
    pool->limit = 0;
    IBID_LIST_EACH (client, &pool->clients, struct ibid_http_client, in_pool) {
        const uint64_t limit = client->settings.max_connections;
        if (limit && (!pool->limit || limit < pool->limit))
            pool->limit = limit;
    }
    ibid_task_post(&pool->task);
}

static struct pool *pool_for(const struct ibid_http_client *client)
{
    IBID_LIST_EACH (pool, &pools, struct pool, link) {
        const struct ibid_http_client *member =
            IBID_LIST_FIRST(&pool->clients, struct ibid_http_client, in_pool);
        if (pool->loop == client->loop && strcasecmp(member->settings.address, client->settings.address) == 0)
            return pool;
    }
    struct pool *pool = ibid_alloc(sizeof *pool);
    struct ibid_list *const lists[] = {&pool->clients, &pool->queued,    &pool->dialling,  &pool->turned_away,
                                       &pool->idle,    &pool->logged_in, &pool->unanswered};

    *pool = (struct pool){.loop = client->loop, .quickest_dial = UINT64_MAX / 2};
    for (size_t i = 0; i < IBID_COUNT_OF(lists); i++)
        ibid_list_init(lists[i]);
    ibid_task_init(&pool->task, pool->loop, serve, pool);
    ibid_timer_init(&pool->timer, pool->loop, serve, pool);
    ibid_list_append(&pools, &pool->link);
    return pool;
}

void pool_join(struct ibid_http_client *client)
{
    client->pool = pool_for(client);
    ibid_list_append(&client->pool->clients, &client->in_pool);
    find_limit(client->pool);
}

static void close_those_of(const struct ibid_http_client *client, struct ibid_list *connections)
{
    IBID_LIST_EACH (connection, connections, struct connection, link)
        if (connection->client == client)
            close_idle(connection);
}

void pool_leave(struct ibid_http_client *client)
{
    struct pool *pool = client->pool;

    close_those_of(client, &pool->idle);
    close_those_of(client, &pool->logged_in);
    ibid_list_remove(&client->in_pool);
    find_limit(pool);
    if (!ibid_list_empty(&pool->clients))
        return;
    ibid_task_cancel(&pool->task);
    ibid_timer_stop(&pool->timer);
    ibid_list_remove(&pool->link);
    free(pool);
}
