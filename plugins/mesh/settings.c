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

bool check_patterns(const char *key, struct ibid_texts patterns, struct ibid_error *error)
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
    const struct mesh_config *mesh = settings;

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

const struct ibid_options mesh_options = {
    .size = sizeof(struct mesh_config),
    .check = check_mesh,
    .rows =
        (const struct ibid_option[]){
            {IBID_OPTION(struct mesh_config, advertise, TEXTS),
             .help = "The hosts that this node answers for"},
            {IBID_OPTION(struct mesh_config, accept, TEXTS),
             .help = "Patterns of the hosts that a neighbour is believed about"},
            {SUBTREE(struct mesh_config, "accept_from", trust_entries),
             .help = "Patterns for particular neighbours, in place of those"},
            {IBID_OPTION(struct mesh_config, debounce, DURATION), .fallback = "500ms",
             .least = IBID_MILLISECOND, .most = DAY,
             .help = "How long changes gather before they are acted on"},
            {0},
        },
};
