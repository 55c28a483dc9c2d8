#include "codec/compact/pass.h"

/* A track weighs as much as many bytes of text, so a packet must not be able to ask for any number. */
enum { MAX_TRACKS = MAX_FIELDS };

bool pass_reserve(struct pass *pass, size_t size)
{
    if (pass->encoding)
        return true;
    pass->failed |= size > MAX_TEXT_SIZE || pass->new.size > MAX_TEXT_SIZE;
    if (pass->failed)
        return false;
    if (pass->rebuilt_text.capacity - pass->new.size < size) {
        pass->rebuilt_text.size = pass->new.size;
        ibid_buffer_reserve(&pass->rebuilt_text, size);
        pass->new.text = pass->rebuilt_text.data;
    }
    return true;
}

void pass_copy(struct pass *pass, size_t from, size_t size)
{
    if (!pass_reserve(pass, size))
        return;
    if (!pass->encoding) {
        const char *source = pass_bytes(pass, from);
        char *place = pass->rebuilt_text.data + pass->new.size;
        if (from + size <= pass->base.size + pass->new.size)
            memcpy(place, source, size);
        else
            for (size_t i = 0; i < size; i++)
                place[i] = source[i];
    }
    pass->new.size += size;
}

void pass_add(struct pass *pass, struct ibid_span bytes)
{
    if (!pass_reserve(pass, bytes.size))
        return;
    if (!pass->encoding)
        memcpy(pass->rebuilt_text.data + pass->new.size, bytes.data, bytes.size);
    pass->new.size += bytes.size;
}

bool pass_reserve_tokens(struct pass *pass, size_t count)
{
    const size_t needed = pass->new.count + count;

    pass->failed |= needed > MAX_FIELDS + 1;
    if (pass->failed || needed <= pass->token_capacity)
        return !pass->failed;
    pass->token_capacity = pass->token_capacity ? needed + needed / 4 : needed;
    pass->model->histories =
        ibid_resize(pass->model->histories, pass->token_capacity, sizeof(struct history));
    if (!pass->encoding)
        pass->new.fields = pass->rebuilt_fields =
            ibid_resize(pass->rebuilt_fields, pass->token_capacity, sizeof(struct field));
    return true;
}

struct track *pass_add_track(struct pass *pass)
{
    struct model *model = pass->model;

    pass->failed |= model->track_count >= MAX_TRACKS;
    if (model->track_count == pass->track_capacity) {
        pass->track_capacity += pass->track_capacity / 2 + 8;
        model->tracks = ibid_resize(model->tracks, pass->track_capacity, sizeof *model->tracks);
    }
    return &model->tracks[model->track_count++];
}
