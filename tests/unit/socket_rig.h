/* A real reactor, and a loopback connection whose events are written down. */
#ifndef TESTS_SOCKET_RIG_H
#define TESTS_SOCKET_RIG_H

#include "runner.h"

#include <ibid/socket.h>

extern struct ibid_loop *loop;

void rig_start(void);
void rig_stop(void);

/* Turns the loop once. False if the test has run for so long that it must be stuck. */
bool rig_turn(void);

#define RUN_UNTIL(condition)                                                                                 \
    do {                                                                                                     \
        while (!(condition) && rig_turn())                                                                   \
            ;                                                                                                \
        CU_ASSERT_FATAL(condition);                                                                          \
    } while (0)

/* Lets the loop's time pass, and returns how many turns that took. */
unsigned rig_pass(uint64_t duration);

struct address {
    char text[64];
    unsigned port;
};

/* An address of 127.0.0.1 on which nothing listens. */
struct address free_address(void);

struct talker {
    struct ibid_socket *socket;
    struct ibid_buffer heard;
    char failure[200];
    bool connected;
    bool ended;
};

void talker_dial(struct talker *talker, const char *address);
void talker_adopt(struct talker *talker, int fd);
void talker_say(struct talker *talker, const char *text);
bool talker_heard(const struct talker *talker, const char *text);
/* Leaves the talker ready for use again. */
void talker_close(struct talker *talker);
void talker_reset(struct talker *talker);

/* A listener that gives each caller the next talker. */
struct host {
    struct address address;
    struct ibid_listener *listener;
    struct talker guests[4];
    size_t count;
};

void host_open(struct host *host);
void host_close(struct host *host);

bool contains(struct ibid_span whole, const char *text);

/* The `ibid_plugin` of a plugin in the build tree. */
const void *load_plugin(const char *name);

#endif
