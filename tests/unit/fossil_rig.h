/* Repositories of one project, and a carrier between them that is only a function call. */
#ifndef TESTS_FOSSIL_RIG_H
#define TESTS_FOSSIL_RIG_H

#include "engine/client.h"
#include "engine/server.h"
#include "repo/repo.h"
#include "runner.h"
#include "scratch.h"

#define PROJECT_CODE "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define HELD_ARTIFACTS "SELECT uuid FROM blob WHERE size >= 0 ORDER BY uuid"

/* The user "bob", with the password "pw", may do everything there. Returns a path that lasts as `scratch`
 * does. */
const char *station_new(struct scratch *scratch, const char *name);

/* A transaction, which must succeed. */
struct repo *station_begin(const char *path);
void station_end(struct repo *repo);

/* Adds an artifact as `fossil` would one of its own. */
struct hash station_add(struct repo *repo, struct ibid_span content);

/* Commits one file on top of the latest check-in. `second` dates it. */
void station_commit(const char *path, struct ibid_span content, unsigned second);

/* The first column of every row, a line each. The caller frees it. */
char *station_list(const char *path, const char *sql);
bool stations_agree(const char *one, const char *other, const char *sql);

/* Has a station answer cards from "bob". The caller frees the result. */
char *station_answer(const char *path, const char *format, ...) IBID_PRINTF(2, 3);

/* What befalls rounds. A zeroed one is a perfect carrier. */
struct network {
    uint64_t *random;
    unsigned loss_percent;    /* of requests, and again of replies */
    unsigned repeat_percent;  /* of requests, which are served twice */
    unsigned abandon_percent; /* of rounds, after which the client is gone */
    size_t budget;            /* both ways; 0 for the usual */
    size_t bytes, rounds;     /* counted, as plain cards */
};

/* Signs as "bob", and fills in the budget. False if it was abandoned; a failure also fails the test. */
bool station_sync(struct sync_options options, const char *server, struct network *network);

#endif
