#include "settings.h"

#include <ctype.h>
#include <ibid/loop.h>

struct top_level {
    struct mesh_settings mesh;
};

const struct mesh_settings *settings_of(const struct ibid_config *config)
{
    static const struct mesh_settings none;

    return config->has_keys ? &((const struct top_level *)config->settings)->mesh : &none;
}

static bool is_host_character(char c)
{
    return isalnum((unsigned char)c) || c == '-' || c == '_' || c == '.';
}

bool host_is_routable(struct ibid_span host)
{
    for (size_t i = 0; i < host.size; i++)
        if (!is_host_character(host.data[i]))
            return false;
    return host.size > 0 && host.size <= MAX_HOST && host.data[host.size - 1] != '.';
}

static bool has_sound_braces(const char *pattern)
{
    const char *first = strpbrk(pattern, "{}");

    return !first || (ibid_span_starts_with(ibid_span_of(first), IBID_ANY_PEER) &&
                      !strpbrk(first + strlen(IBID_ANY_PEER), "{}"));
}

static bool check_patterns(const char *key, struct ibid_texts patterns, struct ibid_error *error)
{
    for (size_t i = 0; i < patterns.count; i++) {
        const char *pattern = patterns.items[i];
        const char *rest = pattern;
        while (is_host_character(*rest) || (*rest && strchr("*{}", *rest)))
            rest++;
        if (*rest || !has_sound_braces(pattern))
            return ibid_fail(
                error,
                "\"%s\" cannot have \"%s\": a pattern is a bare host name, with any * and one " IBID_ANY_PEER,
                key, pattern);
    }
    return true;
}

static bool check_mesh(const void *settings, struct ibid_error *error)
{
    const struct mesh_settings *mesh = settings;

    if (mesh->advertise.count > MAX_ROUTES)
        return ibid_fail(error, "\"advertise\" can have at most %d hosts", MAX_ROUTES);
    for (size_t i = 0; i < mesh->advertise.count; i++)
        if (!host_is_routable(ibid_span_of(mesh->advertise.items[i])))
            return ibid_fail(error,
                             "\"advertise\" cannot have \"%s\": a host is a bare name, with no port, "
                             "wildcard or final dot",
                             mesh->advertise.items[i]);
    return check_patterns("accept", mesh->accept, error);
}

bool settings_check_neighbours(const void *unused, const struct ibid_config *config, struct ibid_error *error)
{
    const struct ibid_pairs neighbours = settings_of(config)->accept_from;

    (void)unused;
    for (size_t i = 0; i < neighbours.count; i++) {
        const struct ibid_pair *neighbour = &neighbours.items[i];
        if (!ibid_config_check_peer(config, config->settings, "accept_from", neighbour->name, error))
            return false;
        if (!check_patterns(neighbour->name, neighbour->values, error))
            return ibid_config_blame(config, config->settings, error);
    }
    return true;
}

static const struct ibid_option mesh_rows[] = {
    {IBID_OPTION(struct mesh_settings, advertise, TEXTS), .help = "The hosts that this node answers for"},
    {IBID_OPTION(struct mesh_settings, accept, TEXTS),
     .help = "Patterns of the hosts that a neighbour is believed about"},
    {IBID_OPTION(struct mesh_settings, accept_from, PAIRS),
     .help = "Patterns for particular neighbours, in place of those"},
    {IBID_OPTION(struct mesh_settings, debounce, DURATION), .fallback = "500ms", .least = IBID_MILLISECOND,
     .most = 86400 * IBID_SECOND, .help = "How long changes gather before they are acted on"},
    {0},
};

static const struct ibid_options mesh_options = {mesh_rows, sizeof(struct mesh_settings), check_mesh};

static const struct ibid_option top_level_rows[] = {
    {IBID_OPTION(struct top_level, mesh, GROUP), .group = &mesh_options,
     .help = "Hosts offered to, and believed from, neighbours"},
    {0},
};

const struct ibid_keys mesh_keys = {.top_level = {top_level_rows, sizeof(struct top_level)}};
