#include "cli/supervisor.h"

#include <ibid/log.h>
#include <ibid/memory.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

/* So that one late or lost keepalive is not fatal. */
enum { KEEPALIVES_PER_DEADLINE = 3 };

static void notify(const char *state)
{
    const char *name = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (!name || !*name)
        return;
    const size_t size = strlen(name);
    if (size > sizeof address.sun_path) {
        ibid_log(IBID_WARNING, "cannot notify systemd: NOTIFY_SOCKET is too long");
        return;
    }
    memcpy(address.sun_path, name, size);
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || sendto(fd, state, strlen(state), 0, (const struct sockaddr *)&address,
                         (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size)) < 0)
        ibid_log(IBID_WARNING, "cannot notify systemd at %s: %m", name);
    if (fd >= 0)
        close(fd);
}

static uint64_t number_in(const char *variable)
{
    const char *text = getenv(variable);

    return text ? strtoull(text, NULL, 10) : 0;
}

static void send_keepalive(void *context)
{
    struct supervisor *supervisor = context;

    notify("WATCHDOG=1");
    ibid_timer_start(&supervisor->watchdog, supervisor->period);
}

uint64_t supervisor_deadline(void)
{
    const uint64_t watched = number_in("WATCHDOG_PID");

    return !watched || watched == (uint64_t)getpid() ? number_in("WATCHDOG_USEC") * 1000 : 0;
}

void supervisor_ready(struct supervisor *supervisor, struct ibid_loop *loop)
{
    notify("READY=1");
    supervisor->period = supervisor_deadline() / KEEPALIVES_PER_DEADLINE;
    ibid_timer_init(&supervisor->watchdog, loop, send_keepalive, supervisor);
    if (supervisor->period)
        ibid_timer_start(&supervisor->watchdog, supervisor->period);
}

/* With Type=notify-reload, systemd tells by the time whether this is the reload that it asked for. */
void supervisor_reloading(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    char *state =
        ibid_format("RELOADING=1\nMONOTONIC_USEC=%lld", now.tv_sec * 1000000LL + now.tv_nsec / 1000);
    notify(state);
    free(state);
}

void supervisor_reloaded(void)
{
    notify("READY=1");
}

void supervisor_stopping(struct supervisor *supervisor)
{
    ibid_timer_stop(&supervisor->watchdog);
    notify("STOPPING=1");
}
