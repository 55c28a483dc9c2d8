#include "link/outbox.h"

enum { LEAST_ROOM = 256, MOST_ROOM = 64 << 10 };

void outbox_init(struct outbox *outbox, struct ibid_task *flush, bool may_fragment)
{
    *outbox = (struct outbox){.flush = flush, .may_fragment = may_fragment};
    ibid_list_init(&outbox->fresh);
    ibid_list_init(&outbox->lengthy);
}

void outbox_post(struct outbox *outbox, struct parcel *parcel)
{
    ibid_list_append(&outbox->fresh, &parcel->link);
    ibid_task_post(outbox->flush);
}

void parcel_withdraw(struct parcel *parcel)
{
    ibid_list_remove(&parcel->link);
    ibid_buffer_free(&parcel->frame);
    parcel->written = 0;
}

static void write_fresh(struct outbox *outbox, struct parcel *parcel, struct ibid_buffer *out, size_t room)
{
    const size_t start = out->size;

    ibid_list_remove(&parcel->link);
    parcel->type->write(parcel, out, room);
    const size_t size = out->size - start;
    if (size > room) {
        ibid_buffer_add(&parcel->frame, ibid_span_after(ibid_buffer_span(out), start + LENGTH_SIZE));
        out->size = start;
        ibid_list_append(&outbox->lengthy, &parcel->link);
    } else if (size) {
        outbox->fresh_run += size;
        parcel->type->sent(parcel);
    }
}

static bool claim_slot(struct outbox *outbox, struct parcel *parcel)
{
    parcel->slot = (unsigned)__builtin_ctz(~outbox->busy_slots);
    if (parcel->slot == FRAGMENT_SLOTS || outbox->bytes_in_slots + parcel->frame.size > MAX_BYTES_IN_SLOTS)
        return false;
    outbox->busy_slots |= 1U << parcel->slot;
    outbox->bytes_in_slots += parcel->frame.size;
    return true;
}

static void write_fragment(struct outbox *outbox, struct parcel *parcel, struct ibid_buffer *out, size_t room)
{
    const size_t left = parcel->frame.size - parcel->written;
    const size_t size = left < room ? left : room;

    ibid_list_append(&outbox->lengthy, &parcel->link);
    if (!parcel_has_begun(parcel) && !claim_slot(outbox, parcel))
        return;
    fragment_write(out, parcel->slot, ibid_span(parcel->frame.data + parcel->written, size), size == left);
    parcel->written += size;
    outbox->fresh_run = 0;
    if (size < left)
        return;
    outbox->busy_slots &= ~(1U << parcel->slot);
    outbox->bytes_in_slots -= parcel->frame.size;
    parcel_withdraw(parcel);
    parcel->type->sent(parcel);
}

bool outbox_fill(struct outbox *outbox, struct ibid_buffer *out, size_t credit)
{
    const size_t room = !outbox->may_fragment ? SIZE_MAX
                        : credit < LEAST_ROOM ? LEAST_ROOM
                        : credit > MOST_ROOM  ? MOST_ROOM
                                              : credit;

    for (const size_t start = out->size; out->size - start < credit;) {
        struct parcel *fresh = IBID_LIST_FIRST(&outbox->fresh, struct parcel, link);
        struct parcel *lengthy = IBID_LIST_FIRST(&outbox->lengthy, struct parcel, link);
        /* Small frames go first, but a flood of them gets no more than half the line. */
        if (fresh && (!lengthy || outbox->fresh_run < room))
            write_fresh(outbox, fresh, out, room);
        else if (lengthy)
            write_fragment(outbox, lengthy, out, room);
        else
            return false;
    }
    return true;
}
