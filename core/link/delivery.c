#include "link/delivery.h"

const struct delivery delivery_fast = {.reply = VERDICT_FULL, .request = VERDICT_FULL, .why_full = "fast"};

static void add_word(struct ibid_buffer *headers, struct ibid_span label, const char *word)
{
    if (word) {
        ibid_buffer_add(headers, label);
        ibid_buffer_add(headers, ibid_span_of(word));
    }
}

void deliver_reply_head(struct peer *peer, struct ibid_port *port, const struct ibid_head *reply,
                        const struct delivery *delivery)
{
    struct ibid_head head = *reply;
    struct ibid_buffer headers = {0};

    ibid_buffer_reserve(&headers, head.headers.size + 256);
    ibid_buffer_add(&headers, head.headers);
    if (!ibid_headers_find(head.headers, "Date", NULL))
        ibid_headers_add_date(&headers, ibid_loop_date(peer->network->loop));
    head.headers = ibid_buffer_span(&headers);
    peer->http_bytes += head_http_size(&head);
    peer->verdicts[delivery->reply]++;

    add_word(&headers, IBID_SPAN(VERDICT_HEADER ": "), verdict_name(delivery->reply));
    add_word(&headers, IBID_SPAN("; handler="), delivery->handler);
    add_word(&headers, IBID_SPAN("; request="), verdict_name(delivery->request));
    add_word(&headers, IBID_SPAN("; why="), delivery->reply == VERDICT_FULL ? delivery->why_full : NULL);
    ibid_buffer_add(&headers, IBID_SPAN("\r\n"));
    head.headers = ibid_buffer_span(&headers);
    ibid_port_send_head(port, &head);
    ibid_buffer_free(&headers);
}

void deliver(struct peer *peer, struct ibid_port *port, const struct message *reply,
             const struct delivery *delivery)
{
    peer->http_bytes += reply->body.size;
    deliver_reply_head(peer, port, &reply->head, delivery);
    ibid_port_send_data(port, reply->body);
    ibid_port_send_end(port, IBID_SPAN(""));
}
