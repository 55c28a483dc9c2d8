#include "ledger.h"

#include "outcome.h"

#include <ibid/bytes.h>
#include <ibid/hash.h>
#include <stdlib.h>

enum { FORMAT_WITHOUT_RANGES = 1, FORMAT = 2 };

struct book {
    struct ibid_list in_ledger;
    char *neighbour;
    struct ibid_list accounts;
    size_t count;
};

void ledger_init(struct ledger *ledger)
{
    ibid_list_init(&ledger->books);
    ibid_random_fill(&ledger->seed, sizeof ledger->seed);
}

static struct book *book_of(struct ledger *ledger, struct ibid_span neighbour)
{
    IBID_LIST_EACH (book, &ledger->books, struct book, in_ledger)
        if (ibid_span_is(neighbour, book->neighbour))
            return book;
    struct book *book = ibid_alloc(sizeof *book);
    book->neighbour = ibid_copy(neighbour);
    ibid_list_init(&book->accounts);
    ibid_list_append(&ledger->books, &book->in_ledger);
    return book;
}

static struct account *find(const struct ledger *ledger, struct ibid_span key)
{
    IBID_TABLE_EACH (account, &ledger->accounts, ibid_hash_span(ledger->seed, key), struct account, by_key)
        if (ibid_span_equal(key, ibid_buffer_span(&account->key)))
            return account;
    return NULL;
}

static struct account *add(struct ledger *ledger, struct book *book, struct ibid_span key)
{
    struct account *account = ibid_alloc(sizeof *account);

    ibid_buffer_add(&account->key, key);
    account->book = book;
    book->count++;
    ibid_list_append(&book->accounts, &account->in_book);
    ibid_table_add(&ledger->accounts, &account->by_key, ibid_hash_span(ledger->seed, key));
    return account;
}

static void forget_stalest(struct ledger *ledger, struct book *book)
{
    struct account *stalest = NULL;

    IBID_LIST_EACH (account, &book->accounts, struct account, in_book)
        if (!account->line && (!stalest || account->use < stalest->use))
            stalest = account;
    if (!stalest)
        return;
    book->count--;
    ibid_list_remove(&stalest->in_book);
    ibid_table_remove(&ledger->accounts, &stalest->by_key);
    vault_discard(&ledger->vault, stalest->key);
    free(stalest);
}

bool ledger_restore(struct ledger *ledger, struct ibid_span key, struct ibid_span value)
{
    struct ibid_reader in = {.rest = value};
    const uint64_t version = ibid_take_big(&in, 1);
    const uint64_t use = ibid_take_big(&in, 8);
    const uint64_t settled = ibid_take_big(&in, 8);
    struct ibid_reader statuses = {.rest = ibid_take(&in, sizeof(uint16_t) * REMEMBERED)};
    const size_t range_count = version == FORMAT ? (size_t)ibid_take_big(&in, 1) : 0;
    struct ibid_reader ranges = {.rest = ibid_take(&in, range_count * 2 * sizeof(uint64_t))};

    if ((version != FORMAT && version != FORMAT_WITHOUT_RANGES) || range_count > MAX_UNDELIVERED_RANGES ||
        in.overrun)
        return false;
    if (find(ledger, key))
        return true;
    struct account *account = add(ledger, book_of(ledger, in.rest), key);
    account->use = use;
    account->settled = settled;
    account->saved = true;
    for (size_t i = 0; i < REMEMBERED; i++)
        account->statuses[i] = (uint16_t)ibid_take_big(&statuses, 2);
    account->undelivered_count = range_count;
    for (size_t i = 0; i < range_count; i++) {
        account->undelivered[i].first = ibid_take_big(&ranges, 8);
        account->undelivered[i].last = ibid_take_big(&ranges, 8);
    }
    if (use > ledger->uses)
        ledger->uses = use;
    return true;
}

struct account *ledger_account(struct ledger *ledger, uint64_t series, const char *neighbour)
{
    struct ibid_buffer key = {0};

    ibid_put_big(&key, series, 8);
    struct account *account = find(ledger, ibid_buffer_span(&key));
    if (!account) {
        struct book *book = book_of(ledger, ibid_span_of(neighbour));
        if (book->count >= MAX_ACCOUNTS)
            forget_stalest(ledger, book);
        account = add(ledger, book, ibid_buffer_span(&key));
    }
    ibid_buffer_free(&key);
    return account;
}

static void note_undelivered(struct account *account, struct number_range range)
{
    struct number_range *ranges = account->undelivered;
    size_t *count = &account->undelivered_count;

    if (*count && ranges[*count - 1].last + 1 == range.first) {
        ranges[*count - 1].last = range.last;
        return;
    }
    if (*count == MAX_UNDELIVERED_RANGES) {
        ranges[1].first = ranges[0].first;
        memmove(ranges, ranges + 1, --*count * sizeof *ranges);
    }
    ranges[(*count)++] = range;
}

void account_settle(struct account *account, uint64_t number, unsigned status)
{
    const uint64_t last_undelivered = number - status_is_delivery(status);

    if (last_undelivered > account->settled)
        note_undelivered(account, (struct number_range){account->settled + 1, last_undelivered});
    for (uint64_t back = 1; back < REMEMBERED && back < number - account->settled; back++)
        account->statuses[(number - back) % REMEMBERED] = 0;
    account->statuses[number % REMEMBERED] = (uint16_t)status;
    account->settled = number;
    account->saved = false;
}

unsigned account_status(const struct account *account, uint64_t number)
{
    const unsigned status = account->statuses[number % REMEMBERED];

    if (account->settled - number < REMEMBERED)
        return status ? status : 409;
    for (size_t i = 0; i < account->undelivered_count; i++)
        if (number >= account->undelivered[i].first && number <= account->undelivered[i].last)
            return 409;
    return 208;
}

void ledger_save(struct ledger *ledger, struct account *account, struct vault_job *job)
{
    account->use = ++ledger->uses;
    struct account stored = *account;
    if (stored.begun)
        account_settle(&stored, stored.begun, 502);
    ibid_buffer_add(&job->put, ibid_buffer_span(&stored.key));
    ibid_put_big(&job->value, FORMAT, 1);
    ibid_put_big(&job->value, stored.use, 8);
    ibid_put_big(&job->value, stored.settled, 8);
    for (size_t i = 0; i < REMEMBERED; i++)
        ibid_put_big(&job->value, stored.statuses[i], 2);
    ibid_put_big(&job->value, stored.undelivered_count, 1);
    for (size_t i = 0; i < stored.undelivered_count; i++) {
        ibid_put_big(&job->value, stored.undelivered[i].first, 8);
        ibid_put_big(&job->value, stored.undelivered[i].last, 8);
    }
    ibid_buffer_add(&job->value, ibid_span_of(stored.book->neighbour));
    vault_submit(&ledger->vault, job);
}

void ledger_close(struct ledger *ledger)
{
    IBID_LIST_EACH (book, &ledger->books, struct book, in_ledger) {
        IBID_LIST_EACH (account, &book->accounts, struct account, in_book) {
            ibid_buffer_free(&account->key);
            free(account);
        }
        free(book->neighbour);
        free(book);
    }
    ibid_table_free(&ledger->accounts);
    vault_close(&ledger->vault);
}
