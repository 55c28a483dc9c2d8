/* Tells systemd how the node is, as sd_notify(3) describes. Without NOTIFY_SOCKET it does nothing. */
#ifndef CLI_SUPERVISOR_H
#define CLI_SUPERVISOR_H

#include <ibid/loop.h>

struct supervisor {
    struct ibid_timer watchdog;
    uint64_t period;
};

/* How long systemd lets the loop stand still before it restarts the node; 0 if there is no limit. */
uint64_t supervisor_deadline(void);

/* Says that the node is serving. If WATCHDOG_USEC asks, the loop then keeps showing that it turns. */
void supervisor_ready(struct supervisor *supervisor, struct ibid_loop *loop);

/* Go around a reload, whether or not it is refused. */
void supervisor_reloading(void);
void supervisor_reloaded(void);

/* Must follow supervisor_ready before the loop or `supervisor` is freed. */
void supervisor_stopping(struct supervisor *supervisor);

#endif
