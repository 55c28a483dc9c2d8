/* The transport `line`: reliable streams between two sites, as slow and as breakable as a scenario likes. */
#ifndef SIM_LINE_H
#define SIM_LINE_H

#include "site.h"

#define DIAL_TIMEOUT SECONDS(10)

enum side { DIALLER, LISTENER, SIDES };

/* Which ends learn of a cut. One that does not hears only silence. */
enum { TELL_NEITHER = 0, TELL_DIALLER = 1 << DIALLER, TELL_LISTENER = 1 << LISTENER, TELL_BOTH = 3 };

struct line {
    /* A scenario may change these at any time. */
    uint64_t latency; /* one way */
    uint64_t rate;    /* bytes a second, each way */
    size_t window;    /* bytes that may wait to be sent */
    size_t largest_piece;
    bool dead; /* dials get no answer */
    void (*tap)(void *context, enum side writer, struct ibid_span bytes);
    void *tap_context;

    uint64_t written[SIDES];
    unsigned dials;
    unsigned cuts;

    /* Private. */
    struct world *world;
    struct ibid_list in_world;
    struct terminal {
        struct line *line;
        struct ibid_link *link; /* NULL while that site's node is down */
    } terminals[SIDES];
    struct ibid_timer dialling;
    struct circuit *circuit; /* the newest */
    struct {
        bool armed;
        enum side writer;
        size_t after;
        unsigned told;
    } cut;
};

extern const struct ibid_transport line_plugin;

/* Adds a link to each site's config. `options` are further keys of both, or "". The line belongs to the
 * world.
 */
struct line *line_new(struct site *dialler, struct site *listener, const char *options);

/* Breaks the newest stream, losing what is on its way. */
void line_cut(struct line *line, unsigned told);

/* The same, once `count` more of the bytes from `writer` have arrived. */
void line_cut_after(struct line *line, enum side writer, size_t count, unsigned told);

void line_cancel_cut(struct line *line);

#endif
