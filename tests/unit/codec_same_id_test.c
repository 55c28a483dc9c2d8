/* The expected bytes were computed with Python's hashlib and hmac. */
#include "codec/coding.h"
#include "codec_rig.h"

#define SAME_ID_KEY                                                                                          \
    "\x57\xb1\x96\x04\x41\x15\x2b\x58\x09\xc4\xed\xa2\xd4\xcf\x1a\xef"                                       \
    "\x1c\x0f\x1b\xbc\xcd\x53\x6e\x1e\x75\x4e\x41\x00\x9b\x07\xf8\xc5"
#define REQ_HASH "\xcb\x69\x4a\x57\xbc\x5b\xf2\x8b\x4c\xff\x5a\x2b\x72\xbd\xb6\x68"
#define SAME_ID "\x6c\xf7\x26\xef\x04\x85\xc0\x2c\x45\xd5\xff\x54\x5b\x34\xac\xfc"

struct end {
    struct reference_pool pool;
    struct references references;
    struct coding coding;
};

static void open_end(struct end *end, enum role role)
{
    reference_pool_init(&end->pool, json_and_raw(), 1 << 20);
    references_init(&end->references, &end->pool, "peer", role);
    end->coding =
        (struct coding){.references = &end->references, .signer = signer_new((const uint8_t *)SAME_ID_KEY)};
}

static void close_end(struct end *end)
{
    coding_close(&end->coding);
    signer_free(end->coding.signer);
    references_destroy(&end->references);
}

TEST(the_same_id_key_is_hkdf_of_the_secret)
{
    uint8_t secret[KEY_SIZE], key[KEY_SIZE];

    for (size_t i = 0; i < KEY_SIZE; i++)
        secret[i] = (uint8_t)i;
    derive_key(secret, "ibid 1 same_id", key, sizeof key);
    ASSERT_BYTES(ibid_span(key, sizeof key), SAME_ID_KEY);
}

TEST(same_id_is_the_hmac_of_req_hash_and_the_replys_digest_and_both_are_verified)
{
    struct document *request = document_of("GET /tanks HTTP/1.1\r\nHost: shore\r\n\r\n");
    struct document *reply = document_of("200\r\nServer: x\r\n\r\n[1, 2]");
    struct encoding out = {0}, back = {0};
    struct end asker, answerer;

    open_end(&asker, ROLE_ASKER);
    open_end(&answerer, ROLE_ANSWERER);
    request_plan(&asker.coding, request, &out);
    request_commit(&asker.coding, &out);
    ASSERT_BYTES(ibid_span(out.coded.id, ID_SIZE), REQ_HASH);
    struct coded changed = out.coded;
    changed.bytes = IBID_SPAN("GET /pumps HTTP/1.1\r\nHost: shore\r\n\r\n");
    CU_ASSERT(!request_receive(&answerer.coding, &changed));
    CU_ASSERT_FATAL(request_receive(&answerer.coding, &out.coded));

    reply_plan(&answerer.coding, reply, LIKENESS_EXACT, &back);
    ASSERT_BYTES(ibid_span(back.coded.id, ID_SIZE), SAME_ID);
    changed = back.coded;
    changed.status = 201;
    CU_ASSERT(!reply_receive(&asker.coding, &changed));
    struct document *received = reply_receive(&asker.coding, &back.coded);
    CU_ASSERT(received && ibid_span_equal(received->text, reply->text));

    document_release(received);
    document_release(request);
    document_release(reply);
    encoding_clear(&out);
    encoding_clear(&back);
    close_end(&asker);
    close_end(&answerer);
}
