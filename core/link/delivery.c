#include "link/delivery.h"

const struct delivery delivery_fast = {.reply = VERDICT_FULL, .request = VERDICT_FULL, .why_full = "fast"};

static void add_word(struct ibid_buffer *headers, struct ibid_span label, const char *word)
{
    if (word) {
        ibid_buffer_add(headers, label);
        ibid_buffer_add(headers, ibid_span_of(word));
    }
}

void deliver(struct peer *peer, struct ibid_port *port, const struct message *reply,
             const struct delivery *delivery)
{
    struct ibid_head head = reply->head;
    struct ibid_buffer headers = {0};

    ibid_buffer_reserve(&headers, head.headers.size + 256);
    ibid_buffer_add(&headers, head.headers);
    if (!ibid_headers_find(head.headers, "Date", NULL))
        ibid_headers_add_date(&headers, ibid_loop_date(peer->network->loop));
    head.headers = ibid_buffer_span(&headers);
    peer->http_bytes += head_http_size(&head) + reply->body.size;
    peer->verdicts[delivery->reply]++;

    add_word(&headers, IBID_SPAN(VERDICT_HEADER ": "), verdict_name(delivery->reply));
    add_word(&headers, IBID_SPAN("; handler="), delivery->handler);
    add_word(&headers, IBID_SPAN("; request="), verdict_name(delivery->request));
    add_word(&headers, IBID_SPAN("; why="), delivery->reply == VERDICT_FULL ? delivery->why_full : NULL);
    ibid_buffer_add(&headers, IBID_SPAN("\r\n"));
    head.headers = ibid_buffer_span(&headers);
    ibid_port_send(port, &head, reply->body);
    ibid_buffer_free(&headers);
}
