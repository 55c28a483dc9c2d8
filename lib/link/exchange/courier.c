#include "link/exchange/courier.h"

#include "link/session/session.h"

static struct courier *courier_of(struct parcel *parcel)
{
    return IBID_OWNER(parcel, struct courier, parcel);
}

/* If another holds the lane, waits for it and plans afresh then. */
static bool claim(struct courier *courier, struct lane *lane)
{
    if (lane && lane->busy) {
        encoding_clear(&courier->encoding);
        ibid_list_append(&lane->waiting, &courier->parcel.link);
        return false;
    }
    courier->claimed = lane;
    if (lane)
        lane->busy = true;
    return true;
}

static void release(struct courier *courier)
{
    struct lane *lane = courier->claimed;

    if (!lane)
        return;
    courier->claimed = NULL;
    lane->busy = false;
    IBID_LIST_EACH (waiting, &lane->waiting, struct parcel, link)
        courier_post(courier_of(waiting));
}

static void work(void *context)
{
    struct courier *courier = context;

    encoding_run(&courier->encoding);
}

static void finish_work(void *context)
{
    struct courier *courier = context;

    courier->working = false;
    if (courier->outbox) {
        courier_post(courier);
    } else {
        encoding_clear(&courier->encoding);
        courier->type->returned(courier);
    }
}

static void write_parcel(struct parcel *parcel, struct ibid_buffer *out, size_t room)
{
    struct courier *courier = courier_of(parcel);
    struct encoding *encoding = &courier->encoding;
    struct lane *lane = encoding->done ? NULL : courier->type->plan(courier, encoding);
    const size_t start = out->size;
    struct ibid_error why;

    if (encoding_is_heavy(encoding)) {
        courier->working = claim(courier, lane);
        if (courier->working)
            ibid_loop_work(courier->outbox->flush->loop, work, finish_work, courier);
        return;
    }
    if (!encoding->done)
        encoding_run(encoding);
    encoding->coded.passing = lane && lane->busy && encoding->coded.form != FORM_NAMED;
    courier->type->write(courier, &encoding->coded, out);
    courier->frame_size = out->size - start;
    if (!ration_has_room(IBID_OWNER(courier->outbox, struct session, outbox), parcel, courier->frame_size,
                         &why)) {
        out->size = start;
        courier->type->refuse(courier, why.text, out);
    } else if (lane && courier->frame_size > room && !claim(courier, lane)) {
        out->size = start;
    }
}

static void parcel_sent(struct parcel *parcel)
{
    struct courier *courier = courier_of(parcel);
    struct encoding encoding = courier->encoding;

    courier->encoding = (struct encoding){0};
    release(courier);
    courier->type->sent(courier, &encoding);
    encoding_clear(&encoding);
}

void courier_init(struct courier *courier, const struct courier_type *type, struct outbox *outbox)
{
    static const struct parcel_type parcel_type = {.write = write_parcel, .sent = parcel_sent};

    *courier = (struct courier){.type = type, .parcel.type = &parcel_type, .outbox = outbox};
}

void courier_post(struct courier *courier)
{
    outbox_post(courier->outbox, &courier->parcel);
}

void courier_recall(struct courier *courier)
{
    parcel_withdraw(&courier->parcel);
    release(courier);
    courier->outbox = NULL;
    if (!courier->working)
        encoding_clear(&courier->encoding);
}
