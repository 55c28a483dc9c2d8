#include "server.h"

#include <ctype.h>
#include <errno.h>
#include <ibid/url.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEFAULT_PORT = 4222 };

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

static bool is_escape(struct ibid_span text, size_t at)
{
    return text.data[at] == '%' && at + 2 < text.size && isxdigit((unsigned char)text.data[at + 1]) &&
           isxdigit((unsigned char)text.data[at + 2]);
}

/* As `ibid keygen` writes one, of whatever version. */
static bool holds_link_secret(struct ibid_span text)
{
    enum { TITLE_SIZE = sizeof "ibid1-" - 1, LEAST_DIGITS = 32 };

    for (; text.size >= TITLE_SIZE + LEAST_DIGITS; text = ibid_span_after(text, 1)) {
        size_t digits = 0;
        if (!ibid_span_is_nocase(ibid_span(text.data, 4), "ibid") || !isdigit((unsigned char)text.data[4]) ||
            text.data[5] != '-')
            continue;
        while (digits < LEAST_DIGITS && isxdigit((unsigned char)text.data[TITLE_SIZE + digits]))
            digits++;
        if (digits == LEAST_DIGITS)
            return true;
    }
    return false;
}

/* Whoever runs the server, or listens on the way, would have a key that is meant to stay on this machine. */
static bool check_fit_to_send(struct ibid_span text, struct ibid_error *error)
{
    if (holds_link_secret(text))
        return ibid_fail(error, "it holds an ibid secret, which must not be sent to a server; name that in "
                                "\"secret_file\", and give the NATS server a token or password of its own");
    if (nkey_find_seed(text).size)
        return ibid_fail(error, "it holds an nkey seed, which must not be sent as a token or password; name "
                                "the whole .nk or .creds file in \"credentials_file\"");
    return true;
}

static bool copy_credential(char *out, struct ibid_span text, bool is_escaped, struct ibid_error *error)
{
    if (text.size > MAX_CREDENTIAL)
        return ibid_fail(error, "a user, password or token may have at most %d bytes", MAX_CREDENTIAL);
    char *end = out;
    for (size_t at = 0; at < text.size; at++) {
        char byte = text.data[at];
        if (is_escaped && is_escape(text, at)) {
            byte = (char)strtol((char[]){text.data[at + 1], text.data[at + 2], '\0'}, NULL, 16);
            at += 2;
        }
        /* Credentials go into JSON as they are. */
        if (byte == '"' || byte == '\\' || iscntrl((unsigned char)byte))
            return ibid_fail(error, "a user, password or token must be one line, with no double quote, "
                                    "backslash or control character");
        *end++ = byte;
    }
    *end = '\0';
    return check_fit_to_send(ibid_span_of(out), error);
}

static bool login_parse(struct login *login, struct ibid_span text, bool is_escaped, struct ibid_error *error)
{
    struct ibid_span user = {0};

    if (memchr(text.data, ':', text.size))
        ibid_span_cut(&text, ':', &user);
    if (text.size == 0)
        return ibid_fail(error, "the password or token is empty");
    return copy_credential(login->user, user, is_escaped, error) &&
           copy_credential(login->secret, text, is_escaped, error);
}

/* The line after the one that holds `title`; empty if there is none. */
static struct ibid_span line_under(struct ibid_span text, const char *title)
{
    struct ibid_span line;

    while (ibid_span_cut(&text, '\n', &line) && !memmem(line.data, line.size, title, strlen(title)))
        continue;
    ibid_span_cut(&text, '\n', &line);
    return ibid_span_trim(line);
}

/* A .nk file may also have comments, and the public key. */
static struct ibid_span seed_line(struct ibid_span text)
{
    for (struct ibid_span line; ibid_span_cut(&text, '\n', &line);) {
        line = ibid_span_trim(line);
        if (line.size && nkey_find_seed(line).data == line.data)
            return line;
    }
    return IBID_SPAN("");
}

static bool parse_file(struct login *login, struct ibid_span text, struct ibid_error *error)
{
    const struct ibid_span jwt = line_under(text, "BEGIN NATS USER JWT");
    const struct ibid_span seed = seed_line(text);

    *login = (struct login){.has_key = seed.size > 0};
    if (login->has_key)
        return nkey_read(&login->key, seed, error) && copy_credential(login->user, jwt, false, error);
    if (jwt.size)
        return ibid_fail(error, "a .creds file must hold both a user's JWT and its seed");
    return check_fit_to_send(text, error) && login_parse(login, text, false, error);
}

bool login_read(struct login *login, const char *path, struct ibid_error *error)
{
    char bytes[4 * MAX_CREDENTIAL];
    FILE *file = fopen(path, "re");
    const size_t size = file ? fread(bytes, 1, sizeof bytes, file) : 0;
    const int failure = !file || ferror(file) ? errno : 0;

    if (file)
        fclose(file);
    if (failure)
        return ibid_fail(error, "cannot read %s: %s", path, strerror(failure));

    struct ibid_span text = ibid_span(bytes, size);
    if (ibid_span_starts_with(text, BYTE_ORDER_MARK))
        text = ibid_span_after(text, strlen(BYTE_ORDER_MARK));
    return parse_file(login, ibid_span_trim(text), error) || ibid_fail(error, "%s: %s", path, error->text);
}

static bool take_scheme(struct ibid_span *rest, const char *scheme)
{
    const size_t size = strlen(scheme);

    if (rest->size < size || !ibid_span_is_nocase(ibid_span(rest->data, size), scheme))
        return false;
    *rest = ibid_span_after(*rest, size);
    return true;
}

static bool is_host(struct ibid_span host, const char *punctuation)
{
    for (size_t at = 0; at < host.size; at++)
        if (!isalnum((unsigned char)host.data[at]) && !strchr(punctuation, host.data[at]))
            return false;
    return host.size > 0 && host.size <= MAX_HOST;
}

static bool parse_address(struct server *server, struct ibid_span rest, struct ibid_error *error)
{
    const struct ibid_url url = ibid_url_split_after_scheme(rest);
    const bool is_ipv6 = url.host.data != url.authority.data;
    uint64_t port = DEFAULT_PORT;

    if (url.target.size || !is_host(url.host, is_ipv6 ? ":.%" : "-_."))
        return ibid_fail(error, "the host must be a name, an address, or an IPv6 address in brackets");
    if (url.port.size && (!ibid_span_to_number(url.port, &port) || port == 0 || port > UINT16_MAX))
        return ibid_fail(error, "the port must be from 1 to 65535; write several servers as a list");
    snprintf(server->host, sizeof server->host, "%.*s", IBID_SPAN_ARGS(url.host));
    snprintf(server->url, sizeof server->url, is_ipv6 ? "%s://[%s]:%hu" : "%s://%s:%hu",
             server->is_tls ? "tls" : "nats", server->host, (unsigned short)port);
    return true;
}

bool server_parse(struct server *server, const char *url, struct ibid_error *error)
{
    struct ibid_span rest = ibid_span_trim(ibid_span_of(url));

    *server = (struct server){.is_tls = take_scheme(&rest, "tls://")};
    if (!check_fit_to_send(rest, error))
        return false;
    if (!server->is_tls)
        take_scheme(&rest, "nats://");
    if (memmem(rest.data, rest.size, "://", 3))
        return ibid_fail(error, "it must be one nats:// or tls:// URL; write several servers as a list");
    if (rest.size && rest.data[rest.size - 1] == '/')
        rest.size--;

    /* Unlike in other URLs, a password may hold a bare '/', '?' or '#'. */
    const char *at_sign = memrchr(rest.data, '@', rest.size);
    if (at_sign) {
        const struct ibid_span login = ibid_span_between(rest.data, at_sign);
        if (!login_parse(&server->login, login, true, error))
            return false;
        rest = ibid_span_after(rest, login.size + 1);
    }
    return parse_address(server, rest, error);
}
