/* Change waves. A wave says only that something has changed; what has, its owner finds out by asking.
 *
 * Waves end because an identity that has been seen is dropped, only direct neighbours are told, and those
 * that arrive together are acted on once and passed on as one. Neighbours are known by name, and no link is
 * made to a node's own, so it tells none of its own addresses and a neighbour with many links only once. */
#ifndef MESH_WAVES_H
#define MESH_WAVES_H

#include "link/control_endpoint.h"

enum { REMEMBERED_WAVES = 1024 };

struct waves;

struct wave_kind {
    const char *path; /* of its desk */
    /* Catches up, and then or later calls waves_pass_on. `heard` is false if the wave began here. */
    void (*reconcile)(struct waves *waves, bool heard);
    /* Whether this node has news that the neighbour has not fetched. Only such a neighbour is told. */
    bool (*is_behind)(struct waves *waves, const struct peer *peer);
};

struct wave {
    uint64_t id; /* 0 if there is no wave */
    bool heard;
    struct ibid_buffer senders; /* names, separated by commas */
};

/* Keep it inside its owner. Members are private. */
struct waves {
    const struct wave_kind *kind;
    struct network *network;
    struct desk desk;
    struct ibid_timer debounce;
    struct wave gathering;
    struct wave reconciling;
    uint64_t seen[REMEMBERED_WAVES];
    size_t seen_count;
};

void waves_init(struct waves *waves, const struct wave_kind *kind, struct network *network,
                struct ibid_list *desks);

/* The links must be closed, and the loop settled. */
void waves_destroy(struct waves *waves);

/* Something has changed here. */
void waves_start(struct waves *waves);

void waves_pass_on(struct waves *waves);

/* Whether the peer is up, and both it and this node take part in the mesh. */
bool peer_meshes(const struct peer *peer);

#endif
