/* A server joined straight to a client, with raw bytes spoken on either side. */
#include "socket_rig.h"

#include <ibid/http.h>

#define GET "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
#define POST "POST / HTTP/1.1\r\nHost: a\r\n"
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
#define UPGRADE "Upgrade: websocket\r\nConnection: Upgrade\r\n\r\n"
#define LONG (60 * IBID_SECOND)
#define SHORT (50 * IBID_MILLISECOND)

static struct address front;
static struct ibid_http_server *server;
static struct ibid_http_client *client;
static struct talker user;
static struct host site;
static struct talker *const origin = &site.guests[0];

static void relay(void *context, struct ibid_port *asker)
{
    (void)context;
    ibid_http_client_ask(client, asker);
}

static void start_with(uint64_t client_timeout, uint64_t origin_timeout)
{
    struct ibid_error error;

    rig_start();
    host_open(&site);
    front = free_address();
    server = ibid_http_server_open(loop, "ship",
                                   &(struct ibid_http_server_settings){.listen = front.text,
                                                                       .max_connections = 2,
                                                                       .client_timeout = client_timeout,
                                                                       .idle_timeout = LONG},
                                   relay, NULL, &error);
    client = ibid_http_client_open(
        loop, &(struct ibid_http_client_settings){
                  .address = site.address.text, .name = "the site", .host = "a", .timeout = origin_timeout});
    talker_dial(&user, front.text);
}

static void start(void)
{
    start_with(LONG, LONG);
}

static void finish(void)
{
    ibid_http_server_close(server);
    ibid_http_client_close(client);
    talker_close(&user);
    host_close(&site);
    rig_stop();
}

/* Waits for `to` to hear exactly `heard`, which it then forgets. */
static void hear(struct talker *to, const char *heard)
{
    RUN_UNTIL(to->heard.size >= strlen(heard));
    CU_ASSERT_FATAL(ibid_span_is(ibid_buffer_span(&to->heard), heard));
    to->heard.size = 0;
}

static void pass(struct talker *from, struct talker *to, const char *text)
{
    talker_say(from, text);
    hear(to, text);
}

static void hear_fault(const char *status, const char *why)
{
    RUN_UNTIL(talker_heard(&user, why));
    CU_ASSERT(talker_heard(&user, status) && talker_heard(&user, "nosniff"));
}

static void say_megabytes(struct talker *talker, size_t count)
{
    static const char block[1 << 20];

    while (count--)
        ibid_socket_write(talker->socket, ibid_span(block, sizeof block));
}

TEST(pipelined_requests_take_turns_on_one_connection_even_after_a_half_close)
{
    start();
    talker_say(&user, GET POST "Content-Length: 0\r\n\r\n");
    ibid_socket_end(user.socket);
    hear(origin, GET);
    pass(origin, &user, "HTTP/1.1 200 OK\r\nSet-Cookie: a\r\nSet-Cookie: b\r\nContent-Length: 0\r\n\r\n");
    hear(origin, POST "Content-Length: 0\r\n\r\n");
    pass(origin, &user, OK);
    RUN_UNTIL(user.ended);
    CU_ASSERT(site.count == 1);
    finish();
}

TEST(the_origin_answers_expect_and_chunks_stream_with_their_trailers)
{
    start();
    talker_say(&user, POST "Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n");
    hear(origin, POST "Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n");
    CU_ASSERT(user.heard.size == 0);
    pass(origin, &user, "HTTP/1.1 100 Continue\r\n\r\n");
    pass(&user, origin, "2\r\nup\r\n0\r\nSum: 1\r\n\r\n");
    talker_say(origin, "HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n");
    pass(origin, &user, "HTTP/1.1 200 OK\r\nTrailer: Sum\r\nTransfer-Encoding: chunked\r\n\r\n");
    pass(origin, &user, "4\r\ndown\r\n");
    pass(origin, &user, "0\r\nSum: 2\r\n\r\n");
    finish();
}

TEST(head_keeps_its_length_and_a_stray_body_harms_no_one)
{
    start();
    pass(&user, origin, "HEAD / HTTP/1.1\r\nHost: a\r\n\r\n");
    pass(origin, &user, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n");
    talker_say(origin, "stray");
    pass(&user, &site.guests[1], GET);
    pass(&site.guests[1], &user, OK);
    talker_say(&site.guests[1], "0\r\n\r\n");
    RUN_UNTIL(site.guests[1].ended);
    finish();
}

TEST(an_old_client_gets_a_reply_that_ends_with_the_connection)
{
    start();
    talker_say(&user, "GET / HTTP/1.0\r\n\r\n");
    hear(origin, GET);
    talker_say(origin, "HTTP/1.0 200 Fine\r\n\r\nall of it");
    talker_close(origin);
    RUN_UNTIL(user.ended);
    hear(&user, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nall of it");
    finish();
}

TEST(a_cut_off_reply_never_looks_whole)
{
    start();
    pass(&user, origin, GET);
    pass(origin, &user, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n");
    talker_close(origin);
    RUN_UNTIL(user.ended);
    CU_ASSERT(user.heard.size == 0);

    talker_close(&user);
    talker_dial(&user, front.text);
    talker_say(&user, "GET / HTTP/1.0\r\n\r\n");
    hear(&site.guests[1], GET);
    talker_say(&site.guests[1], "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n");
    talker_close(&site.guests[1]);
    RUN_UNTIL(user.failure[0]);
    finish();
}

TEST(only_an_idempotent_request_is_sent_again)
{
    start();
    pass(&user, origin, GET);
    pass(origin, &user, OK);
    pass(&user, origin, GET);
    talker_close(origin);
    hear(&site.guests[1], GET);
    pass(&site.guests[1], &user, OK);
    pass(&user, &site.guests[1], POST "Content-Length: 1\r\n\r\nx");
    talker_close(&site.guests[1]);
    hear_fault("502 Bad Gateway", "the site: no reply");
    CU_ASSERT(site.count == 2);
    finish();
}

TEST(a_request_that_was_never_sent_gets_503_and_the_connection_stays)
{
    start();
    host_close(&site);
    for (unsigned i = 0; i < 2; i++) {
        talker_say(&user, GET);
        hear_fault("503 Service Unavailable", "refused");
        CU_ASSERT(talker_heard(&user, "Retry-After: "));
        user.heard.size = 0;
    }
    finish();
}

TEST(a_silent_origin_gets_504_but_a_quiet_stream_lives)
{
    start_with(LONG, 4 * SHORT);
    pass(&user, origin, GET);
    pass(origin, &user, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
    rig_pass(6 * SHORT);
    pass(origin, &user, "0\r\n\r\n");
    pass(&user, origin, GET);
    hear_fault("504 Gateway Timeout", "timeout");
    finish();
}

TEST(a_stalled_client_gets_408_but_a_waiting_one_does_not)
{
    start_with(SHORT, LONG);
    pass(&user, origin, GET);
    rig_pass(3 * SHORT);
    pass(origin, &user, OK);
    pass(&user, origin, POST "Content-Length: 9\r\n\r\npart");
    hear_fault("408 Request Timeout", "stalled");
    RUN_UNTIL(origin->ended && user.ended);
    finish();
}

TEST(a_client_that_stops_reading_is_dropped)
{
    start_with(SHORT, LONG);
    pass(&user, origin, GET);
    ibid_socket_pause(user.socket, true);
    talker_say(origin, "HTTP/1.1 200 OK\r\n\r\n");
    say_megabytes(origin, 48);
    RUN_UNTIL(origin->failure[0]);
    finish();
}

TEST(a_reset_cancels)
{
    start();
    pass(&user, origin, GET);
    talker_reset(&user);
    RUN_UNTIL(origin->ended);
    finish();
}

TEST(a_tunnel_closes_one_direction_at_a_time)
{
    start();
    talker_say(&user, "GET / HTTP/1.1\r\nHost: a\r\n" UPGRADE "eager");
    hear(origin, "GET / HTTP/1.1\r\nHost: a\r\n" UPGRADE);
    pass(origin, &user, "HTTP/1.1 101 Switching Protocols\r\n" UPGRADE "\x01welcome");
    ibid_socket_end(user.socket);
    RUN_UNTIL(origin->ended);
    hear(origin, "eager");
    pass(origin, &user, "last word");
    ibid_socket_end(origin->socket);
    RUN_UNTIL(user.ended);
    finish();
}

TEST(a_declined_upgrade_leaves_both_connections_in_step)
{
    start();
    pass(&user, origin, "GET / HTTP/1.1\r\nHost: a\r\n" UPGRADE);
    pass(origin, &user, OK);
    pass(&user, origin, GET);
    finish();
}

TEST(a_refusal_reaches_a_client_that_reads_only_after_its_upload)
{
    start();
    pass(&user, origin, POST "Content-Length: 33554432\r\n\r\n");
    ibid_socket_pause(user.socket, true);
    say_megabytes(&user, 32);
    RUN_UNTIL(origin->heard.size > 0);
    talker_say(origin, "HTTP/1.1 403 Forbidden\r\nContent-Length: 2\r\n\r\nno");
    talker_reset(origin);
    RUN_UNTIL(ibid_socket_queued(user.socket) == 0);
    ibid_socket_pause(user.socket, false);
    RUN_UNTIL(user.ended);
    hear(&user, "HTTP/1.1 403 Forbidden\r\nConnection: close\r\nContent-Length: 2\r\n\r\nno");
    finish();
}

static void check_backpressure(struct talker *from, struct talker *to)
{
    ibid_socket_pause(to->socket, true);
    say_megabytes(from, 96);
    rig_pass(4 * SHORT);
    CU_ASSERT(ibid_socket_queued(from->socket) > 0);
    ibid_socket_pause(to->socket, false);
    RUN_UNTIL(to->heard.size == 96 << 20);
    ibid_buffer_free(&to->heard);
}

TEST(a_slow_reader_holds_back_the_writer_in_either_direction)
{
    start();
    pass(&user, origin, POST "Content-Length: 100663296\r\n\r\n");
    check_backpressure(&user, origin);
    pass(origin, &user, "HTTP/1.1 200 OK\r\nContent-Length: 100663296\r\n\r\n");
    check_backpressure(origin, &user);
    finish();
}

TEST(past_the_limit_a_client_gets_503_and_draining_finishes_what_is_under_way)
{
    struct talker idle;
    struct talker extra;

    start();
    pass(&user, origin, GET);
    talker_dial(&idle, front.text);
    talker_dial(&extra, front.text);
    RUN_UNTIL(extra.ended);
    CU_ASSERT(talker_heard(&extra, "503") && talker_heard(&extra, "max_connections"));

    ibid_http_server_drain(server);
    RUN_UNTIL(idle.ended);
    talker_say(origin, OK);
    RUN_UNTIL(user.ended);
    hear(&user, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok");
    talker_close(&idle);
    talker_close(&extra);
    finish();
}

TEST(draining_waits_for_the_first_request_of_a_client_that_has_just_connected)
{
    struct talker idle;
    struct talker extra;

    start();
    talker_dial(&idle, front.text);
    talker_dial(&extra, front.text);
    RUN_UNTIL(extra.ended);

    ibid_http_server_drain(server);
    CU_ASSERT_FALSE(ibid_http_server_is_drained(server));
    pass(&user, origin, GET);
    pass(origin, &user, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok");
    talker_close(&idle);
    talker_close(&extra);
    finish();
}
