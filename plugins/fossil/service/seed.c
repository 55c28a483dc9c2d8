#include "service/seed.h"

#include "repo/repo.h"
#include "service/remote.h"
#include "service/report.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define FIRST_PAUSE (500 * IBID_MILLISECOND)
#define LONGEST_PAUSE (300 * IBID_SECOND)

enum finding { FILE_MISSING, FILE_SOUND, FILE_UNFIT, FILE_FOREIGN };

struct seed {
    struct instance *instance; /* NULL once cancelled */
    void (*ready)(struct instance *instance, struct hash project_code);
    struct remote remote;
    struct dial_context dialer;
    struct carrier *carrier;
    struct run *run;
    uint64_t began;
    struct ibid_timer timer;
    uint64_t pause;
    struct ibid_error failure; /* of the last try */

    /* Copies, since the work may outlast the instance. */
    char *repository;
    struct hash pinned;
    bool can_clone;

    /* What the worker found. */
    enum finding finding;
    struct hash project_code;
    struct ibid_error error;
};

/* Empty if none is pinned. */
static struct hash pinned_code(const struct instance_settings *settings)
{
    struct hash code = {0};

    for (size_t i = 0; settings->project_code && settings->project_code[i]; i++)
        code.hex[i] = (char)tolower((unsigned char)settings->project_code[i]);
    return code;
}

static bool is_missing(const char *path)
{
    return access(path, F_OK) != 0 && errno == ENOENT;
}

static bool create_empty(const char *path, struct hash code, struct ibid_error *error)
{
    if (!code.hex[0])
        return ibid_fail(error,
                         "%s does not exist; make it with `fossil init`, or give \"seed_from\" or "
                         "\"project_code\"",
                         path);
    struct repo *repo = repo_draft(path, "admin", error);
    if (!repo)
        return false;
    repo_begin(repo);
    repo_set_project_code(repo, ibid_span_of(code.hex));
    const bool created = repo_end(repo, error) && repo_publish(repo, error);
    repo_close(repo);
    return created;
}

static bool read_code(const char *path, struct hash *code, struct ibid_error *error)
{
    struct repo *repo = repo_open(path, error);

    if (!repo)
        return false;
    *code = repo->project_code;
    repo_close(repo);
    return true;
}

/* Blocks. */
static enum finding inspect(struct seed *seed)
{
    const char *path = seed->repository;

    if (is_missing(path) && seed->can_clone)
        return FILE_MISSING;
    if ((is_missing(path) && !create_empty(path, seed->pinned, &seed->error)) ||
        !read_code(path, &seed->project_code, &seed->error))
        return FILE_UNFIT;
    if (!seed->pinned.hex[0] || strcmp(seed->pinned.hex, seed->project_code.hex) == 0)
        return FILE_SOUND;
    ibid_fail(&seed->error, "project code drift: %s has %s, but \"project_code\" is %s", path,
              seed->project_code.hex, seed->pinned.hex);
    return FILE_FOREIGN;
}

static void seed_free(struct seed *seed)
{
    url_free(&seed->remote.url);
    free(seed->repository);
    free(seed);
}

static void try_later(struct seed *seed, const char *verb, const char *why)
{
    const uint64_t pause = ibid_back_off(&seed->pause, FIRST_PAUSE, LONGEST_PAUSE);

    ibid_log(IBID_WARNING, "fossil: cannot %s %s: %s; trying again in %g s", verb, seed->repository, why,
             (double)pause / IBID_SECOND);
    ibid_fail(&seed->failure, "cannot %s it: %s", verb, why);
    ibid_timer_start(&seed->timer, pause);
}

static void on_cloned(void *context, const struct tally *tally, const char *failure)
{
    struct seed *seed = context;
    char *summary = report_summary(tally, seed->carrier, ibid_loop_now(seed->dialer.loop) - seed->began);

    seed->run = NULL;
    seed->carrier->close(seed->carrier);
    if (!seed->instance) {
        seed_free(seed);
    } else if (failure) {
        try_later(seed, "seed", failure);
    } else {
        ibid_log(IBID_INFO, "fossil: seeded %s from %s: %s", seed->repository, seed->remote.url.shown,
                 summary);
        seed->failure.text[0] = '\0';
        ibid_timer_start(&seed->timer, 0);
    }
    free(summary);
}

static void begin_clone(struct seed *seed)
{
    static const struct run_events events = {.done = on_cloned};
    struct sync_options options = {.repository = seed->repository,
                                   .clones = true,
                                   .with_unversioned = true,
                                   .project_code = seed->pinned.hex[0] ? seed->pinned.hex : NULL};

    url_free(&seed->remote.url);
    if (!remote_read(seed->instance->settings->seed_from, &seed->remote, &seed->error) ||
        !remote_find_password(&seed->remote, &seed->error)) {
        try_later(seed, "seed", seed->error.text);
        return;
    }
    seed->began = ibid_loop_now(seed->dialer.loop);
    seed->carrier = remote_dial(&seed->remote, &seed->dialer, &options);
    seed->run = run_begin(seed->dialer.loop, &options, seed->carrier, &events, seed);
}

static void look(void *context)
{
    struct seed *seed = context;

    seed->finding = inspect(seed);
}

static void after_look(void *context)
{
    struct seed *seed = context;

    if (!seed->instance) {
        seed_free(seed);
    } else if (seed->finding == FILE_MISSING) {
        begin_clone(seed);
    } else if (seed->finding != FILE_SOUND) {
        try_later(seed, "serve", seed->error.text);
    } else {
        seed->ready(seed->instance, seed->project_code);
        seed_free(seed);
    }
}

/* Each try begins with a look, so a file that is put there by hand will do too. */
static void try_now(void *context)
{
    const struct seed *seed = context;

    ibid_loop_work(seed->dialer.loop, look, after_look, context);
}

bool seed_begin(struct instance *instance, void (*ready)(struct instance *instance, struct hash project_code),
                struct hash *project_code, struct ibid_error *error)
{
    const struct instance_settings *settings = instance->settings;
    struct seed *seed = ibid_alloc(sizeof *seed);

    *seed = (struct seed){.instance = instance,
                          .ready = ready,
                          .dialer = {ibid_node_loop(instance->node), instance->node, settings->ca_file},
                          .repository = ibid_copy(ibid_span_of(settings->repository)),
                          .pinned = pinned_code(settings),
                          .can_clone = settings->seed_from != NULL};
    const enum finding finding = inspect(seed);
    if (finding == FILE_MISSING || finding == FILE_UNFIT) {
        instance->seed = seed;
        ibid_timer_init(&seed->timer, seed->dialer.loop, try_now, seed);
        ibid_timer_start(&seed->timer, 0);
        return true;
    }
    *project_code = seed->project_code;
    *error = seed->error;
    seed_free(seed);
    return finding == FILE_SOUND;
}

void seed_report(const struct seed *seed, struct ibid_report *report)
{
    const char *name = seed->instance->name;

    if (seed->run)
        run_report(seed->run, name, report);
    else if (seed->failure.text[0])
        ibid_report_add(report,
                        &(struct ibid_activity){name, IBID_ACTIVITY_FAILED, .detail = seed->failure.text});
    else
        ibid_report_add(report, &(struct ibid_activity){name, IBID_ACTIVITY_RUNNING, .detail = "opening"});
}

void seed_cancel(struct seed *seed)
{
    seed->instance = NULL;
    if (seed->run) {
        run_cancel(seed->run);
    } else if (ibid_timer_running(&seed->timer)) {
        ibid_timer_stop(&seed->timer);
        seed_free(seed);
    }
}
