#include "page.h"

#include <ibid/port.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

/* Each fills an element that the markup leaves empty. They are in the markup's order. */
static const struct part {
    const unsigned char *text;
    const char *end_tag;
    const char *directive;
} parts[] = {
    {page_style, "</style>", "style-src"},
    {page_script, "</script>", "script-src"},
};

void page_write(struct ibid_buffer *page)
{
    const char *rest = (const char *)page_markup;

    for (size_t i = 0; i < IBID_COUNT_OF(parts); i++) {
        const char *place = strstr(rest, parts[i].end_tag);
        ibid_buffer_add(page, ibid_span(rest, (size_t)(place - rest)));
        ibid_buffer_add(page, ibid_span_of((const char *)parts[i].text));
        rest = place;
    }
    ibid_buffer_add(page, ibid_span_of(rest));
}

static void allow(struct ibid_buffer *policy, const struct part *part)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    unsigned char base64[2 * sizeof digest];

    SHA256(part->text, strlen((const char *)part->text), digest);
    EVP_EncodeBlock(base64, digest, sizeof digest);
    ibid_buffer_printf(policy, "; %s 'sha256-%s'", part->directive, (const char *)base64);
}

void page_add_policy(struct ibid_buffer *headers)
{
    struct ibid_buffer policy = {0};

    /* The one image is an empty icon, which spares the browser a request for another. */
    ibid_buffer_add(&policy,
                    IBID_SPAN("default-src 'none'; connect-src 'self'; img-src data:; base-uri 'none'; "
                              "form-action 'none'; frame-ancestors 'none'; "
                              "require-trusted-types-for 'script'"));
    for (size_t i = 0; i < IBID_COUNT_OF(parts); i++)
        allow(&policy, &parts[i]);
    ibid_headers_add(headers, IBID_SPAN("Content-Security-Policy"), ibid_buffer_span(&policy));
    ibid_buffer_free(&policy);
}
