#include "files_rig.h"

#include <err.h>
#include <stdlib.h>

static void require(bool holds, const char *complaint)
{
    if (!holds)
        errx(EXIT_FAILURE, "%s", complaint);
}

struct digest numbered_digest(uint64_t number)
{
    return digest_of(ibid_span(&number, sizeof number));
}

void serve_round(const struct set *server, struct ibid_span question, struct ibid_buffer *answer)
{
    struct ranges asked = {0};
    struct ranges answered = {0};

    require(ranges_read(question, &asked), "a question is malformed");
    reconcile_answer(server, &asked, &binary_form, &answered);
    ranges_write(&answered, answer);
    ranges_free(&asked);
    ranges_free(&answered);
}

/* Returns the answer, which lasts until the next. */
static struct ibid_span ask(struct session *session, const struct set *server, const struct ranges *ranges)
{
    struct ibid_buffer question = {0};
    const size_t start = session->answers.size;

    require(++session->rounds <= MAX_ROUNDS, "a session does not end");
    ranges_write(ranges, &question);
    serve_round(server, ibid_buffer_span(&question), &session->answers);
    const struct ibid_span answer = ibid_span_after(ibid_buffer_span(&session->answers), start);
    const size_t larger = question.size > answer.size ? question.size : answer.size;
    if (session->largest_message < larger)
        session->largest_message = larger;
    session->asked_size += question.size;
    ibid_buffer_free(&question);
    return answer;
}

void session_run(struct session *session, const struct set *caller, const struct set *server)
{
    struct ranges next = {0};

    reconcile_begin(caller, &(struct bound){0}, &binary_form, &next);
    for (bool going = true; going;) {
        struct ranges heard = {0};
        require(ranges_read(ask(session, server, &next), &heard), "an answer is malformed");
        ranges_free(&next);
        going = reconcile_continue(caller, &heard, &binary_form, &session->lacking, &next);
        ranges_free(&heard);
    }
    ranges_free(&next);
}

void session_free(struct session *session)
{
    ibid_buffer_free(&session->lacking);
    ibid_buffer_free(&session->answers);
}

static void open_space(struct shelf *shelf)
{
    char *path = ibid_format("%s/space", shelf->scratch.folder);
    struct ibid_error error;

    shelf->space = space_open(path, &shelf->owner.account, "readings", &error);
    free(path);
    require(shelf->space != NULL, error.text);
}

struct shelf shelf_new(void)
{
    struct shelf shelf = {.scratch = scratch_new()};
    struct ibid_error error;

    require(own_key_open(&shelf.owner, shelf.scratch.folder, &error), error.text);
    open_space(&shelf);
    return shelf;
}

void shelf_reopen(struct shelf *shelf)
{
    space_close(shelf->space);
    open_space(shelf);
}

void shelf_remove(struct shelf *shelf)
{
    space_close(shelf->space);
    own_key_close(&shelf->owner);
    scratch_remove(&shelf->scratch);
}

struct digest shelf_add(struct shelf *shelf, const struct record *record)
{
    struct record placed = *record;
    struct ibid_buffer bytes = {0};
    struct ibid_error error;

    placed.space = shelf->space->id;
    record_write(&placed, &shelf->owner, &bytes);
    require(space_add_record(shelf->space, ibid_buffer_span(&bytes), &error), error.text);
    const struct digest digest = digest_of(ibid_buffer_span(&bytes));
    ibid_buffer_free(&bytes);
    return digest;
}
