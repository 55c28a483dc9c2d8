#include "core_rig.h"
#include "queue/ledger.h"
#include "queue/record.h"

TEST(an_account_remembers_its_latest_statuses)
{
    struct account account = {0};

    for (uint64_t number = 1; number <= 100; number++)
        account_settle(&account, number, 200 + number % 2);
    account_settle(&account, 103, 422);
    CU_ASSERT(account_status(&account, 103) == 422);
    CU_ASSERT(account_status(&account, 102) == 409 && account_status(&account, 101) == 409);
    CU_ASSERT(account_status(&account, 100) == 200 && account_status(&account, 99) == 201);
    CU_ASSERT(account_status(&account, 103 - REMEMBERED + 1) == 200);
    CU_ASSERT(account_status(&account, 103 - REMEMBERED) == 208);
}

TEST(an_account_of_a_later_version_is_refused)
{
    char value[1 + 8 + 8 + 2 * REMEMBERED] = {2, [16] = 7};
    const struct ibid_span key = IBID_SPAN("\0\0\0\0\0\0\0\5");
    struct ledger ledger = {0};

    ledger_init(&ledger);
    CU_ASSERT(!ledger_restore(&ledger, key, ibid_span(value, sizeof value)));
    value[0] = 1;
    CU_ASSERT(ledger_restore(&ledger, key, ibid_span(value, sizeof value)));
    CU_ASSERT(ledger_account(&ledger, 5, "hub")->settled == 7);
    CU_ASSERT(ledger_account(&ledger, 6, "hub")->settled == 0);
    ledger_close(&ledger);
}

TEST(a_write_of_a_later_version_is_refused)
{
    struct ibid_buffer value = {0};
    struct label label;

    label_write((struct label){.series = 5, .time = 6, .status = 422}, &value);
    CU_ASSERT(label_read(ibid_buffer_span(&value), &label));
    CU_ASSERT(label.series == 5 && label.time == 6 && label.status == 422);
    value.data[0]++;
    CU_ASSERT(!label_read(ibid_buffer_span(&value), &label));
    ibid_buffer_free(&value);
}
