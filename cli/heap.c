#include "cli/heap.h"

#include <malloc.h>

#ifdef __GLIBC__
#define TRIM_INTERVAL (30 * IBID_SECOND)

static void trim(void *timer)
{
    malloc_trim(0);
    ibid_timer_start(timer, TRIM_INTERVAL);
}

void heap_keep_trim(struct ibid_timer *timer, struct ibid_loop *loop)
{
    ibid_timer_init(timer, loop, trim, timer);
    ibid_timer_start(timer, TRIM_INTERVAL);
}
#else
void heap_keep_trim(struct ibid_timer *timer, struct ibid_loop *loop)
{
    ibid_timer_init(timer, loop, NULL, NULL);
}
#endif
