#include "idempotency.h"

#include <ibid/bytes.h>
#include <ibid/crypto.h>

#define KEY_HEADER "Idempotency-Key"
enum { UUID_SIZE = 16 };

/* It is spelt as a random UUID, since some origins take nothing else. */
void idempotency_key_add(struct ibid_buffer *headers, uint64_t series, uint64_t number)
{
    struct ibid_buffer name = {0};
    uint8_t digest[IBID_DIGEST_SIZE];

    if (ibid_headers_find(ibid_buffer_span(headers), KEY_HEADER, NULL))
        return;
    ibid_buffer_add(&name, IBID_SPAN("ibid idempotency key"));
    ibid_put_big(&name, series, 8);
    ibid_put_big(&name, number, 8);
    ibid_sha256(ibid_buffer_span(&name), digest);
    ibid_buffer_free(&name);
    digest[6] = (digest[6] & 0x0f) | 0x40;
    digest[8] = (digest[8] & 0x3f) | 0x80;
    ibid_buffer_add(headers, IBID_SPAN(KEY_HEADER ": "));
    for (size_t i = 0; i < UUID_SIZE; i++)
        ibid_buffer_printf(headers, "%s%02x", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", digest[i]);
    ibid_buffer_add(headers, IBID_SPAN("\r\n"));
}
