#include "greeting.h"

#include "../format/calls.h"
#include "../format/wire.h"
#include "state.h"

#include <stdlib.h>

enum { MOST_TRIES_WHILE_BUSY = 6 };

static struct acquaintance *find_any(const struct files *files, const char *peer)
{
    IBID_LIST_EACH (acquaintance, &files->acquaintances, struct acquaintance, link)
        if (strcmp(acquaintance->peer, peer) == 0)
            return acquaintance;
    return NULL;
}

struct acquaintance *acquaintance_find(const struct files *files, const char *peer)
{
    struct acquaintance *acquaintance = find_any(files, peer);
    uint8_t binding[IBID_BINDING_SIZE];

    return acquaintance && ibid_node_binding(files->node, peer, binding) &&
                   memcmp(binding, acquaintance->binding, sizeof binding) == 0
               ? acquaintance
               : NULL;
}

void acquaintance_has_forgotten(const struct files *files, const char *peer)
{
    struct acquaintance *acquaintance = find_any(files, peer);

    if (acquaintance)
        acquaintance->has_forgotten = true;
}

void acquaintances_free(struct files *files)
{
    IBID_LIST_EACH (acquaintance, &files->acquaintances, struct acquaintance, link) {
        free(acquaintance->peer);
        free(acquaintance);
    }
}

/* Its first words keep it from ever being read as a record. The caller frees it. */
static struct ibid_buffer statement(const char *node, const uint8_t binding[IBID_BINDING_SIZE])
{
    struct ibid_buffer text = {0};

    ibid_buffer_add(&text, IBID_SPAN("ibid files greeting 1"));
    put_bytes(&text, binding, IBID_BINDING_SIZE);
    ibid_buffer_add(&text, ibid_span_of(node));
    return text;
}

static void write_greeting(const struct files *files, const char *peer, struct ibid_buffer *out)
{
    uint8_t binding[IBID_BINDING_SIZE] = {0};
    uint8_t signature[SIGNATURE_SIZE];

    ibid_node_binding(files->node, peer, binding);
    struct ibid_buffer text = statement(ibid_node_name(files->node), binding);
    own_key_sign(&files->library.own, ibid_buffer_span(&text), signature);
    ibid_buffer_free(&text);
    put_bytes(out, &files->library.own.account, ACCOUNT_SIZE);
    put_bytes(out, signature, sizeof signature);
}

static bool read_greeting(struct files *files, const char *peer, struct ibid_span greeting)
{
    struct acquaintance met = {0};

    if (greeting.size != ACCOUNT_SIZE + SIGNATURE_SIZE || !ibid_node_binding(files->node, peer, met.binding))
        return false;
    memcpy(&met.account, greeting.data, ACCOUNT_SIZE);
    struct ibid_buffer text = statement(peer, met.binding);
    const bool proved =
        account_signed(&met.account, ibid_buffer_span(&text), (const uint8_t *)greeting.data + ACCOUNT_SIZE);
    ibid_buffer_free(&text);
    if (!proved)
        return false;

    struct acquaintance *acquaintance = find_any(files, peer);
    if (!acquaintance) {
        acquaintance = ibid_alloc(sizeof *acquaintance);
        acquaintance->peer = ibid_copy(ibid_span_of(peer));
        ibid_list_append(&files->acquaintances, &acquaintance->link);
    }
    acquaintance->follows &= acquaintance_find(files, peer) != NULL;
    acquaintance->has_forgotten = false;
    acquaintance->account = met.account;
    memcpy(acquaintance->binding, met.binding, sizeof met.binding);
    return true;
}

bool greeting_answer(struct files *files, const char *peer, struct ibid_span greeting,
                     struct ibid_buffer *reply)
{
    if (!read_greeting(files, peer, greeting))
        return false;
    write_greeting(files, peer, reply);
    return true;
}

struct meeting {
    struct files *files;
    const char *peer;
    struct ibid_buffer ours;
    struct ibid_buffer theirs;
    bool is_known;
    struct account account;
};

/* Takes the peer's greeting if it has come, and writes ours if that is still needed. */
static void meet(void *context)
{
    struct meeting *meeting = context;

    if (meeting->theirs.size)
        read_greeting(meeting->files, meeting->peer, ibid_buffer_span(&meeting->theirs));
    const struct acquaintance *acquaintance = acquaintance_find(meeting->files, meeting->peer);
    meeting->is_known = acquaintance && !acquaintance->has_forgotten;
    if (meeting->is_known) {
        meeting->account = acquaintance->account;
    } else {
        ibid_buffer_add_byte(&meeting->ours, VERB_GREET);
        write_greeting(meeting->files, meeting->peer, &meeting->ours);
    }
}

bool greet(struct job *job, const char *peer, struct account *account, struct ibid_error *error)
{
    struct meeting meeting = {.files = job->files, .peer = peer};
    const bool met =
        job_on_loop(job, meet, &meeting, error) &&
        (meeting.is_known || (converse(job, peer, &meeting.ours, &meeting.theirs, error) == 200 &&
                              job_on_loop(job, meet, &meeting, error) &&
                              (meeting.is_known || ibid_fail(error, "%s did not prove its account", peer))));

    *account = meeting.account;
    ibid_buffer_free(&meeting.ours);
    ibid_buffer_free(&meeting.theirs);
    return met;
}

unsigned converse(struct job *job, const char *peer, struct ibid_buffer *body, struct ibid_buffer *reply,
                  struct ibid_error *error)
{
    unsigned status = STATUS_EXHAUSTED;

    for (unsigned tries = 0; status == STATUS_EXHAUSTED && tries < MOST_TRIES_WHILE_BUSY; tries++) {
        struct ibid_buffer copy = {0};
        if (tries && !job_sleep(job, IBID_SECOND << tries >> 1, error))
            break;
        ibid_buffer_add(&copy, ibid_buffer_span(body));
        ibid_buffer_free(reply);
        status = call_finish(call_begin(job, peer, &copy), reply, error);
    }
    ibid_buffer_free(body);
    return status;
}
