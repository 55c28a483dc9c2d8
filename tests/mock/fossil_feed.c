/* Feeds artifacts to a repository, which it makes if need be. Each line of its input is a batch: paths of
 * files, with ! before one that is private. A second argument is a new repository's ticket-table setting. */
#include "crosslink/crosslink.h"
#include "repo/intake.h"
#include "repo/waiting.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The file is named by its hash. */
static void feed(struct repo *repo, const char *path, bool is_private)
{
    FILE *file = fopen(path, "rb");
    struct ibid_buffer content = {0};
    struct ibid_error error;

    if (!file) {
        db_fail(&repo->db, "cannot read %s", path);
        return;
    }
    for (size_t got; (got = fread(ibid_buffer_reserve(&content, BUFSIZ), 1, BUFSIZ, file));)
        content.size += got;
    fclose(file);
    const struct delivery delivery = {.hash = ibid_span_of(strrchr(path, '/') + 1),
                                      .bytes = ibid_buffer_span(&content),
                                      .is_private = is_private};
    if (intake_take(repo, &delivery, &error) == INTAKE_REFUSED)
        db_fail(&repo->db, "%s", error.text);
    ibid_buffer_free(&content);
}

static bool feed_batches(struct repo *repo, struct ibid_error *error)
{
    char *line = NULL;
    bool is_fed = true;

    for (size_t capacity = 0; is_fed && getline(&line, &capacity, stdin) > 0;) {
        repo_begin(repo);
        waiting_prepare(repo);
        for (const char *word = strtok(line, " \n"); word; word = strtok(NULL, " \n"))
            feed(repo, word + (*word == '!'), *word == '!');
        crosslink(repo, NULL);
        is_fed = repo_end(repo, error);
    }
    free(line);
    return is_fed;
}

static bool prepare(struct repo *repo, const char *ticket_table, struct ibid_error *error)
{
    const struct hash code = random_hash();

    repo_begin(repo);
    repo_set_project_code(repo, ibid_span_of(code.hex));
    if (ticket_table)
        repo_set(repo, "ticket-table", ticket_table);
    crosslink_prepare_clone(repo);
    return repo_end(repo, error);
}

int main(int count, char **arguments)
{
    struct ibid_error error;

    if (count < 2)
        return 2;
    const bool is_new = access(arguments[1], F_OK) != 0;
    struct repo *repo = is_new ? repo_draft(arguments[1], "ada", &error) : repo_open(arguments[1], &error);
    const bool is_done = repo && (!is_new || prepare(repo, arguments[2], &error)) &&
                         feed_batches(repo, &error) && (!is_new || repo_publish(repo, &error));
    repo_close(repo);
    if (!is_done)
        fprintf(stderr, "%s\n", error.text);
    return !is_done;
}
