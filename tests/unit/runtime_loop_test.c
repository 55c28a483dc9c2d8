#include "runner.h"
#include "runtime/loop/loop.h"

#include <ibid/buffer.h>

struct alarm {
    struct ibid_timer timer;
    uint64_t due; /* NEVER if it should not fire */
};

static void ring(void *context)
{
    struct alarm *alarm = context;

    CU_ASSERT(alarm->due == ibid_loop_now(alarm->timer.loop) && !ibid_timer_running(&alarm->timer));
    alarm->due = NEVER;
}

static void run_to_next_timer(struct ibid_loop *loop)
{
    CU_ASSERT(loop_deadline(loop) >= loop->now);
    loop->now = loop_deadline(loop);
    loop_settle(loop);
}

TEST(timers_fire_once_and_on_time_however_they_are_moved_and_stopped)
{
    struct alarm alarms[100];
    struct ibid_loop loop;
    uint64_t dice = 1;

    loop_init(&loop, NULL, 0);
    for (size_t i = 0; i < IBID_COUNT_OF(alarms); i++) {
        ibid_timer_init(&alarms[i].timer, &loop, ring, &alarms[i]);
        alarms[i].due = NEVER;
    }
    for (int step = 0; step < 5000; step++) {
        struct alarm *alarm = &alarms[random_below(&dice, IBID_COUNT_OF(alarms))];
        const uint64_t action = random_below(&dice, 5);
        if (action == 0) {
            ibid_timer_stop(&alarm->timer);
            alarm->due = NEVER;
        } else if (action == 1 && loop_deadline(&loop) != NEVER) {
            run_to_next_timer(&loop);
        } else {
            alarm->due = loop.now + random_below(&dice, 1000);
            ibid_timer_start(&alarm->timer, alarm->due - loop.now);
        }
    }
    while (loop_deadline(&loop) != NEVER)
        run_to_next_timer(&loop);
    for (size_t i = 0; i < IBID_COUNT_OF(alarms); i++)
        CU_ASSERT(alarms[i].due == NEVER);
    loop_destroy(&loop);
}

TEST(an_endless_delay_does_not_wrap_round)
{
    struct ibid_loop loop;
    struct alarm alarm = {.due = NEVER};

    loop_init(&loop, NULL, 10);
    ibid_timer_stop(&alarm.timer);
    ibid_timer_init(&alarm.timer, &loop, ring, &alarm);
    ibid_timer_start(&alarm.timer, UINT64_MAX - 1);
    loop_settle(&loop);
    CU_ASSERT(ibid_timer_running(&alarm.timer) && loop_deadline(&loop) == NEVER);
    loop_destroy(&loop);
}

struct job {
    struct ibid_task task;
    char name;
    struct ibid_buffer *order;
    struct job *follower;
};

static void run_job(void *context)
{
    struct job *job = context;

    ibid_buffer_add_byte(job->order, (unsigned char)job->name);
    if (job->follower)
        ibid_task_post(&job->follower->task);
}

TEST(tasks_run_once_in_the_order_posted)
{
    struct ibid_buffer order = {0};
    struct job jobs[4];
    struct ibid_loop loop;

    loop_init(&loop, NULL, 0);
    for (size_t i = 0; i < IBID_COUNT_OF(jobs); i++) {
        jobs[i] = (struct job){.name = (char)('a' + i), .order = &order};
        ibid_task_init(&jobs[i].task, &loop, run_job, &jobs[i]);
    }
    jobs[1].follower = &jobs[3];
    ibid_task_post(&jobs[1].task);
    ibid_task_post(&jobs[2].task);
    ibid_task_post(&jobs[0].task);
    ibid_task_post(&jobs[1].task);
    ibid_task_cancel(&jobs[2].task);
    loop_settle(&loop);
    CU_ASSERT(ibid_span_is(ibid_buffer_span(&order), "bad"));
    ibid_buffer_free(&order);
}
