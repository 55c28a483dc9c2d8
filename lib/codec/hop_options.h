/* What the far end must know of how a request is to be carried. It crosses as the request's first header,
 * which no client can set and no origin sees. */
#ifndef CODEC_HOP_OPTIONS_H
#define CODEC_HOP_OPTIONS_H

#include <ibid/buffer.h>
#include <ibid/head.h>
#include <ibid/hop.h>

#define HOP_HEADER "Ibid-Hop"

/* In the order of enum ibid_priority. */
#define PRIORITY_NAMES "normal|high|low|bulk"
#define PRIORITIES (IBID_PRIORITY_BULK + 1)

struct hop_options {
    bool semantic; /* only then do the next four cross */
    uint32_t template_id;
    struct ibid_span handlers; /* labels, separated by commas */
    bool names_user;           /* `user` chooses the lane, in place of the request's credentials */
    uint64_t user;
    bool exact;
    bool essential;
    enum ibid_priority priority;
    struct ibid_span hops;    /* the nodes passed before the sender, separated by commas */
    struct ibid_span service; /* whose call it is, if it is not a client's request */
    struct ibid_span words;   /* plugins'; in what has been taken, the words above are still among them */
    uint64_t counter;
};

/* Adds the header, unless it would say nothing. */
void hop_options_write(const struct hop_options *hop, struct ibid_buffer *headers);

/* Changes the template of the semantic options that `headers` begins with. */
void hop_options_rewrite_template(char *headers, uint32_t template_id);

/* Takes the header off the front of `headers`, if it is there. */
struct hop_options hop_options_take(struct ibid_span *headers);

/* Adds plugins' words to `out`, but for the one called `except`, which may be NULL. */
void hop_words_copy(struct ibid_span words, const char *except, struct ibid_buffer *out);

/* Whether a plugin may set this word. `value` may be NULL. */
bool hop_word_is_valid(const char *name, const char *value);

#endif
