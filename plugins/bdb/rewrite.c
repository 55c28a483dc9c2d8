#include "rewrite.h"

#include <stdlib.h>
#include <sys/param.h>

struct copying {
    struct database draft;
    struct ibid_span *changed; /* the keys that need no copying, in order */
    size_t changed_count;
    int status;
};

static int compare_keys(const void *first, const void *second)
{
    const struct ibid_span *a = first, *b = second;
    const int order = memcmp(a->data, b->data, MIN(a->size, b->size));

    return order ? order : (a->size > b->size) - (a->size < b->size);
}

static bool copy_record(void *context, struct ibid_span key, struct ibid_span value)
{
    struct copying *copying = context;

    if (bsearch(&key, copying->changed, copying->changed_count, sizeof key, compare_keys))
        return true;
    copying->status = records_apply(&copying->draft, &(struct ibid_change){.key = key, .value = value}, 1,
                                    false, UINT64_MAX);
    if (!copying->status)
        copying->status = database_trim_logs(&copying->draft);
    return !copying->status;
}

static int fill(struct copying *copying, const struct database *source, const struct ibid_change *changes,
                size_t count)
{
    copying->changed = ibid_alloc((count + 1) * sizeof *copying->changed);
    copying->changed_count = count;
    for (size_t i = 0; i < count; i++)
        copying->changed[i] = changes[i].key;
    qsort(copying->changed, count, sizeof *copying->changed, compare_keys);
    const int status = records_scan(source, IBID_SPAN(""), copy_record, copying);
    free(copying->changed);
    if (status || copying->status)
        return status ? status : copying->status;
    return records_apply(&copying->draft, changes, count, true, UINT64_MAX);
}

int rewrite_draft(const struct folder *folder, const struct database *source,
                  const struct ibid_change *changes, size_t count)
{
    struct copying copying = {0};
    int status = folder_begin_draft(folder);

    if (!status)
        status = database_open(&copying.draft, folder->draft, DATABASE_CREATE);
    if (!status)
        status = records_create(&copying.draft);
    if (!status && source)
        status = fill(&copying, source, changes, count);
    status = database_cause(&copying.draft, status);
    database_close(&copying.draft);
    status = database_cause(&copying.draft, status);
    if (status)
        folder_drop_draft(folder);
    return status;
}
