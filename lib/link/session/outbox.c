#include "link/session/outbox.h"

enum { LEAST_ROOM = 256, MOST_ROOM = 64 << 10 };

void outbox_init(struct outbox *outbox, struct ibid_task *flush, bool may_fragment)
{
    *outbox = (struct outbox){.flush = flush, .may_fragment = may_fragment};
    for (enum ibid_priority priority = 0; priority < PRIORITIES; priority++) {
        ibid_list_init(&outbox->queues[priority].fresh);
        ibid_list_init(&outbox->queues[priority].lengthy);
    }
}

void outbox_post(struct outbox *outbox, struct parcel *parcel)
{
    ibid_list_append(&outbox->queues[parcel->priority].fresh, &parcel->link);
    ibid_task_post(outbox->flush);
}

void outbox_post_lengthy(struct outbox *outbox, struct parcel *parcel)
{
    ibid_list_append(&outbox->queues[parcel->priority].lengthy, &parcel->link);
    ibid_task_post(outbox->flush);
}

void parcel_withdraw(struct parcel *parcel)
{
    ibid_list_remove(&parcel->link);
    ibid_buffer_free(&parcel->frame);
    parcel->written = 0;
}

static void write_frame(struct outbox *outbox, struct parcel *parcel, struct ibid_buffer *out, size_t room)
{
    const size_t start = out->size;

    ibid_list_remove(&parcel->link);
    parcel->type->write(parcel, out, room);
    const size_t size = out->size - start;
    if (size > room) {
        ibid_buffer_add(&parcel->frame, ibid_span_after(ibid_buffer_span(out), start + LENGTH_SIZE));
        out->size = start;
        outbox_post_lengthy(outbox, parcel);
    } else if (size) {
        parcel->type->sent(parcel);
    }
}

static unsigned free_slot(const struct outbox *outbox)
{
    return (unsigned)__builtin_ctz(~outbox->busy_slots);
}

static bool lacks_slot(const struct outbox *outbox, const struct parcel *parcel)
{
    return parcel_is_in_fragments(parcel) && !parcel_has_begun(parcel) &&
           (free_slot(outbox) == FRAGMENT_SLOTS ||
            outbox->bytes_in_slots + parcel->frame.size > MAX_BYTES_IN_SLOTS);
}

static void write_fragment(struct outbox *outbox, struct parcel *parcel, struct ibid_buffer *out, size_t room)
{
    const size_t left = parcel->frame.size - parcel->written;
    const size_t size = left < room ? left : room;

    if (!parcel_has_begun(parcel)) {
        parcel->slot = free_slot(outbox);
        outbox->busy_slots |= 1U << parcel->slot;
        outbox->bytes_in_slots += parcel->frame.size;
    }
    fragment_write(out, parcel->slot, ibid_span(parcel->frame.data + parcel->written, size), size == left);
    parcel->written += size;
    if (size < left) {
        outbox_post_lengthy(outbox, parcel);
        return;
    }
    outbox->busy_slots &= ~(1U << parcel->slot);
    outbox->bytes_in_slots -= parcel->frame.size;
    parcel_withdraw(parcel);
    parcel->type->sent(parcel);
}

static struct parcel *next_lengthy(const struct outbox *outbox, const struct queues *queues)
{
    IBID_LIST_EACH (parcel, &queues->lengthy, struct parcel, link)
        if (!lacks_slot(outbox, parcel))
            return parcel;
    return NULL;
}

/* Small frames go first, but a flood of them gets no more than half the line. False if there is nothing. */
static bool serve(struct outbox *outbox, struct queues *queues, struct ibid_buffer *out, size_t room)
{
    struct parcel *fresh = IBID_LIST_FIRST(&queues->fresh, struct parcel, link);
    struct parcel *lengthy = fresh && queues->fresh_run < room ? NULL : next_lengthy(outbox, queues);
    const size_t start = out->size;

    if (lengthy)
        (parcel_is_in_fragments(lengthy) ? write_fragment : write_frame)(outbox, lengthy, out, room);
    else if (fresh)
        write_frame(outbox, fresh, out, room);
    queues->fresh_run = lengthy || !fresh ? 0 : queues->fresh_run + (out->size - start);
    return lengthy || fresh;
}

size_t outbox_left_in_slots(const struct outbox *outbox, enum ibid_priority priority)
{
    size_t left = 0;

    IBID_LIST_EACH (parcel, &outbox->queues[priority].lengthy, struct parcel, link)
        left += parcel->frame.size - parcel->written;
    return left;
}

bool outbox_fill(struct outbox *outbox, struct ibid_buffer *out, size_t credit, bool with_bulk)
{
    static const enum ibid_priority order[] = {IBID_PRIORITY_HIGH, IBID_PRIORITY_NORMAL, IBID_PRIORITY_LOW,
                                               IBID_PRIORITY_BULK};
    const size_t room = !outbox->may_fragment ? SIZE_MAX
                        : credit < LEAST_ROOM ? LEAST_ROOM
                        : credit > MOST_ROOM  ? MOST_ROOM
                                              : credit;

    for (const size_t start = out->size; out->size - start < credit;) {
        size_t rank = 0;
        while (!serve(outbox, &outbox->queues[order[rank]], out, room))
            if (++rank == IBID_COUNT_OF(order) - !with_bulk)
                return false;
    }
    return true;
}
