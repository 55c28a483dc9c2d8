#include "server.h"

#include <ctype.h>
#include <ibid/nats.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_SERVERS = 32, MAX_PREFIX = 64 };

bool ibid_nats_is_token(struct ibid_span text)
{
    for (size_t at = 0; at < text.size; at++)
        if (!isalnum((unsigned char)text.data[at]) && text.data[at] != '-' && text.data[at] != '_')
            return false;
    return text.size > 0;
}

static bool prefix_is_valid(const char *prefix)
{
    const size_t size = strlen(prefix);

    for (struct ibid_span rest = ibid_span(prefix, size), token; ibid_span_cut(&rest, '.', &token);)
        if (!ibid_nats_is_token(token))
            return false;
    return size > 0 && size <= MAX_PREFIX && prefix[size - 1] != '.';
}

static bool check_url(const struct ibid_nats_settings *settings, const char *url, struct ibid_error *error)
{
    struct server server;

    if (!server_parse(&server, url, error))
        return false;
    if (*server.login.secret && settings->credentials_file)
        return ibid_fail(error, "it has credentials, and so has \"credentials_file\"; keep one");
    if (!server.is_tls && (settings->ca_file || settings->cert_file))
        return ibid_fail(error, "it must begin with tls:// to go with \"ca_file\" or \"cert_file\"");
    return true;
}

/* The file may be on the site's machine only, or be for the node's own user only. */
static bool check_login_file(const char *path, struct ibid_error *error)
{
    struct stat status;
    struct login login;

    if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode) || access(path, R_OK) != 0)
        return true;
    return login_read(&login, path, error) || ibid_fail(error, "\"credentials_file\": %s", error->text);
}

bool ibid_nats_check(const void *given, struct ibid_error *error)
{
    const struct ibid_nats_settings *settings = given;

    if (settings->url.count == 0 || settings->url.count > MAX_SERVERS)
        return ibid_fail(error, "\"url\" must name from 1 to %d servers", MAX_SERVERS);
    for (size_t i = 0; i < settings->url.count; i++)
        if (!check_url(settings, settings->url.items[i], error))
            return ibid_fail(error, "\"url\" of server %zu: %s", i + 1, error->text);
    if (!prefix_is_valid(settings->prefix))
        return ibid_fail(error,
                         "\"prefix\" must be 1 to %d letters, digits, - or _, with single dots between",
                         MAX_PREFIX);
    if (!settings->cert_file != !settings->key_file)
        return ibid_fail(error, "\"%s\" is half of a pair; give both cert_file and key_file",
                         settings->cert_file ? "cert_file" : "key_file");
    return check_login_file(settings->credentials_file, error);
}
