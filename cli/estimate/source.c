#include "cli/estimate/source.h"

#include "cli/estimate/fetch.h"
#include "node/links.h"
#include "runtime/runtime.h"

#include <ibid/file.h>
#include <signal.h>

static void on_signal(void *context, unsigned events)
{
    struct reply_source *source = context;

    (void)events;
    source->interrupted = true;
}

static void on_due(void *context)
{
    (void)context;
}

/* Of a node, only what an origin needs: it has no store, and so leaves nothing on the disk. */
static bool open_node(struct ibid_node *node, struct ibid_loop *loop, struct config *config,
                      struct ibid_error *error)
{
    *node = (struct ibid_node){.loop = loop, .config = config, .first_config = config};
    node_init_network(node);
    router_init(&node->router, node, &node->network);
    return (node->router.routing = router_prepare(&node->router, config, NULL, error)) != NULL;
}

static void close_node(struct ibid_node *node)
{
    router_close(&node->router);
    loop_settle(node->loop);
    network_destroy(&node->network);
}

bool reply_source_open(struct reply_source *source, struct config *config, struct ibid_error *error)
{
    if (!(source->loop = reactor_new(error)))
        return false;
    signal(SIGPIPE, SIG_IGN);
    source->signals[0] = reactor_watch_signal(source->loop, SIGINT, on_signal, source);
    source->signals[1] = reactor_watch_signal(source->loop, SIGTERM, on_signal, source);
    ibid_timer_init(&source->pause, source->loop, on_due, NULL);
    return open_node(&source->node, source->loop, config, error);
}

void reply_source_close(struct reply_source *source)
{
    if (!source->loop)
        return;
    ibid_timer_stop(&source->pause);
    close_node(&source->node);
    for (size_t i = 0; i < IBID_COUNT_OF(source->signals); i++)
        ibid_watch_free(source->signals[i]);
    reactor_free(source->loop);
    ibid_buffer_free(&source->text);
}

static bool read_reply(const char *file, struct ibid_buffer *text, struct ibid_error *error)
{
    text_begin(text, &(struct ibid_head){.status = 200});
    text_end_head(text);
    const size_t head_size = text->size;
    if (ibid_file_read(file, MAX_TEXT_SIZE, text, error))
        return text->size > head_size || ibid_fail(error, "%s is empty", file);
    return ibid_fail(error, "%s%s", error->text,
                     strchr(file, ':') && text->size == head_size ? "; a URL begins with http://" : "");
}

bool reply_source_next(struct reply_source *source, struct message *reply, struct ibid_error *error)
{
    const char *file = source->files ? source->files[source->taken] : NULL;

    while (ibid_timer_running(&source->pause) && !source->interrupted)
        reactor_turn(source->loop);
    if (source->interrupted)
        return ibid_fail(error, "interrupted");
    /* Files are not waited for, but the loop must turn between them to notice a signal. */
    ibid_timer_start(&source->pause, file ? 1 : source->every);
    source->taken++;
    source->text.size = 0;
    return (file ? read_reply(file, &source->text, error)
                 : fetch(&source->node, source->request, &source->interrupted, &source->text, error)) &&
           (text_parse(ibid_buffer_span(&source->text), reply) ||
            ibid_fail(error, "%s is larger than %d MiB with its head, or has a head that HTTP does not allow",
                      file ? file : "the reply", MAX_TEXT_SIZE >> 20));
}
