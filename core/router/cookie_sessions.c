#include "router/cookie_sessions.h"

#include "codec/codec.h"

#include <ibid/hash.h>
#include <stdlib.h>

enum { MAX_ENTRIES = 16384, MAX_RENEWED_AT_ONCE = 32 };

/* One set of credentials that a request has had, or that a reply has made. */
struct entry {
    struct ibid_table_link by_credentials;
    struct ibid_list by_age;
    uint64_t user;
    uint64_t replaces; /* until a request has it: the credentials that it would take `user` from */
};

void cookie_sessions_init(struct cookie_sessions *sessions)
{
    *sessions = (struct cookie_sessions){0};
    ibid_list_init(&sessions->by_age);
}

void cookie_sessions_free(struct cookie_sessions *sessions)
{
    IBID_LIST_EACH (entry, &sessions->by_age, struct entry, by_age)
        free(entry);
    ibid_table_free(&sessions->by_credentials);
}

/* What is found is the last to be forgotten. */
static struct entry *find(struct cookie_sessions *sessions, uint64_t credentials)
{
    struct ibid_table_link *link = ibid_table_first(&sessions->by_credentials, credentials);
    struct entry *entry = link ? IBID_OWNER(link, struct entry, by_credentials) : NULL;

    if (entry)
        ibid_list_append(&sessions->by_age, &entry->by_age);
    return entry;
}

static struct entry *add(struct cookie_sessions *sessions, uint64_t credentials, uint64_t user,
                         uint64_t replaces)
{
    const bool is_full = sessions->by_credentials.count == MAX_ENTRIES;
    struct entry *entry =
        is_full ? IBID_LIST_FIRST(&sessions->by_age, struct entry, by_age) : ibid_alloc(sizeof *entry);

    if (is_full)
        ibid_table_remove(&sessions->by_credentials, &entry->by_credentials);
    entry->user = user;
    entry->replaces = replaces;
    ibid_table_add(&sessions->by_credentials, &entry->by_credentials, credentials);
    ibid_list_append(&sessions->by_age, &entry->by_age);
    return entry;
}

static void take_over(struct cookie_sessions *sessions, struct entry *heir, uint64_t credentials)
{
    struct entry *holder = find(sessions, heir->replaces);

    heir->replaces = 0;
    if (holder && holder->user == heir->user)
        holder->user = ibid_hash_step(holder->user, credentials);
    else
        heir->user = credentials;
    /* If the first credentials were forgotten, they would name the user again. */
    find(sessions, heir->user);
}

void cookie_sessions_note_request(struct cookie_sessions *sessions, const struct ibid_head *request,
                                  struct sent_cookies *sent, struct hop_options *hop)
{
    struct ibid_span headers = request->headers;

    for (struct ibid_header header; ibid_headers_next(&headers, &header);)
        if (ibid_span_is_nocase(header.name, "Cookie"))
            ibid_buffer_printf(&sent->pairs, "%.*s;", IBID_SPAN_ARGS(header.value));
    if (!sent->pairs.size)
        return;
    sent->credentials = credentials_of_head(request);
    struct entry *entry = find(sessions, sent->credentials);
    if (!entry)
        entry = add(sessions, sent->credentials, sent->credentials, 0);
    if (entry->replaces)
        take_over(sessions, entry, sent->credentials);
    hop->user = sent->user = entry->user;
    hop->names_user = entry->user != sent->credentials;
}

static struct ibid_span name_of(struct ibid_span pair)
{
    struct ibid_span name;

    ibid_span_cut(&pair, '=', &name);
    return ibid_span_trim(name);
}

/* The pair among `pairs` that has the same name, or the empty span. */
static struct ibid_span find_namesake(struct ibid_span pairs, struct ibid_span fresh)
{
    for (struct ibid_span pair; ibid_span_cut(&pairs, ';', &pair);)
        if (ibid_span_equal(name_of(pair), name_of(fresh)))
            return pair;
    return IBID_SPAN("");
}

/* A logout leaves a value that every user gets alike, if a client keeps it at all. */
static bool is_removal(struct ibid_span pair, struct ibid_span attributes)
{
    struct ibid_span name;

    ibid_span_cut(&pair, '=', &name);
    pair = ibid_span_trim(pair);
    for (struct ibid_span attribute; ibid_span_cut(&attributes, ';', &attribute);)
        if (ibid_span_is_nocase(ibid_span_trim(attribute), "Max-Age=0"))
            return true;
    return !pair.size || ibid_span_is(pair, "\"\"") || ibid_span_is(pair, "deleted");
}

void cookie_sessions_note_reply(struct cookie_sessions *sessions, const struct sent_cookies *sent,
                                const struct ibid_head *reply)
{
    struct ibid_span headers = sent->pairs.size ? reply->headers : IBID_SPAN("");
    uint64_t renewed = sent->credentials;
    size_t count = 0;

    for (struct ibid_header header; count < MAX_RENEWED_AT_ONCE && ibid_headers_next(&headers, &header);) {
        struct ibid_span fresh;
        if (!ibid_span_is_nocase(header.name, "Set-Cookie") || !ibid_span_cut(&header.value, ';', &fresh))
            continue;
        count++;
        const struct ibid_span old = find_namesake(ibid_buffer_span(&sent->pairs), fresh);
        if (old.size && !is_removal(fresh, header.value))
            renewed += credentials_of_cookie(fresh) - credentials_of_cookie(old);
    }
    if (renewed == sent->credentials)
        return;
    struct entry *known = find(sessions, renewed);
    if (!known) {
        add(sessions, renewed, sent->user, sent->credentials);
    } else if (known->replaces && known->user != sent->user) {
        /* Cookies that two users are given belong to neither. */
        known->user = renewed;
        known->replaces = 0;
    }
}
