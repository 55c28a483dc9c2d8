/* Gathers the textual parts of a message, however they were split on arrival, and refuses the bytes that
 * two parsers might read differently. What arrives in one piece is not copied. */
#ifndef HTTP_LINES_H
#define HTTP_LINES_H

#include <ibid/buffer.h>

/* Zeroed, it is ready. */
struct lines {
    struct ibid_buffer held;
    size_t count; /* of whole lines so far */
    bool in_line;
    bool after_return;
    bool handed_over;
};

/* The last two refuse no byte. To the last, a line that has only CRs is blank. */
enum lines_goal { LINES_ONE, LINES_UNTIL_BLANK, LINES_ANY_ONE, LINES_ANY_UNTIL_BLANK };
enum lines_result { LINES_WHOLE, LINES_PARTIAL, LINES_TOO_LONG, LINES_CONTROL_BYTE, LINES_FOLDED };

/* Takes from `input` until the goal is met, up to IBID_MAX_HEAD_SIZE. `text` lasts until the next call to
 * this header, or as long as the input if that is less. */
enum lines_result lines_gather(struct lines *lines, enum lines_goal goal, struct ibid_span *input,
                               struct ibid_span *text);

/* Whether something has been begun and not finished. */
bool lines_partial(const struct lines *lines);

/* Frees what is held, leaving `lines` ready. */
void lines_clear(struct lines *lines);

#endif
