#include "mesh_routes.h"

#include <jansson.h>
#include <stdlib.h>

static const char *keep(struct arena *arena, const json_t *text)
{
    return arena_keep(arena, ibid_copy(ibid_span_of(json_string_value(text))));
}

struct shown_routes routes_of(const struct site *site)
{
    struct arena *arena = &site->world->arena;
    char *text = ibid_node_status(site->node);
    json_t *status = json_loads(text, 0, NULL);
    const json_t *shown = json_object_get(status, "routes");
    struct shown_routes routes = {.count = json_array_size(shown)};

    EXPECT(site->world, json_is_array(shown));
    routes.items = arena_alloc(arena, routes.count * sizeof *routes.items);
    for (size_t i = 0; i < routes.count; i++) {
        const json_t *route = json_array_get(shown, i);
        const json_t *path = json_object_get(route, "path");
        routes.items[i] = (struct shown_route){keep(arena, json_object_get(route, "host")),
                                               keep(arena, json_array_get(path, 0)), json_array_size(path)};
    }
    json_decref(status);
    free(text);
    return routes;
}

const struct shown_route *route_to(struct shown_routes routes, const char *host)
{
    for (size_t i = 0; i < routes.count; i++)
        if (strcmp(routes.items[i].host, host) == 0)
            return &routes.items[i];
    return NULL;
}
