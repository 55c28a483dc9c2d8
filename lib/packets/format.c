#include "packets/format.h"

#include <ibid/bytes.h>
#include <openssl/crypto.h>

/* The first byte is a kind, or for a flow these flags and the count to follow. */
enum { IS_FLOW = 0x80, HAS_SEGMENT = 0x40, HAS_MAP = 0x20, HAS_MORE = 0x10 };
enum { OPEN_VERSION = 1, PACKET_TAG_SIZE = 8 };

enum packet_kind packet_kind(struct ibid_span packet)
{
    const unsigned first = packet.size ? (unsigned char)packet.data[0] : KIND_NONE;
    return first & IS_FLOW ? KIND_FLOW : first < KIND_FLOW ? (enum packet_kind)first : KIND_NONE;
}

/* The tag also covers who sent it, so that an echo is refused, and the numbers in full, so that an old packet
 * is. */
static void make_tag(struct signer *signer, bool from_dialler, const struct flow *flow, struct ibid_span body,
                     uint8_t tag[TAG_SIZE])
{
    uint8_t unsent[1 + 8 + 8] = {from_dialler};

    if (flow) {
        ibid_store_big(unsent + 1, flow->awaited, 8);
        ibid_store_big(unsent + 9, flow->has_segment ? flow->number : 0, 8);
    }
    signer_sign(signer, ibid_span(unsent, sizeof unsent), body, tag);
}

static void add_tag(const struct seal *seal, const struct flow *flow, struct ibid_buffer *out)
{
    uint8_t tag[TAG_SIZE];

    make_tag(seal->signer, seal->dialled, flow, ibid_buffer_span(out), tag);
    ibid_buffer_add(out, ibid_span(tag, PACKET_TAG_SIZE));
}

static struct ibid_span body_of(struct ibid_span packet)
{
    return ibid_span(packet.data, packet.size > PACKET_TAG_SIZE ? packet.size - PACKET_TAG_SIZE : 0);
}

static bool is_genuine(const struct seal *seal, const struct flow *flow, struct ibid_span packet)
{
    const struct ibid_span body = body_of(packet);
    uint8_t tag[TAG_SIZE];

    make_tag(seal->signer, !seal->dialled, flow, body, tag);
    return body.size && CRYPTO_memcmp(tag, packet.data + body.size, PACKET_TAG_SIZE) == 0;
}

struct seal seal_make(const struct secret *secret, const uint8_t dialler_nonce[PACKET_NONCE_SIZE],
                      const uint8_t listener_nonce[PACKET_NONCE_SIZE], bool dialled)
{
    struct signer *signer = signer_new(secret->packet_key);
    uint8_t key[KEY_SIZE] = {0};

    signer_sign(signer, ibid_span(dialler_nonce, PACKET_NONCE_SIZE),
                ibid_span(listener_nonce, PACKET_NONCE_SIZE), key);
    signer_free(signer);
    return (struct seal){signer_new(key), dialled};
}

void open_write(const struct secret *secret, const uint8_t nonce[PACKET_NONCE_SIZE], struct ibid_buffer *out)
{
    const struct seal seal = {signer_new(secret->packet_key), true};

    ibid_put_big(out, KIND_OPEN, 1);
    ibid_put_big(out, OPEN_VERSION, 1);
    ibid_buffer_add(out, ibid_span(secret->id, SECRET_ID_SIZE));
    ibid_buffer_add(out, ibid_span(nonce, PACKET_NONCE_SIZE));
    add_tag(&seal, NULL, out);
    signer_free(seal.signer);
}

const struct secret *open_read(const struct keyring *keyring, struct ibid_span packet,
                               uint8_t nonce[PACKET_NONCE_SIZE])
{
    struct ibid_reader in = {.rest = body_of(packet)};
    uint8_t id[SECRET_ID_SIZE];

    ibid_take(&in, 1);
    const uint64_t version = ibid_take_big(&in, 1);
    ibid_take_into(&in, id, sizeof id);
    ibid_take_into(&in, nonce, PACKET_NONCE_SIZE);
    const struct secret *secret =
        in.overrun || version != OPEN_VERSION ? NULL : keyring_find(keyring, id, NULL);
    if (!secret)
        return NULL;
    const struct seal seal = {signer_new(secret->packet_key), false};
    const bool genuine = is_genuine(&seal, NULL, packet);
    signer_free(seal.signer);
    return genuine ? secret : NULL;
}

void accept_write(const struct seal *seal, const uint8_t nonce[PACKET_NONCE_SIZE], struct ibid_buffer *out)
{
    ibid_put_big(out, KIND_ACCEPT, 1);
    ibid_buffer_add(out, ibid_span(nonce, PACKET_NONCE_SIZE));
    add_tag(seal, NULL, out);
}

bool accept_read(const struct secret *secret, const uint8_t nonce[PACKET_NONCE_SIZE], struct ibid_span packet,
                 struct seal *seal)
{
    if (body_of(packet).size < 1 + PACKET_NONCE_SIZE)
        return false;
    *seal = seal_make(secret, nonce, (const uint8_t *)packet.data + 1, true);
    if (is_genuine(seal, NULL, packet))
        return true;
    signer_free(seal->signer);
    return false;
}

void close_write(const struct seal *seal, struct ibid_buffer *out)
{
    ibid_put_big(out, KIND_CLOSE, 1);
    add_tag(seal, NULL, out);
}

bool close_read(const struct seal *seal, struct ibid_span packet)
{
    return is_genuine(seal, NULL, packet);
}

void unknown_write(struct ibid_buffer *out)
{
    ibid_put_big(out, KIND_UNKNOWN, 1);
}

void flow_write(const struct seal *seal, const struct flow *flow, struct ibid_buffer *out)
{
    ibid_put_big(out,
                 IS_FLOW | (flow->has_segment ? HAS_SEGMENT : 0) | (flow->map.size ? HAS_MAP : 0) |
                     (flow->more ? HAS_MORE : 0) | flow->to_follow,
                 1);
    ibid_put_big(out, flow->awaited, 2);
    if (flow->map.size)
        ibid_put_counted(out, flow->map, 1);
    if (flow->has_segment) {
        ibid_put_big(out, flow->number, 2);
        ibid_buffer_add(out, flow->data);
    }
    add_tag(seal, flow, out);
}

static uint64_t nearest(uint64_t expected, uint64_t low_bits)
{
    return expected + (uint64_t)(int16_t)(uint16_t)(low_bits - expected);
}

bool flow_read(const struct seal *seal, struct ibid_span packet, struct flow *flow)
{
    struct ibid_reader in = {.rest = body_of(packet)};
    const uint64_t flags = ibid_take_big(&in, 1);

    flow->has_segment = flags & HAS_SEGMENT;
    flow->more = flags & HAS_MORE;
    flow->to_follow = flags & MOST_TO_FOLLOW;
    flow->awaited = nearest(flow->awaited, ibid_take_big(&in, 2));
    flow->map = flags & HAS_MAP ? ibid_take_counted(&in, 1) : IBID_SPAN("");
    if (flow->has_segment)
        flow->number = nearest(flow->number, ibid_take_big(&in, 2));
    flow->data = in.rest;
    return !in.overrun && is_genuine(seal, flow, packet);
}
