#include "progress.h"

#include <inttypes.h>
#include <stdio.h>

struct progress progress_begin(struct job *job, const char *activity)
{
    const uint64_t now = job_clock();

    job->progress.activity = activity;
    job->progress.done = job->progress.total = 0;
    return (struct progress){job, activity, now, now};
}

struct ibid_activity progress_activity(const struct job *job, const char *name)
{
    const char *activity = job->progress.activity;
    const uint64_t done = job->progress.done;
    const uint64_t total = job->progress.total;

    return (struct ibid_activity){name, IBID_ACTIVITY_RUNNING, activity ? activity : "comparing", done,
                                  total < done ? 0 : total};
}

struct size_text size_text(uint64_t bytes)
{
    static const char *const units[] = {"B", "KB", "MB", "GB", "TB"};
    double size = (double)bytes;
    size_t unit = 0;
    struct size_text spelled;

    for (; size >= 1000 && unit + 1 < IBID_COUNT_OF(units); unit++)
        size /= 1000;
    snprintf(spelled.text, sizeof spelled.text, "%.*f %s", unit > 0, size, units[unit]);
    return spelled;
}

void progress_note(struct progress *progress, uint64_t done, uint64_t left)
{
    const uint64_t now = job_clock();

    progress->job->progress.done = done;
    progress->job->progress.total = left ? done + left : 0;
    if (now - progress->told_at < IBID_SECOND)
        return;
    progress->told_at = now;
    const uint64_t rate = done * 1000 / ((now - progress->began_at) / IBID_MILLISECOND);
    if (!left || !rate) {
        job_say(progress->job, IBID_CHANNEL_PROGRESS, "%s: %s, %s/s", progress->activity,
                size_text(done).text, size_text(rate).text);
        return;
    }
    const uint64_t seconds = left / rate;
    job_say(progress->job, IBID_CHANNEL_PROGRESS, "%s: %s of %s, %s/s, %" PRIu64 ":%02u:%02u left",
            progress->activity, size_text(done).text, size_text(done + left).text, size_text(rate).text,
            seconds / 3600, (unsigned)(seconds / 60 % 60), (unsigned)(seconds % 60));
}
