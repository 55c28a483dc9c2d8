#include "service/commands.h"

#include "service/remote.h"
#include "service/report.h"
#include "service/table_command.h"
#include "service/table_job.h"

#include <stdlib.h>

enum { EXIT_MISUSE = 2 };

const char commands_usage[] =
    "clone URL REPO [--uv] [--private] [--ca-file FILE]\n"
    "sync|pull|push REPO URL [--uv] [--private] [--ca-file FILE]\n"
    "clone|sync|pull|push ... -c FILE    (for the URL ibid://PEER[/NAME])\n" TABLE_USAGE;

static const struct verb {
    const char *name;
    bool clones, pulls, pushes;
} verbs[] = {
    {"clone", .clones = true},
    {"sync", .pulls = true, .pushes = true},
    {"pull", .pulls = true},
    {"push", .pushes = true},
};

struct job {
    struct ibid_command *command;
    struct ibid_list link; /* among an instance's */
    struct sync_options options;
    char *repository;
    char *ca_file;
    struct remote remote;
    struct dial_context dialer;
    struct carrier *carrier;
    struct run *run;
    uint64_t began;
};

static void job_free(struct job *job)
{
    ibid_list_remove(&job->link);
    url_free(&job->remote.url);
    free(job->repository);
    free(job->ca_file);
    free(job);
}

static void fail(struct ibid_command *command, int status, const char *why)
{
    ibid_command_say(command, IBID_CHANNEL_PROBLEM, ibid_span_of(why));
    ibid_command_finish(command, status);
}

/* A node has a directory of its own. The caller frees the result. */
static char *path_as_typed(const struct job *job, const char *path)
{
    return path[0] == '/' || !job->dialer.node ? ibid_format("%s", path)
                                               : ibid_format("%s/%s", job->command->directory, path);
}

static bool read_verb(struct job *job, const char *word, struct ibid_error *error)
{
    for (const struct verb *verb = verbs; word && verb < verbs + IBID_COUNT_OF(verbs); verb++) {
        job->options =
            (struct sync_options){.clones = verb->clones, .pulls = verb->pulls, .pushes = verb->pushes};
        if (strcmp(word, verb->name) == 0)
            return true;
    }
    return ibid_fail(error, "say clone, sync, pull, push or table");
}

/* Moves `word` on if the flag takes a value. */
static bool read_flag(struct job *job, const char *const **word, struct ibid_error *error)
{
    const struct ibid_span flag = ibid_span_of(**word);

    if (ibid_span_is(flag, "--uv") || ibid_span_is(flag, "--unversioned") || ibid_span_is(flag, "-u")) {
        job->options.with_unversioned = true;
    } else if (ibid_span_is(flag, "--private")) {
        job->options.with_private = true;
    } else if (ibid_span_is(flag, "--ca-file")) {
        if (job->ca_file || !*++*word)
            return ibid_fail(error, "--ca-file takes one file");
        job->dialer.ca_file = job->ca_file = path_as_typed(job, **word);
    } else {
        return ibid_fail(error, "there is no flag %.*s", (int)strcspn(flag.data, "=:"), flag.data);
    }
    return true;
}

/* No operand is repeated in an error, since any might be a URL with a password. */
static bool read_words(struct job *job, const char **url, struct ibid_error *error)
{
    const char *const *word = job->command->words;
    const char *operands[2];
    size_t count = 0;

    if (!read_verb(job, *word, error))
        return false;
    while (*++word) {
        if (**word != '-') {
            if (count < IBID_COUNT_OF(operands))
                operands[count] = *word;
            count++;
        } else if (!read_flag(job, &word, error)) {
            return false;
        }
    }
    const size_t repository_at = job->options.clones ? 1 : 0;
    if (count != IBID_COUNT_OF(operands) || !*operands[repository_at] ||
        strstr(operands[repository_at], "://"))
        return ibid_fail(error, "%s takes %s", job->command->words[0],
                         job->options.clones ? "a URL and then a file" : "a file and then a URL");
    job->options.repository = job->repository = path_as_typed(job, operands[repository_at]);
    *url = operands[1 - repository_at];
    return true;
}

static bool check_remote(struct job *job, struct ibid_error *error)
{
    const struct url *url = &job->remote.url;

    if (job->remote.scheme->needs_node && !job->dialer.node)
        return ibid_fail(error, "%s:// goes by way of a running node; name its config with -c", url->scheme);
    if (!job->dialer.node)
        return remote_find_password(&job->remote, error);
    if (!job->remote.scheme->needs_node)
        return ibid_fail(error, "%s:// needs no node; leave out -c", url->scheme);
    return !url->user || url->password ||
           ibid_fail(error,
                     "with -c, a user's password must be in the URL: the node cannot see " PASSWORD_VARIABLE);
}

static void on_note(void *context, struct ibid_span line)
{
    ibid_command_say(((struct job *)context)->command, IBID_CHANNEL_NOTE, line);
}

static void on_progress(void *context, struct ibid_span line)
{
    ibid_command_say(((struct job *)context)->command, IBID_CHANNEL_PROGRESS, line);
}

static void on_done(void *context, const struct tally *tally, const char *failure)
{
    struct job *job = context;

    if (failure) {
        fail(job->command, EXIT_FAILURE, failure);
    } else {
        char *summary = report_summary(tally, job->carrier, ibid_loop_now(job->dialer.loop) - job->began);
        ibid_command_say(job->command, IBID_CHANNEL_OUTPUT, ibid_span_of(summary));
        ibid_command_say(job->command, IBID_CHANNEL_OUTPUT, IBID_SPAN("\n"));
        ibid_command_finish(job->command, EXIT_SUCCESS);
        free(summary);
    }
    job->carrier->close(job->carrier);
    job_free(job);
}

static void on_abandoned(void *context)
{
    run_cancel(((struct job *)context)->run);
}

/* `instance` is NULL if there is no node. */
static void begin_sync(struct ibid_loop *loop, struct instance *instance, struct ibid_command *command)
{
    static const struct run_events events = {.note = on_note, .progress = on_progress, .done = on_done};
    struct job *job = ibid_alloc(sizeof *job);
    const char *url = NULL;
    struct ibid_error error;

    *job = (struct job){.command = command,
                        .dialer = {.loop = loop, .node = instance ? instance->node : NULL},
                        .began = ibid_loop_now(loop)};
    if (!read_words(job, &url, &error) || !remote_read(url, &job->remote, &error) ||
        !check_remote(job, &error)) {
        fail(command, EXIT_MISUSE, error.text);
        job_free(job);
        return;
    }
    if (instance)
        ibid_list_append(&instance->jobs, &job->link);
    command->abandoned = on_abandoned;
    command->context = job;
    job->carrier = remote_dial(&job->remote, &job->dialer, &job->options);
    /* With no password this is no login, but it names a clone's setup user as `fossil commit` will expect. */
    if (!job->options.user && ibid_span_of(getenv("USER")).size)
        job->options.user = getenv("USER");
    job->run = run_begin(loop, &job->options, job->carrier, &events, job);
}

static void begin(struct ibid_loop *loop, struct instance *instance, struct ibid_command *command)
{
    if (ibid_span_is(ibid_span_of(command->words[0]), "table"))
        table_job_begin(loop, command);
    else
        begin_sync(loop, instance, command);
}

void command_alone(struct ibid_loop *loop, struct ibid_command *command)
{
    begin(loop, NULL, command);
}

void command_in_node(void *instance, struct ibid_command *command)
{
    begin(ibid_node_loop(((struct instance *)instance)->node), instance, command);
}

void commands_report(const struct instance *instance, struct ibid_report *report)
{
    IBID_LIST_EACH (job, &instance->jobs, struct job, link) {
        char *name = ibid_format("%s %s", job->command->words[0], strrchr(job->repository, '/') + 1);
        run_report(job->run, name, report);
        free(name);
    }
}

void commands_cancel(struct instance *instance)
{
    IBID_LIST_EACH (job, &instance->jobs, struct job, link) {
        ibid_list_remove(&job->link);
        run_cancel(job->run);
    }
}
