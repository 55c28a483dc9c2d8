#include "virtual_loop.h"

#include "fuzz.h"

#include <stdlib.h>
#include <sys/param.h>

enum { FIRST_DATE = 1800000000 };

struct job {
    struct ibid_task task;
    struct work *work;
};

struct client {
    struct ibid_port port;
    unsigned *served;
};

struct ibid_loop loop;

static unsigned open_clients;

static void finish_job(void *context)
{
    struct job *job = context;

    job->work->run(job->work->context);
    loop_finish_work(&loop, job->work);
    free(job);
}

static void start_work(struct ibid_loop *on, struct work *work)
{
    struct job *job = ibid_alloc(sizeof *job);

    job->work = work;
    ibid_task_init(&job->task, on, finish_job, job);
    ibid_task_post(&job->task);
}

static time_t date(const struct ibid_loop *of)
{
    return FIRST_DATE + (time_t)(of->now / IBID_SECOND);
}

void virtual_loop_open(void)
{
    static const struct loop_driver driver = {.start_work = start_work, .date = date};

    loop_init(&loop, &driver, 3600 * IBID_SECOND);
}

void virtual_loop_close(void)
{
    loop_settle(&loop);
    REQUIRE(loop_deadline(&loop) == NEVER && !loop.unfinished_work && !open_clients);
    loop_destroy(&loop);
}

void pass_time(uint64_t duration)
{
    const uint64_t limit = loop.now + duration;

    for (loop_settle(&loop); loop.now < limit; loop_settle(&loop))
        loop.now = MIN(loop_deadline(&loop), limit);
}

static void on_head(struct ibid_port *port, const struct ibid_head *head)
{
    *IBID_OWNER(port, struct client, port)->served += head->status == 200;
}

static void ignore_bytes(struct ibid_port *port, struct ibid_span bytes)
{
    (void)port;
    (void)bytes;
}

static void on_closed(struct ibid_port *port, const struct ibid_fault *fault)
{
    (void)fault;
    open_clients--;
    free(IBID_OWNER(port, struct client, port));
}

struct ibid_port *counting_client(unsigned *served)
{
    static const struct ibid_port_events events = {
        .head = on_head, .data = ignore_bytes, .end = ignore_bytes, .closed = on_closed};
    struct client *client = ibid_alloc(sizeof *client);

    client->port.events = &events;
    client->served = served;
    open_clients++;
    return &client->port;
}
