/* headers: sets and removes headers of requests and of replies. */
#include <ibid/file.h>
#include <ibid/filter.h>

#include <stdlib.h>

enum { MAX_VALUE_FILE = 16 << 10 };

struct changes {
    struct ibid_pairs set;
    struct ibid_pairs set_from_file;
    struct ibid_texts remove;
};

struct settings {
    struct ibid_pairs set;
    struct ibid_pairs set_from_file;
    struct ibid_texts remove;
    struct changes reply;
};

/* What is done to one kind of head. */
struct edit {
    struct ibid_buffer added; /* whole lines, which take the place of any with the same names */
    struct ibid_texts removed;
};

struct edits {
    struct edit request, reply;
};

static struct changes request_changes(const struct settings *settings)
{
    return (struct changes){settings->set, settings->set_from_file, settings->remove};
}

/* These describe one connection or the framing on it, which ibid writes itself. */
static bool check_name(const char *key, const char *name, struct ibid_error *error)
{
    static const char *const reserved[] = {"Connection", "Content-Length", "Expect",
                                           "Ibid-Hop",   "Keep-Alive",     "TE",
                                           "Trailer",    "Upgrade",        "Transfer-Encoding"};

    if (!ibid_is_token(ibid_span_of(name)))
        return ibid_fail(error, "\"%s\": \"%s\" is not a header's name", key, name);
    for (size_t i = 0; i < IBID_COUNT_OF(reserved); i++)
        if (ibid_span_is_nocase(ibid_span_of(name), reserved[i]))
            return ibid_fail(error, "\"%s\": %s is written by ibid itself, and cannot be changed", key, name);
    return true;
}

static bool is_one_line(struct ibid_span value)
{
    for (size_t i = 0; i < value.size; i++)
        if (((unsigned char)value.data[i] < ' ' && value.data[i] != '\t') || value.data[i] == 0x7f)
            return false;
    return true;
}

static bool check_changes(const void *given, struct ibid_error *error)
{
    const struct changes *changes = given;

    for (const struct ibid_pair *pair = changes->set.items;
         pair && pair < changes->set.items + changes->set.count; pair++) {
        if (!check_name("set", pair->name, error))
            return false;
        for (size_t i = 0; i < pair->values.count; i++)
            if (!is_one_line(ibid_span_of(pair->values.items[i])))
                return ibid_fail(error, "\"set\": the value of %s must be one line", pair->name);
    }
    for (size_t i = 0; i < changes->set_from_file.count; i++)
        if (!check_name("set_from_file", changes->set_from_file.items[i].name, error))
            return false;
    for (size_t i = 0; i < changes->remove.count; i++) {
        if (!check_name("remove", changes->remove.items[i], error))
            return false;
        if (ibid_span_is_nocase(ibid_span_of(changes->remove.items[i]), "Host"))
            return ibid_fail(error, "\"remove\": every request needs its Host");
    }
    return true;
}

/* The value may be a secret, so no error quotes it. */
static bool add_from_file(struct ibid_buffer *lines, const char *name, const char *path,
                          struct ibid_error *error)
{
    struct ibid_buffer text = {0};
    bool is_read = ibid_file_read(path, MAX_VALUE_FILE, &text, error);
    struct ibid_span value = ibid_buffer_span(&text);

    value = ibid_span_trim(ibid_span_after(value, ibid_span_starts_with(value, "\xef\xbb\xbf") ? 3 : 0));
    is_read = is_read && ((value.size && is_one_line(value)) ||
                          ibid_fail(error, "%s must hold one line, the value of %s", path, name));
    ibid_headers_add(lines, ibid_span_of(name), value);
    ibid_buffer_free(&text);
    return is_read;
}

static bool edit_prepare(struct edit *edit, struct changes changes, struct ibid_error *error)
{
    edit->removed = changes.remove;
    for (size_t i = 0; i < changes.set.count; i++)
        for (size_t v = 0; v < changes.set.items[i].values.count; v++)
            ibid_headers_add(&edit->added, ibid_span_of(changes.set.items[i].name),
                             ibid_span_trim(ibid_span_of(changes.set.items[i].values.items[v])));
    for (size_t i = 0; i < changes.set_from_file.count; i++)
        for (size_t v = 0; v < changes.set_from_file.items[i].values.count; v++)
            if (!add_from_file(&edit->added, changes.set_from_file.items[i].name,
                               changes.set_from_file.items[i].values.items[v], error))
                return false;
    return true;
}

static void close_edits(void *filter)
{
    struct edits *edits = filter;

    ibid_buffer_free(&edits->request.added);
    ibid_buffer_free(&edits->reply.added);
    free(edits);
}

static void *open_edits(struct ibid_node *node, const void *given, struct ibid_error *error)
{
    const struct settings *settings = given;
    struct edits *edits = ibid_alloc(sizeof *edits);

    (void)node;
    if (edit_prepare(&edits->request, request_changes(settings), error) &&
        edit_prepare(&edits->reply, settings->reply, error))
        return edits;
    close_edits(edits);
    return NULL;
}

/* Reads the files, so that `ibid check` names one that is missing. */
static bool check_settings(const void *settings, struct ibid_error *error)
{
    const struct changes changes = request_changes(settings);
    void *edits = check_changes(&changes, error) ? open_edits(NULL, settings, error) : NULL;

    if (edits)
        close_edits(edits);
    return edits != NULL;
}

static bool is_dropped(const struct edit *edit, struct ibid_span name)
{
    struct ibid_span added = ibid_buffer_span(&edit->added);

    for (struct ibid_header header; ibid_headers_next(&added, &header);)
        if (ibid_span_equal_nocase(header.name, name))
            return true;
    for (size_t i = 0; i < edit->removed.count; i++)
        if (ibid_span_is_nocase(name, edit->removed.items[i]))
            return true;
    return false;
}

static void pass_edited(struct ibid_exchange *exchange, const struct edit *edit, struct ibid_head head)
{
    struct ibid_buffer headers = {0};

    for (struct ibid_header header; ibid_headers_next(&head.headers, &header);)
        if (!is_dropped(edit, header.name))
            ibid_buffer_add(&headers, header.line);
    ibid_buffer_add(&headers, ibid_buffer_span(&edit->added));
    head.headers = ibid_buffer_span(&headers);
    if (head.target.size + headers.size > IBID_MAX_HEAD_SIZE)
        ibid_refuse(exchange, head.status ? 502 : 431,
                    "%s: with the headers that are set, the head is too large",
                    ibid_node_name(exchange->node));
    else
        (head.status ? ibid_pass_reply : ibid_pass_request)(exchange, &head);
    ibid_buffer_free(&headers);
}

static void on_request(struct ibid_exchange *exchange, const struct ibid_head *request)
{
    pass_edited(exchange, &((const struct edits *)exchange->filter)->request, *request);
}

static void on_reply(struct ibid_exchange *exchange, const struct ibid_head *reply)
{
    pass_edited(exchange, &((const struct edits *)exchange->filter)->reply, *reply);
}

#define CHANGE_ROWS(settings)                                                                                \
    {IBID_OPTION(settings, set, PAIRS), .help = "Headers to add, in place of any with the same names"},      \
        {IBID_OPTION(settings, set_from_file, PATH_PAIRS),                                                   \
         .help = "The same, with each value read from a file"},                                              \
    {                                                                                                        \
        IBID_OPTION(settings, remove, TEXTS), .help = "The names of headers to remove"                       \
    }

static const struct ibid_options reply_options = {
    (const struct ibid_option[]){CHANGE_ROWS(struct changes), {0}}, sizeof(struct changes), check_changes};

static const struct ibid_option rows[] = {
    CHANGE_ROWS(struct settings),
    {IBID_OPTION(struct settings, reply, GROUP), .group = &reply_options,
     .help = "The same three, for replies"},
    {0},
};

IBID_FILTER(.name = "headers", .summary = "Sets and removes headers",
            .options = {rows, sizeof(struct settings), check_settings}, .open = open_edits,
            .close = close_edits, .request = on_request, .reply = on_reply);
