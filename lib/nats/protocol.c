#include "protocol.h"

#include <jansson.h>
#include <stdio.h>
#include <sys/param.h>

#define CRLF "\r\n"

enum { MAX_MESSAGE_WORDS = 5 };

static struct ibid_span cut_word(struct ibid_span *line)
{
    size_t size = 0;

    while (size < line->size && line->data[size] != ' ' && line->data[size] != '\t')
        size++;
    const struct ibid_span word = ibid_span(line->data, size);
    *line = ibid_span_trim(ibid_span_after(*line, size));
    return word;
}

/* The line is SUBJECT ID [REPLY] SIZE. With headers, their size comes before SIZE, which includes them. */
static enum verb read_message(struct ibid_span line, bool has_headers, struct ibid_span *rest,
                              struct ibid_nats_message *message)
{
    const size_t least = has_headers ? 4 : 3;
    struct ibid_span words[MAX_MESSAGE_WORDS] = {0};
    size_t count = 0;
    uint64_t headers_size = 0;
    uint64_t size;

    while (line.size && count <= least)
        words[count++] = cut_word(&line);
    if (line.size || count < least || !ibid_span_to_number(words[count - 1], &size) || size > MAX_MESSAGE ||
        (has_headers && !ibid_span_to_number(words[count - 2], &headers_size)) || headers_size > size)
        return VERB_MALFORMED;
    if (rest->size < size + strlen(CRLF))
        return VERB_INCOMPLETE;
    if (!ibid_span_starts_with(ibid_span_after(*rest, (size_t)size), CRLF))
        return VERB_MALFORMED;
    *message = (struct ibid_nats_message){
        .subject = words[0],
        .reply = count > least ? words[2] : IBID_SPAN(""),
        .body = ibid_span_between(rest->data + headers_size, rest->data + size),
    };
    *rest = ibid_span_after(*rest, (size_t)size + strlen(CRLF));
    return VERB_MSG;
}

static enum verb verb_of(struct ibid_span word)
{
    static const struct {
        const char *word;
        enum verb verb;
    } verbs[] = {{"MSG", VERB_MSG},   {"HMSG", VERB_MSG}, {"INFO", VERB_INFO}, {"PING", VERB_PING},
                 {"PONG", VERB_PONG}, {"+OK", VERB_OK},   {"-ERR", VERB_ERR}};

    for (size_t i = 0; i < IBID_COUNT_OF(verbs); i++)
        if (ibid_span_is_nocase(word, verbs[i].word))
            return verbs[i].verb;
    return VERB_MALFORMED;
}

struct operation operation_read(struct ibid_span *rest)
{
    const char *end = rest->size ? memchr(rest->data, '\n', MIN(rest->size, MAX_LINE)) : NULL;

    if (!end)
        return (struct operation){.verb = rest->size < MAX_LINE ? VERB_INCOMPLETE : VERB_MALFORMED};
    struct ibid_span line = ibid_span_trim(ibid_span_between(rest->data, end));
    struct ibid_span after = ibid_span_between(end + 1, rest->data + rest->size);
    const struct ibid_span word = cut_word(&line);
    struct operation operation = {.verb = verb_of(word), .text = line};

    if (operation.verb == VERB_MSG)
        operation.verb = read_message(line, ibid_span_is_nocase(word, "HMSG"), &after, &operation.message);
    if (operation.verb == VERB_ERR && line.size >= 2 && line.data[0] == '\'' &&
        line.data[line.size - 1] == '\'')
        operation.text = ibid_span(line.data + 1, line.size - 2);
    if (operation.verb != VERB_INCOMPLETE && operation.verb != VERB_MALFORMED)
        *rest = after;
    return operation;
}

bool info_read(struct info *info, struct ibid_span json, struct ibid_error *error)
{
    json_t *object = json_loadb(json.data, json.size, JSON_DECODE_INT_AS_REAL, NULL);
    const double max_payload = json_number_value(json_object_get(object, "max_payload"));
    const char *nonce = json_string_value(json_object_get(object, "nonce"));

    *info = (struct info){.max_payload = max_payload >= 1 ? (size_t)MIN(max_payload, MAX_MESSAGE) : 0,
                          .requires_tls = json_is_true(json_object_get(object, "tls_required")),
                          .offers_tls = json_is_true(json_object_get(object, "tls_available"))};
    /* One that looks like JSON could be a claim that a server wants our signature on. */
    if (nonce && nonce[0] != '{' && strlen(nonce) < sizeof info->nonce)
        snprintf(info->nonce, sizeof info->nonce, "%s", nonce);
    json_decref(object);
    return info->max_payload || ibid_fail(error, "its INFO states no max_payload");
}

/* A login holds nothing that JSON would have to escape. */
static void add_member(struct ibid_buffer *out, const char *name, const char *text)
{
    if (*text)
        ibid_buffer_printf(out, ",\"%s\":\"%s\"", name, text);
}

void connect_write(struct ibid_buffer *out, const struct login *login, const char *nonce, bool has_no_echo)
{
    ibid_buffer_printf(out, "CONNECT {\"verbose\":false,\"headers\":true,\"no_responders\":true%s",
                       has_no_echo ? ",\"echo\":false" : "");
    if (login->has_key) {
        const struct nkey_proof proof = nkey_sign(&login->key, ibid_span_of(nonce));
        add_member(out, *login->user ? "jwt" : "nkey", *login->user ? login->user : proof.public_key);
        add_member(out, "sig", proof.signature);
    } else {
        add_member(out, "user", login->user);
        add_member(out, *login->user ? "pass" : "auth_token", login->secret);
    }
    ibid_buffer_add(out, IBID_SPAN("}" CRLF));
}

void subscribe_write(struct ibid_buffer *out, const char *subject, const char *queue, size_t id)
{
    ibid_buffer_printf(out, "SUB %s%s%s %zu" CRLF, subject, queue ? " " : "", queue ? queue : "", id);
}

static bool is_one_word(struct ibid_span text)
{
    for (size_t at = 0; at < text.size; at++)
        if ((unsigned char)text.data[at] <= ' ')
            return false;
    return true;
}

void publish_write(struct ibid_buffer *out, struct ibid_span head, const struct ibid_nats_message *message)
{
    if (!message->subject.size || !is_one_word(message->subject) || !is_one_word(message->reply))
        return;
    ibid_buffer_printf(out, "PUB %.*s%s%.*s %zu" CRLF, IBID_SPAN_ARGS(message->subject),
                       message->reply.size ? " " : "", IBID_SPAN_ARGS(message->reply),
                       head.size + message->body.size);
    ibid_buffer_add(out, head);
    ibid_buffer_add(out, message->body);
    ibid_buffer_add(out, IBID_SPAN(CRLF));
}
