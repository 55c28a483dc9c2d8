/* Tells from a thread's stack which plugin it is in, so that a call to a plugin costs nothing extra. */
#ifndef RUNTIME_DIAGNOSTICS_BACKTRACE_H
#define RUNTIME_DIAGNOSTICS_BACKTRACE_H

#include <stddef.h>

/* Notes that the shared object which holds `address` is a plugin. It and `name` must never be unloaded. */
void backtrace_add_plugin(const char *name, const void *address);

/* Innermost first. The names past `count` are NULL. */
struct plugins_on_stack {
    const char *names[4];
    size_t count;
};

/* Of this thread's last 256 frames. For a signal handler. A damaged stack may make it crash. */
struct plugins_on_stack backtrace_find_plugins(void);

#endif
