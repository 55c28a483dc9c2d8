#include "fossil_rig.h"

#include "crosslink/crosslink.h"
#include "repo/intake.h"
#include "repo/waiting.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void insist(bool succeeded, const struct ibid_error *error)
{
    if (!succeeded)
        errx(EXIT_FAILURE, "%s", error->text);
}

const char *station_new(struct scratch *scratch, const char *name)
{
    const char *path = arena_keep(&scratch->paths, ibid_format("%s/%s", scratch->folder, name));
    struct ibid_error error;
    struct repo *repo = repo_draft(path, "bob", &error);

    insist(repo, &error);
    repo_begin(repo);
    repo_set_project_code(repo, IBID_SPAN(PROJECT_CODE));
    db_run(&repo->db, "UPDATE user SET pw = 'pw', cap = 'axy' WHERE login = 'bob'");
    insist(repo_end(repo, &error) && repo_publish(repo, &error), &error);
    repo_close(repo);
    return path;
}

struct repo *station_begin(const char *path)
{
    struct ibid_error error;
    struct repo *repo = repo_open(path, &error);

    insist(repo, &error);
    repo_begin(repo);
    waiting_prepare(repo);
    return repo;
}

void station_end(struct repo *repo)
{
    struct ibid_error error;

    crosslink(repo, NULL);
    insist(repo_end(repo, &error), &error);
    repo_close(repo);
}

struct hash station_add(struct repo *repo, struct ibid_span content)
{
    db_run(&repo->db, "INSERT OR IGNORE INTO unsent VALUES(?1)", intake_add(repo, content));
    return repo_hash(repo, content);
}

void station_commit(const char *path, struct ibid_span content, unsigned second)
{
    struct repo *repo = station_begin(path);
    const struct hash parent = query_one_hash(db_query(
        &repo->db, "SELECT uuid FROM event JOIN blob ON rid = objid WHERE type = 'ci' ORDER BY mtime DESC"));
    struct ibid_buffer manifest = {0};

    ibid_buffer_printf(&manifest, "C reading\nD 2026-01-01T%02u:%02u:%02u\nF log %s\n", second / 3600,
                       second / 60 % 60, second % 60, station_add(repo, content).hex);
    if (parent.hex[0])
        ibid_buffer_printf(&manifest, "P %s\n", parent.hex);
    else
        ibid_buffer_add(&manifest, IBID_SPAN("T *branch * trunk\nT *sym-trunk *\n"));
    ibid_buffer_add(&manifest, IBID_SPAN("U bob\n"));
    ibid_buffer_printf(&manifest, "Z %s\n", md5_of(ibid_buffer_span(&manifest)).hex);
    station_add(repo, ibid_buffer_span(&manifest));
    ibid_buffer_free(&manifest);
    station_end(repo);
}

char *station_list(const char *path, const char *sql)
{
    struct repo *repo = station_begin(path);
    struct ibid_buffer lines = {0};

    for (struct query rows = db_query(&repo->db, sql); query_next(&rows);)
        ibid_buffer_printf(&lines, "%.*s\n", IBID_SPAN_ARGS(query_bytes(&rows, 0)));
    ibid_buffer_add_byte(&lines, '\0');
    station_end(repo);
    return lines.data;
}

bool stations_agree(const char *one, const char *other, const char *sql)
{
    char *ones = station_list(one, sql), *others = station_list(other, sql);
    const bool agree = ones[0] && strcmp(ones, others) == 0;

    free(ones);
    free(others);
    return agree;
}

char *station_answer(const char *path, const char *format, ...)
{
    struct reply reply = {0};
    va_list arguments;
    char *cards;

    va_start(arguments, format);
    ibid_allocated(vasprintf(&cards, format, arguments) < 0 ? NULL : cards);
    va_end(arguments);
    server_answer(
        path,
        &(struct request){.body = ibid_span_of(cards), .proved_user = "bob", .budget = USUAL_REPLY_BUDGET},
        &reply);
    free(cards);
    ibid_buffer_add_byte(&reply.cards, '\0');
    return reply.cards.data;
}

static bool happens(const struct network *network, unsigned percent)
{
    return percent && random_below(network->random, 100) < percent;
}

/* False if the request or its reply is lost. */
static bool carry(struct ibid_span cards, const char *server, struct network *network, struct reply *reply)
{
    const struct request request = {.body = cards,
                                    .budget = network->budget ? network->budget : USUAL_REPLY_BUDGET};

    if (happens(network, network->loss_percent))
        return false;
    do {
        ibid_buffer_free(&reply->cards);
        *reply = (struct reply){0};
        server_answer(server, &request, reply);
    } while (happens(network, network->repeat_percent));
    network->bytes += cards.size + reply->cards.size;
    network->rounds++;
    return !happens(network, network->loss_percent);
}

bool station_sync(struct sync_options options, const char *server, struct network *network)
{
    struct tally tally = {0};
    struct ibid_buffer request = {0};
    struct reply reply = {0};
    struct ibid_error error;
    enum step step;

    options.user = "bob";
    options.password = "pw";
    options.budget = network->budget ? network->budget : USUAL_REQUEST_BUDGET;
    struct client *client = client_new(&options, &tally, NULL);
    while ((step = client_step(client, ibid_buffer_span(&reply.cards), &error)) == STEP_SEND &&
           !happens(network, network->abandon_percent))
        do
            client_request(client, &request);
        while (!carry(ibid_buffer_span(&request), server, network, &reply));
    if (step == STEP_FAILED)
        CU_assertImplementation(CU_FALSE, __LINE__, error.text, __FILE__, "", CU_FALSE);
    client_free(client);
    ibid_buffer_free(&request);
    ibid_buffer_free(&reply.cards);
    return step == STEP_DONE;
}
