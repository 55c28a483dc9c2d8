/* Codes the course that the new document takes through its sources: which tokens pass unchanged, and where
 * each of the others comes from. */
#ifndef CODEC_COMPACT_COURSE_H
#define CODEC_COMPACT_COURSE_H

#include "codec/compact/align.h"

struct course {
    struct cursor cursor;
    size_t run_left;      /* tokens left of a run that is known to hold a change */
    size_t since_jump;    /* tokens */
    uint32_t last_jump;   /* as a context */
    unsigned broken_runs; /* one bit for each run, latest lowest */
};

/* Where a token's two parts come from. */
struct plan {
    size_t source;
    size_t gap_source;
    bool new_gap; /* the gap is only an edit of its source's */
    bool changed; /* so is the value */
    bool upset;   /* the source is not the cursor's, or the gap is new */
};

struct course course_start(void);

/* Most tokens never change, and are passed over with one decision for many. Returns whether any were. */
bool course_code_run(struct course *course, struct pass *pass);

/* The next token's plan. `aligner` is the encoder's. */
struct plan course_code_plan(struct course *course, struct pass *pass, struct aligner *aligner);

/* Moves on, once the token has been coded. */
void course_advance(struct course *course, struct pass *pass, const struct plan *plan);

#endif
