#include "answer.h"

#include "../format/batch.h"
#include "../format/calls.h"
#include "../format/wire.h"
#include "../reconcile/binary.h"

#include <stdlib.h>
#include <sys/param.h>

static bool answer_resolve(struct registry *registry, const struct account *reader, struct ibid_span request,
                           struct ibid_buffer *reply)
{
    struct ibid_reader in = {.rest = request};

    take_number(&in);
    char *name = ibid_copy(in.rest);
    const struct space *space = registry_find_named(registry, name, reader);
    if (space)
        put_bytes(reply, &space->owner, sizeof space->owner);
    free(name);
    return !in.overrun;
}

static bool answer_reconcile(struct registry *registry, const struct account *reader,
                             struct ibid_span request, struct ibid_buffer *reply)
{
    struct ibid_reader in = {.rest = request};
    struct ranges asked = {0};
    struct ranges answer = {0};
    struct digest id;

    ibid_take_into(&in, &id, sizeof id);
    const bool valid = !in.overrun && ranges_read(in.rest, &asked);
    if (valid) {
        struct space *space = registry_find(registry, &id);
        reconcile_answer(space_lock_view(space, &(struct scope){0}, reader), &asked, &binary_form, &answer);
        ranges_write(&answer, reply);
        space_unlock_view(space);
    }
    ranges_free(&asked);
    ranges_free(&answer);
    return valid;
}

static bool answer_fetch(struct registry *registry, const struct account *reader, struct ibid_span request,
                         struct ibid_buffer *reply)
{
    struct ibid_reader in = {.rest = request};
    struct ibid_buffer plain = {0};
    struct ibid_buffer blob = {0};
    struct digest id;

    ibid_take_into(&in, &id, sizeof id);
    const uint64_t wanted = take_number(&in);
    if (in.overrun || in.rest.size % SHORT_ID_SIZE)
        return false;
    struct space *space = registry_find(registry, &id);
    const struct set *view = space_lock_view(space, &(struct scope){0}, reader);
    /* One that may not be read is empty, just like one that is absent. */
    for (; in.rest.size && plain.size < FULL_FETCH; blob.size = 0) {
        space_read_blob(space, view, (const uint8_t *)ibid_take(&in, SHORT_ID_SIZE).data, &blob);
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

/* Only a record that this node signed has any effect, so a caller can prove what it says. */
unsigned answer_reminder(struct registry *registry, struct ibid_span arguments, struct ibid_error *error)
{
    struct ibid_reader in = {.rest = arguments};
    struct record forgotten;
    struct digest id;
    uint64_t reclaimed;
    bool saved = true;

    ibid_take_into(&in, &id, sizeof id);
    struct space *space = registry_find(registry, &id);
    ibid_fail(error, "invalid-argument: those are not records of this node's");
    if (!space || !accounts_equal(&space->owner, &registry->own.account))
        return 400;
    for (struct ibid_reader unchecked = in; unchecked.rest.size;)
        if (!space_read_record(space, take_text(&unchecked), &forgotten))
            return 400;
    if (!in.rest.size)
        return 400;
    ibid_fail(error, "resource-exhausted: %s is being published; try again soon", space->name);
    if (!space_claim(space))
        return STATUS_EXHAUSTED;
    while (saved && in.rest.size)
        saved = space_outdate(space, take_text(&in), &registry->own, error);
    saved = saved && space_save(space, false, &reclaimed, error);
    space_release(space);
    return saved ? 200 : 500;
}

bool answer_call(struct registry *registry, const struct account *reader, struct ibid_span request,
                 struct ibid_buffer *reply)
{
    switch (request.size ? request.data[0] : 0) {
    case VERB_RESOLVE:
        return answer_resolve(registry, reader, ibid_span_after(request, 1), reply);
    case VERB_RECONCILE:
        return answer_reconcile(registry, reader, ibid_span_after(request, 1), reply);
    case VERB_FETCH:
        return answer_fetch(registry, reader, ibid_span_after(request, 1), reply);
    default:
        return false;
    }
}
