#include "socket_rig.h"

#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

static struct host host;
static struct talker caller;
static struct talker *const guest = &host.guests[0];

static void connect_pair(void)
{
    rig_start();
    host_open(&host);
    talker_dial(&caller, host.address.text);
    RUN_UNTIL(caller.connected && host.count == 1);
}

static void finish(void)
{
    talker_close(&caller);
    host_close(&host);
    rig_stop();
}

TEST(addresses_are_split_or_refused)
{
    static const char *const bad[] = {"",     "host",   ":80",   "a:",    "a:0",        "a:65536",
                                      "a:8x", "::1:80", "[::1]", "[]:80", "http://a:80"};
    struct ibid_error error;
    struct ibid_span name;
    unsigned port;

    CU_ASSERT(ibid_address_split("ship.example:80", &name, &port, &error) &&
              ibid_span_is(name, "ship.example"));
    CU_ASSERT(ibid_address_split("[::1]:65535", &name, &port, &error) && ibid_span_is(name, "::1") &&
              port == 65535);
    for (size_t i = 0; i < IBID_COUNT_OF(bad); i++)
        CU_ASSERT(!ibid_address_split(bad[i], &name, &port, &error));
}

TEST(what_is_written_while_a_name_is_looked_up_arrives)
{
    char address[32];

    rig_start();
    host_open(&host);
    snprintf(address, sizeof address, "localhost:%u", host.address.port);
    talker_dial(&caller, address);
    talker_say(&caller, "early");
    ibid_socket_end(caller.socket);
    RUN_UNTIL(guest->ended);
    CU_ASSERT(talker_heard(guest, "early"));
    talker_say(guest, "still open this way");
    RUN_UNTIL(talker_heard(&caller, "still open this way"));
    finish();
}

TEST(a_dial_may_be_abandoned_and_a_refusal_names_the_address)
{
    const struct address nobody = free_address();

    rig_start();
    talker_dial(&caller, "localhost:1");
    talker_close(&caller);
    talker_dial(&caller, nobody.text);
    CU_ASSERT(!caller.failure[0]);
    RUN_UNTIL(caller.failure[0]);
    CU_ASSERT(strstr(caller.failure, nobody.text) && strstr(caller.failure, "refused"));
    talker_close(&caller);
    rig_stop();
}

TEST(a_taken_address_is_an_error)
{
    struct ibid_error error;

    connect_pair();
    CU_ASSERT_PTR_NULL(ibid_listen(loop, host.address.text, NULL, NULL, &error));
    CU_ASSERT_PTR_NOT_NULL(strstr(error.text, "in use"));
    finish();
}

TEST(a_paused_reader_costs_nothing_and_loses_nothing)
{
    struct ibid_buffer sent = {0};

    connect_pair();
    for (uint64_t i = 0; sent.size < 16 << 20; i++)
        ibid_buffer_add_decimal(&sent, i);
    ibid_socket_pause(guest->socket, true);
    ibid_socket_write(caller.socket, ibid_buffer_span(&sent));
    ibid_socket_end(caller.socket);
    CU_ASSERT(rig_pass(50 * IBID_MILLISECOND) < 20);
    CU_ASSERT(guest->heard.size == 0 && ibid_socket_queued(caller.socket) > 0);
    ibid_socket_pause(guest->socket, false);
    RUN_UNTIL(guest->ended);
    CU_ASSERT(ibid_span_equal(ibid_buffer_span(&guest->heard), ibid_buffer_span(&sent)));
    ibid_buffer_free(&sent);
    finish();
}

TEST(last_words_are_heard_before_a_failed_write)
{
    int pair[2];

    rig_start();
    CU_ASSERT_FATAL(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    talker_adopt(&caller, pair[0]);
    CU_ASSERT(write(pair[1], "no thanks", 9) == 9);
    close(pair[1]);
    talker_say(&caller, "an upload");
    RUN_UNTIL(caller.failure[0]);
    CU_ASSERT(talker_heard(&caller, "no thanks") && !caller.ended);
    talker_close(&caller);
    rig_stop();
}

TEST(a_listener_waits_quietly_for_a_free_descriptor)
{
    struct rlimit usual;

    rig_start();
    host_open(&host);
    talker_dial(&caller, host.address.text);
    rig_turn();
    const int lowest_free = dup(STDERR_FILENO);
    close(lowest_free);
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)lowest_free, usual.rlim_max});
    const unsigned turns = rig_pass(50 * IBID_MILLISECOND);
    setrlimit(RLIMIT_NOFILE, &usual);
    CU_ASSERT(turns < 20 && host.count == 0);
    RUN_UNTIL(host.count == 1);
    finish();
}
