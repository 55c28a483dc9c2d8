// A plugin of each kind in C++. -DNAME='"..."' and one of -DHANDLER, -DFILTER and so on choose which.
#include <ibid/filter.h>
#include <ibid/handler.h>
#include <ibid/store.h>
#include <ibid/table.h>
#include <ibid/transport.h>

#include <cstdlib>

namespace
{

struct settings {
    const char *word;
    uint64_t depth;
};

const ibid_option rows[] = {
    {IBID_REQUIRED_OPTION(settings, word, TEXT), .help = "Any word"},
    {IBID_OPTION(settings, depth, NUMBER), .fallback = "3", .most = 9, .help = "Any digit"},
    {},
};

struct item {
    ibid_list in_list;
    ibid_table_link in_table;
};

// Here to show that the macros compile.
[[maybe_unused]] void visit(ibid_list *list, ibid_table *table)
{
    IBID_LIST_EACH (each, list, item, in_list)
        ibid_list_remove(&IBID_OWNER(&each->in_table, item, in_table)->in_list);
    IBID_TABLE_EACH (each, table, 0, item, in_table)
        ibid_list_append(list, &each->in_list);
}

} // namespace

#define COMMON .name = NAME, .summary = "Written in C++", .options = {rows, sizeof(settings)}

#if defined(HANDLER)
IBID_HANDLER(
    COMMON, .split = [](const void *, struct ibid_span body, ibid_splitter *out) {
        for (struct ibid_span cell; ibid_span_cut(&body, ',', &cell);)
            ibid_field(out, cell);
        return true;
    });
#elif defined(FILTER)
IBID_FILTER(
    COMMON, .request = [](ibid_exchange *exchange, const ibid_head *) {
        const ibid_head reply = {.status = 200, .headers = IBID_SPAN("Language: C++\r\n")};
        ibid_answer(exchange, &reply, ibid_span_of(static_cast<const settings *>(exchange->settings)->word));
    });
#elif defined(TRANSPORT)
IBID_TRANSPORT(
    COMMON, .open = [](ibid_link *link, const void *, ibid_error *) -> void * { return link; },
    .close = [](void *) {}, .describe = [](void *, ibid_line *line) { line->mtu = 1200; },
    .send = [](void *, struct ibid_span, struct ibid_span) {});
#elif defined(STORE)
IBID_STORE(
    COMMON, .open = [](const void *, const char *, ibid_error *) { return ibid_alloc(1); },
    .apply = [](void *, const ibid_change *, size_t, bool, ibid_error *) { return true; },
    .scan = [](void *, struct ibid_span, ibid_store_visitor *, void *, ibid_error *) { return true; },
    .close = free, .is_volatile = true);
#elif defined(SERVICE)
IBID_SERVICE(
    COMMON, .start = [](ibid_node *node, const void *, ibid_error *) -> void * { return node; },
    .stop = [](void *) { ibid_log(IBID_INFO, NAME " has stopped"); });
#endif
