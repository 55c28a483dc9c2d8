#include "access_log.h"

#include "runtime/runtime.h"
#include "link/exchange/delivery.h"
#include "link/control_endpoint.h"
#include "router/match.h"

#include <stdlib.h>

struct access {
    const struct ibid_loop *loop;
    uint64_t began_at;
    char *from, *method, *host, *path, *verdict;
    unsigned status;
    uint64_t bytes;
};

struct access *access_begin(const struct ibid_loop *loop, const struct ibid_head *request, const char *from)
{
    const struct address address = address_of(request, from);

    if (ibid_span_is_nocase(address.host, DESK_HOST))
        return NULL;
    struct access *access = ibid_alloc(sizeof *access);
    *access = (struct access){.loop = loop,
                              .began_at = ibid_loop_now(loop),
                              .from = ibid_format("%s", from ? from : "local"),
                              .method = ibid_copy(request->method),
                              .host = ibid_copy(address.host),
                              .path = ibid_copy(address.path)};
    return access;
}

void access_note_reply(struct access *access, const struct ibid_head *reply)
{
    struct ibid_span value, verdict;

    if (!access)
        return;
    access->status = reply->status;
    if (ibid_headers_find(reply->headers, VERDICT_HEADER, &value) && ibid_span_cut(&value, ';', &verdict))
        access->verdict = ibid_copy(verdict);
}

void access_note_data(struct access *access, struct ibid_span data)
{
    if (access)
        access->bytes += data.size;
}

void access_end(struct access *access, const struct ibid_fault *fault)
{
    if (!access)
        return;
    struct ibid_log_field fields[9] = {
        {"from", access->from, 0},
        {"method", access->method, 0},
        {"host", access->host, 0},
        {"path", access->path, 0},
        {"status", NULL, access->status || !fault ? access->status : fault->status},
        {"bytes", NULL, access->bytes},
        {"ms", NULL, (ibid_loop_now(access->loop) - access->began_at) / IBID_MILLISECOND},
    };
    size_t count = 7;

    if (access->verdict)
        fields[count++] = (struct ibid_log_field){"verdict", access->verdict, 0};
    if (fault)
        fields[count++] = (struct ibid_log_field){"error", fault->why, 0};
    ibid_log_fields("access", fields, count);
    free(access->from);
    free(access->method);
    free(access->host);
    free(access->path);
    free(access->verdict);
    free(access);
}
