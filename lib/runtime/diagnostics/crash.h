/* Logs a crash, and the plugin in which it happened. */
#ifndef RUNTIME_DIAGNOSTICS_CRASH_H
#define RUNTIME_DIAGNOSTICS_CRASH_H

/* After the report, the signal does what it would have done: it dumps core, or goes to a sanitizer. */
void crash_report_install(void);

/* Gives the calling thread a second stack, from which an overflow of its first can be reported. Returns NULL
 * if it has one already. The same thread frees it. */
void *signal_stack_new(void);
/* Accepts NULL. */
void signal_stack_free(void *stack);

#endif
