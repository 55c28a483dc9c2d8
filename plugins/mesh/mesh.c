#include "mesh.h"

#include "gazetteer.h"
#include "link/connection/failover.h"
#include "waves.h"

#include <ibid/hash.h>
#include <stdlib.h>

#define TABLE_PATH "/routes"

/* A slow neighbour holds a wave up only this long. If its table then turns out to have changed, that is news
 * of its own. */
#define LONGEST_ROUND (5 * IBID_SECOND)
#define RETRY_AFTER (30 * IBID_SECOND)

struct neighbour {
    struct mesh *mesh;
    struct peer *peer;
    struct ibid_table_link by_peer;
    struct ibid_list in_mesh;
    uint64_t session; /* the latest that has been noticed */

    struct ibid_buffer table;
    struct paths paths;
    bool is_read; /* since it came up */
    bool is_due;  /* to be read */
    bool is_reading;
    struct ibid_timer retry;

    uint64_t served_in; /* the session in which it last read this node's table */
    uint64_t served;    /* the hash of that */
};

struct mesh {
    struct network *network;
    struct router *router;
    struct peer_watcher watcher;
    struct directory directory;
    struct desk desk;
    struct waves waves;

    struct ibid_table by_peer;
    struct ibid_list neighbours;
    size_t readings;
    struct ibid_timer round; /* runs while a wave waits for readings */

    struct paths routes;
    struct gazetteer once_routed;
};

static uint64_t hash_peer(const struct peer *peer)
{
    return ibid_hash_span(0, ibid_span_of(peer->name));
}

static struct neighbour *find_neighbour(const struct mesh *mesh, const struct peer *peer)
{
    IBID_TABLE_EACH (neighbour, &mesh->by_peer, hash_peer(peer), struct neighbour, by_peer)
        if (neighbour->peer == peer)
            return neighbour;
    return NULL;
}

static void choose_routes(struct mesh *mesh)
{
    struct ibid_buffer offered = {0};

    IBID_LIST_EACH (neighbour, &mesh->neighbours, struct neighbour, in_mesh)
        ibid_buffer_add(&offered,
                        ibid_span(neighbour->paths.items, neighbour->paths.count * sizeof(struct path)));
    paths_free(&mesh->routes);
    paths_choose(&mesh->routes, offered);
    gazetteer_note(&mesh->once_routed, &mesh->routes);
    errands_wake(&mesh->router->errands);
}

static void take_table(struct neighbour *neighbour, struct ibid_span table)
{
    struct mesh *mesh = neighbour->mesh;

    if (ibid_span_equal(table, ibid_buffer_span(&neighbour->table)))
        return;
    paths_free(&neighbour->paths);
    ibid_buffer_free(&neighbour->table);
    ibid_buffer_add(&neighbour->table, table);
    paths_read(&neighbour->paths, neighbour->peer, ibid_buffer_span(&neighbour->table));
    choose_routes(mesh);
    if (!ibid_timer_running(&mesh->round))
        waves_start(&mesh->waves);
}

static void end_round(void *context)
{
    struct mesh *mesh = context;

    ibid_timer_stop(&mesh->round);
    waves_pass_on(&mesh->waves);
}

static void read_table(void *context);

static void on_table(void *context, struct peer *peer, unsigned status, struct ibid_span table)
{
    struct neighbour *neighbour = context;
    struct mesh *mesh = neighbour->mesh;

    neighbour->is_reading = false;
    mesh->readings--;
    if (status == 200 && peer_meshes(peer)) {
        neighbour->is_read = true;
        take_table(neighbour, table);
    } else {
        ibid_timer_start(&neighbour->retry, RETRY_AFTER);
    }
    if (neighbour->is_due)
        read_table(neighbour);
    if (!mesh->readings && ibid_timer_running(&mesh->round))
        end_round(mesh);
}

/* A reading that is under way may have been answered before the change, so another follows it. */
static void read_table(void *context)
{
    struct neighbour *neighbour = context;

    ibid_timer_stop(&neighbour->retry);
    neighbour->is_due = neighbour->is_reading;
    if (neighbour->is_reading || !peer_meshes(neighbour->peer))
        return;
    neighbour->is_reading = true;
    neighbour->mesh->readings++;
    desk_ask(neighbour->peer, "GET", TABLE_PATH, on_table, neighbour);
}

static void reconcile(struct waves *waves, bool heard)
{
    struct mesh *mesh = IBID_OWNER(waves, struct mesh, waves);

    if (heard)
        IBID_LIST_EACH (neighbour, &mesh->neighbours, struct neighbour, in_mesh)
            read_table(neighbour);
    ibid_timer_start(&mesh->round, heard && mesh->readings ? LONGEST_ROUND : 0);
}

static struct neighbour *get_neighbour(struct mesh *mesh, struct peer *peer)
{
    struct neighbour *neighbour = find_neighbour(mesh, peer);

    if (neighbour)
        return neighbour;
    neighbour = ibid_alloc(sizeof *neighbour);
    *neighbour = (struct neighbour){.mesh = mesh, .peer = peer};
    ibid_timer_init(&neighbour->retry, mesh->network->loop, read_table, neighbour);
    ibid_table_add(&mesh->by_peer, &neighbour->by_peer, hash_peer(peer));
    ibid_list_append(&mesh->neighbours, &neighbour->in_mesh);
    return neighbour;
}

/* Routes outlast a move from one link to another. */
static void on_peer_changed(struct peer_watcher *watcher, struct peer *peer)
{
    struct mesh *mesh = IBID_OWNER(watcher, struct mesh, watcher);
    struct neighbour *neighbour = peer_meshes(peer) ? get_neighbour(mesh, peer) : find_neighbour(mesh, peer);

    if (peer_meshes(peer) && neighbour->session != peer->sessions) {
        neighbour->session = peer->sessions;
        read_table(neighbour);
    } else if (neighbour && !peer_meshes(peer) && !peer_is_moving(peer)) {
        neighbour->is_read = false;
        neighbour->session = 0;
        take_table(neighbour, IBID_SPAN(""));
    }
}

static unsigned serve_table(struct desk *desk, struct peer *peer, struct ibid_span query,
                            struct ibid_buffer *body)
{
    struct mesh *mesh = IBID_OWNER(desk, struct mesh, desk);

    (void)query;
    if (!peer_meshes(peer))
        return 400;
    struct neighbour *neighbour = get_neighbour(mesh, peer);
    paths_write(&mesh->routes, peer, body);
    neighbour->served_in = peer->sessions;
    neighbour->served = ibid_hash_span(0, ibid_buffer_span(body));
    return 200;
}

/* One that has not read the table in this session is about to. */
static bool is_behind(struct waves *waves, const struct peer *peer)
{
    const struct mesh *mesh = IBID_OWNER(waves, struct mesh, waves);
    const struct neighbour *neighbour = find_neighbour(mesh, peer);
    struct ibid_buffer table = {0};

    if (!neighbour || neighbour->served_in != peer->sessions)
        return false;
    paths_write(&mesh->routes, peer, &table);
    const bool differs = ibid_hash_span(0, ibid_buffer_span(&table)) != neighbour->served;
    ibid_buffer_free(&table);
    return differs;
}

static struct peer *next_hop(struct directory *directory, struct ibid_span host)
{
    const struct path *path = paths_find(&IBID_OWNER(directory, struct mesh, directory)->routes, host);

    return path ? path->neighbour : NULL;
}

/* A node that is cut off cannot tell. */
static bool is_unheard_of(struct directory *directory, struct ibid_span host)
{
    const struct mesh *mesh = IBID_OWNER(directory, struct mesh, directory);

    IBID_LIST_EACH (neighbour, &mesh->neighbours, struct neighbour, in_mesh)
        if (neighbour->is_read)
            return !gazetteer_has(&mesh->once_routed, host);
    return false;
}

struct mesh *mesh_new(struct router *router, struct network *network)
{
    static const struct wave_kind kind = {
        .path = "/waves/routes", .reconcile = reconcile, .is_behind = is_behind};
    struct mesh *mesh = ibid_alloc(sizeof *mesh);

    mesh->network = network;
    mesh->router = router;
    mesh->watcher.changed = on_peer_changed;
    mesh->directory = (struct directory){next_hop, is_unheard_of};
    mesh->desk = (struct desk){.path = TABLE_PATH, .answer = serve_table};
    ibid_list_init(&mesh->neighbours);
    ibid_timer_init(&mesh->round, network->loop, end_round, mesh);
    waves_init(&mesh->waves, &kind, network, &router->desks);
    ibid_list_append(&network->watchers, &mesh->watcher.in_network);
    ibid_list_append(&router->desks, &mesh->desk.in_router);
    router->errands.directory = &mesh->directory;
    return mesh;
}

void mesh_reconsider(struct mesh *mesh)
{
    IBID_LIST_EACH (neighbour, &mesh->neighbours, struct neighbour, in_mesh) {
        paths_free(&neighbour->paths);
        paths_read(&neighbour->paths, neighbour->peer, ibid_buffer_span(&neighbour->table));
    }
    choose_routes(mesh);
    waves_start(&mesh->waves);
}

void mesh_free(struct mesh *mesh)
{
    if (!mesh)
        return;
    IBID_LIST_EACH (neighbour, &mesh->neighbours, struct neighbour, in_mesh) {
        ibid_timer_stop(&neighbour->retry);
        paths_free(&neighbour->paths);
        ibid_buffer_free(&neighbour->table);
        free(neighbour);
    }
    ibid_list_remove(&mesh->watcher.in_network);
    ibid_list_remove(&mesh->desk.in_router);
    ibid_timer_stop(&mesh->round);
    waves_destroy(&mesh->waves);
    paths_free(&mesh->routes);
    gazetteer_free(&mesh->once_routed);
    ibid_table_free(&mesh->by_peer);
    free(mesh);
}

const struct paths *mesh_routes(const struct mesh *mesh)
{
    return &mesh->routes;
}
