/* Tells how far a long transfer has got, how fast it goes and how long it has left. */
#ifndef FILES_JOB_PROGRESS_H
#define FILES_JOB_PROGRESS_H

#include "job.h"

struct progress {
    struct job *job;
    const char *activity;
    uint64_t began_at;
    uint64_t told_at;
};

struct progress progress_begin(struct job *job, const char *activity);

/* Says nothing more often than once a second, so a quick transfer says nothing. `left` is 0 if unknown. */
void progress_note(struct progress *progress, uint64_t done, uint64_t left);

/* For the loop: what a running job is doing, for status. */
struct ibid_activity progress_activity(const struct job *job, const char *name);

struct size_text {
    char text[16];
};

struct size_text size_text(uint64_t bytes);

#endif
