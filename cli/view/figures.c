#include "cli/view/figures.h"

static bool is_known(struct ibid_buffer *out, const json_t *value)
{
    if (value && !json_is_null(value))
        return true;
    ibid_buffer_add_byte(out, '-');
    return false;
}

static void add_item(struct ibid_buffer *out, const json_t *item)
{
    if (json_is_integer(item))
        ibid_buffer_printf(out, "%lld", json_integer_value(item));
    for (size_t i = 0; i < json_string_length(item); i++) {
        const unsigned char byte = (unsigned char)json_string_value(item)[i];
        ibid_buffer_printf(out, byte < ' ' || byte > '~' ? "\\x%02x" : "%c", byte);
    }
}

void figure_plain(struct ibid_buffer *out, const json_t *value)
{
    if (!is_known(out, value))
        return;
    add_item(out, value);
    for (size_t i = 0; i < json_array_size(value); i++) {
        ibid_buffer_add(out, ibid_span_of(i ? ", " : ""));
        add_item(out, json_array_get(value, i));
    }
}

void add_size(struct ibid_buffer *out, double bytes)
{
    static const char *const units[] = {"B", "KB", "MB", "GB", "TB", "PB", "EB"};
    size_t unit = 0;

    for (; bytes >= 999.5 && unit + 1 < IBID_COUNT_OF(units); unit++)
        bytes /= 1000;
    ibid_buffer_printf(out, "%.3g %s", bytes, units[unit]);
}

void figure_bytes(struct ibid_buffer *out, const json_t *bytes)
{
    if (is_known(out, bytes))
        add_size(out, json_number_value(bytes));
}

void figure_duration(struct ibid_buffer *out, const json_t *seconds)
{
    static const struct unit {
        double seconds;
        const char *name;
    } units[] = {{86400, "d"}, {3600, "h"}, {60, "min"}, {1, "s"}};
    const struct unit *unit = units;

    while (unit->seconds > 1 && json_number_value(seconds) < 2 * unit->seconds)
        unit++;
    if (is_known(out, seconds))
        ibid_buffer_printf(out, "%.0f %s", json_number_value(seconds) / unit->seconds, unit->name);
}

void figure_round_trip(struct ibid_buffer *out, const json_t *milliseconds)
{
    const double value = json_number_value(milliseconds);

    if (is_known(out, milliseconds))
        ibid_buffer_printf(out, value < 100 ? "%.1f ms" : "%.0f ms", value);
}

/* Rounded down, so that it never claims 100%. */
void add_saving(struct ibid_buffer *out, double link_bytes, double http_bytes)
{
    if (http_bytes <= 0)
        ibid_buffer_add_byte(out, '-');
    else if (link_bytes > http_bytes)
        ibid_buffer_add(out, IBID_SPAN("none"));
    else
        ibid_buffer_printf(out, "%.1f%%", (int)(1000 * (1 - link_bytes / http_bytes)) / 10.0);
}
