#include "service/report.h"

#include <inttypes.h>

static void put_size(struct ibid_buffer *line, double bytes)
{
    static const char *const units[] = {"bytes", "kB", "MB", "GB"};
    size_t unit = 0;

    for (; bytes >= 1000 && unit + 1 < IBID_COUNT_OF(units); unit++)
        bytes /= 1000;
    ibid_buffer_printf(line, "%.*f %s", unit > 0, bytes, units[unit]);
}

static void put_count(struct ibid_buffer *line, const char *before, uint64_t count, const char *noun)
{
    ibid_buffer_printf(line, "%s%" PRIu64 " %s%s", before, count, noun, count == 1 ? "" : "s");
}

static void put_direction(struct ibid_buffer *line, const struct tally *tally, bool is_outward,
                          uint64_t bytes)
{
    const struct {
        const struct flow *flow;
        const char *noun;
    } kinds[] = {{&tally->artifacts, "artifact"},
                 {&tally->unversioned, "unversioned file"},
                 {&tally->rows, "row"},
                 {&tally->settings, "setting"}};

    for (size_t i = 0; i < IBID_COUNT_OF(kinds); i++) {
        const uint64_t count = is_outward ? kinds[i].flow->sent : kinds[i].flow->received;
        if (i == 0)
            put_count(line, is_outward ? "sent " : "received ", count, kinds[i].noun);
        else if (count)
            put_count(line, ", ", count, kinds[i].noun);
    }
    ibid_buffer_add(line, IBID_SPAN(" ("));
    put_size(line, (double)bytes);
    ibid_buffer_add(line, IBID_SPAN("); "));
}

static uint64_t bytes_in(const struct carrier *carrier)
{
    return carrier->bytes_received + carrier->bytes_arriving;
}

static struct ibid_buffer both_directions(const struct tally *tally, const struct carrier *carrier)
{
    struct ibid_buffer line = {0};

    put_direction(&line, tally, false, bytes_in(carrier));
    put_direction(&line, tally, true, carrier->bytes_sent);
    return line;
}

static char *as_text(struct ibid_buffer *line)
{
    ibid_buffer_add_byte(line, '\0');
    return line->data;
}

char *report_progress(const struct tally *tally, const struct carrier *carrier, uint64_t elapsed)
{
    if (tally->linked < tally->to_link)
        return ibid_format("linking: %" PRIuFAST64 " of %" PRIuFAST64, tally->linked, tally->to_link);
    if (tally->checked && !tally->to_link)
        return ibid_format("checking: %" PRIuFAST64 " of %" PRIuFAST64, tally->checked,
                           tally->artifacts.received);

    struct ibid_buffer line = both_directions(tally, carrier);
    put_size(&line, (double)(carrier->bytes_sent + bytes_in(carrier)) * IBID_SECOND / (double)elapsed);
    ibid_buffer_add(&line, IBID_SPAN("/s"));
    return as_text(&line);
}

char *report_summary(const struct tally *tally, const struct carrier *carrier, uint64_t elapsed)
{
    struct ibid_buffer line = both_directions(tally, carrier);

    put_count(&line, "", tally->rounds, "round");
    ibid_buffer_printf(&line, " in %.1f s", (double)elapsed / IBID_SECOND);
    return as_text(&line);
}
