/* Values of a status as people read them. Each adds one value to `out`, or a dash if it is null or NULL. */
#ifndef CLI_VIEW_FIGURES_H
#define CLI_VIEW_FIGURES_H

#include <ibid/buffer.h>
#include <jansson.h>

typedef void figure_writer(struct ibid_buffer *out, const json_t *value);

/* A string, a whole number, or a list of them. It adds only printable ASCII, and any other byte as \xNN,
 * since a peer's or a client's words must not be able to drive the terminal. */
void figure_plain(struct ibid_buffer *out, const json_t *value);

void figure_bytes(struct ibid_buffer *out, const json_t *bytes);
void figure_duration(struct ibid_buffer *out, const json_t *seconds);
void figure_round_trip(struct ibid_buffer *out, const json_t *milliseconds);

void add_size(struct ibid_buffer *out, double bytes);
void add_saving(struct ibid_buffer *out, double link_bytes, double http_bytes);

/* Zero if there is none. */
static inline double number_at(const json_t *object, const char *member)
{
    return json_number_value(json_object_get(object, member));
}

#endif
