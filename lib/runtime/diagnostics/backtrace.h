/* Tells from a thread's stack which plugin it is in, so that a call to a plugin costs nothing extra. */
#ifndef RUNTIME_DIAGNOSTICS_BACKTRACE_H
#define RUNTIME_DIAGNOSTICS_BACKTRACE_H

/* Notes that the shared object which holds `address` is a plugin. It and `name` must never be unloaded. */
void backtrace_add_plugin(const char *name, const void *address);

/* The plugin that has the innermost of this thread's last 256 frames, or NULL. For a signal handler. A
 * damaged stack may make it crash. */
const char *backtrace_find_plugin(void);

#endif
