#include "runner.h"

#include <ibid/memory.h>
#include <ibid/url.h>

TEST(a_url_splits_into_its_parts)
{
    static const struct {
        const char *text, *scheme, *user, *host, *port, *target;
    } urls[] = {
        {"http://ship", "http", NULL, "ship", "", ""},
        {"nats+tls://u:p@ss@[::1]:4222/a@b?c", "nats+tls", "u:p@ss", "::1", "4222", "/a@b?c"},
        {"http://@ship:x#top", "http", "", "ship", "x", "#top"},
        {"http://[::1]x?", "http", NULL, "[::1]x", "", "?"},
    };
    struct ibid_url url;

    for (size_t i = 0; i < IBID_COUNT_OF(urls); i++) {
        CU_ASSERT_FATAL(ibid_url_split(ibid_span_of(urls[i].text), &url));
        CU_ASSERT(ibid_span_is(url.scheme, urls[i].scheme));
        CU_ASSERT(ibid_span_is(url.user, urls[i].user) && !url.user.data == !urls[i].user);
        CU_ASSERT(ibid_span_is(url.host, urls[i].host) && ibid_span_is(url.port, urls[i].port));
        CU_ASSERT(ibid_span_is(url.target, urls[i].target));
    }
}

TEST(text_without_a_scheme_is_no_url)
{
    static const char *const texts[] = {"", "://ship", "//ship", "ship:80", "/a?b=http://ship"};
    struct ibid_url url;

    for (size_t i = 0; i < IBID_COUNT_OF(texts); i++)
        CU_ASSERT(!ibid_url_split(ibid_span_of(texts[i]), &url));
    CU_ASSERT(ibid_span_is(ibid_url_split_after_scheme(IBID_SPAN("ship:80/")).authority, "ship:80"));
}
