#include "../../plugins/files/format/chunker.h"
#include "files_rig.h"
#include "runner.h"

#include <stdlib.h>

static bool survives(const struct shelf *shelf, const struct record *record)
{
    struct ibid_buffer bytes = {0};
    struct record got;

    record_write(record, &shelf->owner, &bytes);
    const bool read = record_read(ibid_buffer_span(&bytes), &got);
    ibid_buffer_free(&bytes);
    return read;
}

TEST(a_record_comes_back_as_it_was_written)
{
    struct shelf shelf = shelf_new();
    const struct chunk chunks[] = {chunk_of(IBID_SPAN("one")), chunk_of(IBID_SPAN("three"))};
    const struct record record = {.space = numbered_digest(1),
                                  .signed_at = 1700000000123,
                                  .path = IBID_SPAN("logs/café one.txt"),
                                  .readers = {false, 1, &shelf.owner.account},
                                  .mode = 0640,
                                  .modified = {-5, 999999999},
                                  .chunks = chunks,
                                  .chunk_count = 2};
    struct ibid_buffer bytes = {0};
    struct record got;

    record_write(&record, &shelf.owner, &bytes);
    CU_ASSERT_FATAL(record_read(ibid_buffer_span(&bytes), &got));
    CU_ASSERT(digests_equal(&got.space, &record.space) && got.signed_at == record.signed_at);
    CU_ASSERT(ibid_span_equal(got.path, record.path) && readers_equal(&got.readers, &record.readers));
    CU_ASSERT(got.mode == 0640 && got.modified.tv_sec == -5 && got.modified.tv_nsec == 999999999);
    CU_ASSERT(got.kind == RECORD_FILE && got.size == 8 && got.chunk_count == 2);
    CU_ASSERT(memcmp(got.chunks, chunks, sizeof chunks) == 0);
    for (size_t size = 0; size < bytes.size; size++)
        CU_ASSERT_FALSE(record_read(ibid_span(bytes.data, size), &got));
    ibid_buffer_free(&bytes);
    shelf_remove(&shelf);
}

TEST(every_kind_comes_back_and_has_the_flags_that_the_manual_gives)
{
    enum { FLAGS_AT = 1 + DIGEST_SIZE };
    struct shelf shelf = shelf_new();
    const struct {
        struct record record;
        char flags;
    } cases[] = {{{.kind = RECORD_FILE, .mode = 1}, 0},
                 {{.kind = RECORD_DELETION}, 1},
                 {{.kind = RECORD_DELETION, .is_confirmed = true}, 1},
                 {{.kind = RECORD_DELETION, .is_displaced = true}, 5},
                 {{.kind = RECORD_DIRECTORY, .mode = 01750}, 5},
                 {{.kind = RECORD_LINK}, 5}};

    for (size_t i = 0; i < IBID_COUNT_OF(cases); i++) {
        struct record sent = cases[i].record, got;
        struct ibid_buffer bytes = {0};
        sent.path = IBID_SPAN("a");
        sent.signed_at = 1;
        record_write(&sent, &shelf.owner, &bytes);
        CU_ASSERT_FATAL(record_read(ibid_buffer_span(&bytes), &got));
        CU_ASSERT_EQUAL(bytes.data[FLAGS_AT], cases[i].flags);
        CU_ASSERT(got.kind == sent.kind && got.mode == sent.mode);
        CU_ASSERT(got.is_displaced == sent.is_displaced && got.is_confirmed == sent.is_confirmed);
        ibid_buffer_free(&bytes);
    }
    shelf_remove(&shelf);
}

TEST(a_signature_holds_for_its_owner_and_covers_every_byte)
{
    struct shelf shelf = shelf_new();
    struct shelf other = shelf_new();
    struct ibid_buffer bytes = {0};

    record_write(&(struct record){.signed_at = 1, .path = IBID_SPAN("a")}, &shelf.owner, &bytes);
    CU_ASSERT(record_is_signed_by(ibid_buffer_span(&bytes), &shelf.owner.account));
    CU_ASSERT_FALSE(record_is_signed_by(ibid_buffer_span(&bytes), &other.owner.account));
    for (size_t i = 0; i < bytes.size; i++) {
        bytes.data[i] ^= 1;
        CU_ASSERT_FALSE(record_is_signed_by(ibid_buffer_span(&bytes), &shelf.owner.account));
        bytes.data[i] ^= 1;
    }
    ibid_buffer_free(&bytes);
    shelf_remove(&shelf);
    shelf_remove(&other);
}

TEST(a_record_whose_path_could_leave_its_folder_is_refused)
{
    static const char *const unsafe[] = {"",  "/a",  "a/",   "..",          "../a",          "a/../../b",
                                         ".", "a/.", "a//b", DRAFTS_FOLDER, "a/.IBID-Drafts"};
    static const char *const safe[] = {"a", "..a/b..", ".hidden", "..."};
    struct shelf shelf = shelf_new();

    for (size_t i = 0; i < IBID_COUNT_OF(unsafe); i++)
        CU_ASSERT_FALSE(survives(&shelf, &(struct record){.signed_at = 1, .path = ibid_span_of(unsafe[i])}));
    for (size_t i = 0; i < IBID_COUNT_OF(safe); i++)
        CU_ASSERT(survives(&shelf, &(struct record){.signed_at = 1, .path = ibid_span_of(safe[i])}));
    CU_ASSERT_FALSE(survives(&shelf, &(struct record){.signed_at = 1, .path = IBID_SPAN("..\0a")}));
    shelf_remove(&shelf);
}

TEST(a_record_past_a_limit_is_refused)
{
    static const struct account crowd[MAX_READERS + 1];
    static const struct chunk empty;
    const struct ibid_span path = IBID_SPAN("a");
    const struct record records[] = {
        {.path = path, .signed_at = 0},
        {.path = path, .signed_at = INT64_MAX},
        {.path = path, .signed_at = 1, .chunks = &empty, .chunk_count = 1},
        {.path = path, .signed_at = 1, .readers = {false, IBID_COUNT_OF(crowd), crowd}},
    };
    struct shelf shelf = shelf_new();

    for (size_t i = 0; i < IBID_COUNT_OF(records); i++)
        CU_ASSERT_FALSE(survives(&shelf, &records[i]));
    shelf_remove(&shelf);
}

TEST(a_record_may_name_128_gib_at_a_depth_of_128)
{
    enum { COUNT = MAX_FILE_SIZE / MAX_BLOB_SIZE };
    static struct chunk chunks[COUNT + 1];
    struct shelf shelf = shelf_new();
    struct ibid_buffer path = {0};

    for (size_t i = 0; i < COUNT; i++)
        chunks[i].size[2] = MAX_BLOB_SIZE >> 16;
    chunks[COUNT] = chunk_of(IBID_SPAN("!"));
    for (size_t depth = 0; depth <= MAX_DEPTH; depth++)
        ibid_buffer_add(&path, depth ? IBID_SPAN("/a") : IBID_SPAN("a"));

    struct record record = {
        .path = ibid_span(path.data, path.size - 2), .signed_at = 1, .chunks = chunks, .chunk_count = COUNT};
    CU_ASSERT(survives(&shelf, &record));
    record.chunk_count++;
    CU_ASSERT_FALSE(survives(&shelf, &record));
    record.chunk_count--;
    record.path = ibid_buffer_span(&path);
    CU_ASSERT_FALSE(survives(&shelf, &record));
    ibid_buffer_free(&path);
    shelf_remove(&shelf);
}

TEST(an_account_lasts_and_is_read_in_any_case_and_spacing)
{
    struct shelf shelf = shelf_new();
    struct own_key again = {0};
    struct account got;
    struct ibid_error error;
    char *text = account_text(&shelf.owner.account);
    char *untidy = ibid_format(" %s ", text);

    CU_ASSERT(own_key_open(&again, shelf.scratch.folder, &error));
    for (char *letter = untidy; *letter; letter++)
        *letter = (char)(*letter >= 'a' ? *letter - 'a' + 'A' : *letter);
    CU_ASSERT(account_read(ibid_span_of(untidy), &got, &error) && accounts_equal(&got, &again.account));
    CU_ASSERT_FALSE(account_read(ibid_span_of(text + 1), &got, &error));
    free(text);
    free(untidy);
    own_key_close(&again);
    shelf_remove(&shelf);
}

/* Adds to `seen` the digests of the chunks that it lacks, and returns how many those were. */
static size_t count_new_chunks(struct ibid_span bytes, struct ibid_buffer *seen)
{
    const size_t average = chunker_average(bytes.size);
    size_t count = 0;

    while (bytes.size) {
        const size_t size = chunker_cut(bytes, average);
        const struct digest digest = digest_of(ibid_span(bytes.data, size));
        CU_ASSERT(size <= chunker_largest(average) && (size > average / 2 || size == bytes.size));
        if (!seen->size || !memmem(seen->data, seen->size, &digest, sizeof digest)) {
            ibid_buffer_add(seen, ibid_span(&digest, sizeof digest));
            count++;
        }
        bytes = ibid_span_after(bytes, size);
    }
    return count;
}

TEST(an_insertion_changes_only_the_chunks_beside_it)
{
    enum { SIZE = 1 << 20, INSERTIONS = 20 };
    char *bytes = ibid_alloc(SIZE + INSERTIONS);
    struct ibid_buffer seen = {0};
    uint64_t state = 5;

    for (size_t i = 0; i < SIZE; i++)
        bytes[i] = (char)random_below(&state, 256);
    const size_t chunks = count_new_chunks(ibid_span(bytes, SIZE), &seen);
    CU_ASSERT(chunks > 48 && chunks < 80);
    for (size_t size = SIZE; size < SIZE + INSERTIONS; size++) {
        const size_t at = random_below(&state, size);
        memmove(bytes + at + 1, bytes + at, size - at);
        const size_t changed = count_new_chunks(ibid_span(bytes, size + 1), &seen);
        CU_ASSERT(changed >= 1 && changed <= 3);
    }
    ibid_buffer_free(&seen);
    free(bytes);
}
