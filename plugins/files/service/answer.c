#include "answer.h"

#include "../format/batch.h"
#include "../format/calls.h"
#include "../format/wire.h"
#include "../reconcile/binary.h"

#include <stdlib.h>
#include <sys/param.h>

static bool answer_resolve(struct library *library, const struct account *reader, struct ibid_span request,
                           struct ibid_buffer *reply)
{
    struct cursor in = {.rest = request};

    get_number(&in);
    char *name = ibid_copy(in.rest);
    const struct space *space = library_find_named(library, name, reader);
    if (space)
        put_bytes(reply, &space->owner, sizeof space->owner);
    free(name);
    return !in.broken;
}

static bool answer_reconcile(struct library *library, const struct account *reader, struct ibid_span request,
                             struct ibid_buffer *reply)
{
    struct cursor in = {.rest = request};
    struct ranges asked = {0};
    struct ranges answer = {0};
    struct digest id;

    get_bytes(&in, &id, sizeof id);
    const bool valid = !in.broken && ranges_read(in.rest, &asked);
    if (valid) {
        struct space *space = library_find(library, &id);
        reconcile_answer(space_lock_view(space, &(struct scope){0}, reader), &asked, &binary_form, &answer);
        ranges_write(&answer, reply);
        space_unlock_view(space);
    }
    ranges_free(&asked);
    ranges_free(&answer);
    return valid;
}

static bool answer_fetch(struct library *library, const struct account *reader, struct ibid_span request,
                         struct ibid_buffer *reply)
{
    struct cursor in = {.rest = request};
    struct ibid_buffer plain = {0};
    struct ibid_buffer blob = {0};
    struct digest id;

    get_bytes(&in, &id, sizeof id);
    const uint64_t wanted = get_number(&in);
    if (in.broken || in.rest.size % SHORT_ID_SIZE)
        return false;
    struct space *space = library_find(library, &id);
    const struct set *view = space_lock_view(space, &(struct scope){0}, reader);
    /* One that may not be read is empty, just like one that is absent. */
    for (; in.rest.size && plain.size < FULL_FETCH; blob.size = 0) {
        space_read_blob(space, view, (const uint8_t *)get_span(&in, SHORT_ID_SIZE).data, &blob);
        put_text(&plain, ibid_buffer_span(&blob));
    }
    if (view->count) {
        space->served += plain.size;
        space->wanted = wanted - MIN(wanted, plain.size);
    }
    space_unlock_view(space);

    batch_write(ibid_buffer_span(&plain), reply);
    ibid_buffer_free(&blob);
    ibid_buffer_free(&plain);
    return true;
}

bool answer_call(struct library *library, const struct account *reader, struct ibid_span request,
                 struct ibid_buffer *reply)
{
    switch (request.size ? request.data[0] : 0) {
    case VERB_RESOLVE:
        return answer_resolve(library, reader, ibid_span_after(request, 1), reply);
    case VERB_RECONCILE:
        return answer_reconcile(library, reader, ibid_span_after(request, 1), reply);
    case VERB_FETCH:
        return answer_fetch(library, reader, ibid_span_after(request, 1), reply);
    default:
        return false;
    }
}
