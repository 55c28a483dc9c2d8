#include "router/match.h"
#include "runner.h"

#include <stdlib.h>

#define TEXTS(...)                                                                                           \
    ((struct ibid_texts){(const char *const[]){__VA_ARGS__}, IBID_COUNT_OF(((const char *[]){__VA_ARGS__}))})

static bool takes(struct pipeline_config pipeline, const char *host, const char *target, const char *from)
{
    char *headers = ibid_format("Host: %s\r\n", host);
    const struct ibid_head request = {.target = ibid_span_of(target), .headers = ibid_span_of(headers)};
    const struct address address = address_of(&request, from);
    const bool matches = pipeline_matches(&pipeline, &address);

    free(headers);
    return matches;
}

static bool takes_path(const char *path, const char *target)
{
    return takes((struct pipeline_config){.match.path = path}, "shore", target, NULL);
}

static bool takes_host(const char *name, uint64_t port, const char *host)
{
    return takes((struct pipeline_config){.match = {.host = name, .port = port}}, host, "/", NULL);
}

static bool takes_from(const char *origin, struct ibid_texts allowed, const char *from)
{
    return takes((struct pipeline_config){.match.from = allowed, .origin = origin}, "shore", "/", from);
}

TEST(paths_match_by_whole_segments)
{
    CU_ASSERT(takes_path("", "/anything"));
    CU_ASSERT(takes_path("/api/v1", "/api/v1?x=/y"));
    CU_ASSERT(takes_path("/api/v1", "//api///v1/tanks"));
    CU_ASSERT(takes_path("/api", "/%61p%69"));
    CU_ASSERT(!takes_path("/api", "/apiary"));
    CU_ASSERT(!takes_path("/api", "/API"));
    CU_ASSERT(!takes_path("/api", "/ap%6"));
    CU_ASSERT(!takes_path("/api/v1", "/api?/v1"));
}

TEST(hosts_match_in_any_case_and_apart_from_their_port)
{
    CU_ASSERT(takes_host("weather.ship", 0, "Weather.SHIP.:8000"));
    CU_ASSERT(takes_host("weather.ship", 80, "weather.ship"));
    CU_ASSERT(takes_host("[::1]", 80, "[::1]") && takes_host("[::1]", 81, "[::1]:81"));
    CU_ASSERT(!takes_host("weather.ship", 80, "weather.ship:8000"));
    CU_ASSERT(!takes_host("ship", 0, "weather.ship") && !takes_host("ship", 0, ""));
}

TEST(a_node_answers_anyone_but_relays_only_when_told)
{
    const struct ibid_texts unset = {0};

    CU_ASSERT(takes_from("sim://", unset, NULL) && takes_from("sim://", unset, "ship"));
    CU_ASSERT(takes_from(NULL, unset, NULL) && !takes_from(NULL, unset, "ship"));
    CU_ASSERT(takes_from(NULL, TEXTS("buoy", "ship"), "ship") && !takes_from(NULL, TEXTS("ship"), NULL));
    CU_ASSERT(takes_from("sim://", TEXTS("local"), NULL) && !takes_from("sim://", TEXTS("local"), "local"));
}

TEST(a_dot_segment_is_found_however_it_is_spelled)
{
    static const char *const dotted[] = {"/.",        "/a/..",   "/a/../b",     "/a/./b",
                                         "/%2e%2E/b", "/.%2e",   "/a%2f..%2fb", "/a\\..\\b",
                                         "/a%5c..",   "/..;x/b", "/..%00",      "/..#"};
    static const char *const innocent[] = {"",     "/",    "/...", "/.well-known", "/a../b",
                                           "/a.b", "/..a", "/%2",  "/a;.."};

    for (size_t i = 0; i < IBID_COUNT_OF(dotted); i++)
        CU_ASSERT(path_has_dot_segment(ibid_span_of(dotted[i])));
    for (size_t i = 0; i < IBID_COUNT_OF(innocent); i++)
        CU_ASSERT(!path_has_dot_segment(ibid_span_of(innocent[i])));
}
