/* What the far end must know of the pipeline that asks. It crosses as the request's first header, which no
 * client can set and no origin sees. */
#ifndef CODEC_HOP_OPTIONS_H
#define CODEC_HOP_OPTIONS_H

#include <ibid/buffer.h>

#define HOP_HEADER "Ibid-Hop"

/* Which frames go first when several wait. The order here is PRIORITY_NAMES's, with the default first. */
enum priority { PRIORITY_NORMAL, PRIORITY_HIGH, PRIORITY_LOW, PRIORITY_BULK, PRIORITIES };

#define PRIORITY_NAMES "normal|high|low|bulk"

/* Which queued write a request is. */
struct mark {
    uint64_t series; /* 0 if it is none */
    uint64_t number;
    bool follows;    /* it was sent before the one ahead was answered, and must wait for that to run */
    bool idempotent; /* it may be run again when its fate is unknown */
};

struct hop_options {
    bool semantic; /* only then do the next four cross */
    uint32_t template_id;
    struct ibid_span handlers; /* labels, separated by commas */
    bool names_user;           /* `user` chooses the lane, in place of the request's credentials */
    uint64_t user;
    bool exact;
    bool probe;
    bool no_collapse;
    bool essential;
    enum priority priority;
    struct ibid_span hops;    /* the nodes passed before the sender, separated by commas */
    struct ibid_span service; /* whose call it is; then no pipeline sees it */
    struct mark mark;
    bool was_admitted; /* never crosses: this node has logged the request already, and had room for it */
};

/* Adds the header, unless it would say nothing. */
void hop_options_write(const struct hop_options *hop, struct ibid_buffer *headers);

/* Changes the template of the semantic terms that `headers` begins with. */
void hop_options_rewrite_template(char *headers, uint32_t template_id);

/* Takes the header off the front of `headers`, if it is there. Unknown words are ignored. */
struct hop_options hop_options_take(struct ibid_span *headers);

#endif
