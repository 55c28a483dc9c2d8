#include "runtime/diagnostics/crash.h"

#include "runtime/diagnostics/backtrace.h"

#include <ibid/log.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { SIGNAL_STACK_SIZE = 64 << 10, REPORT_SECONDS = 5 };

static struct fatal_signal {
    int number;
    const char *name;
    struct sigaction previous;
} fatal_signals[] = {
    {.number = SIGSEGV, .name = "SIGSEGV"}, {.number = SIGBUS, .name = "SIGBUS"},
    {.number = SIGFPE, .name = "SIGFPE"},   {.number = SIGILL, .name = "SIGILL"},
    {.number = SIGABRT, .name = "SIGABRT"},
};

static void on_fatal_signal(int number, siginfo_t *info, void *context)
{
    const struct fatal_signal *fatal = fatal_signals;

    (void)context;
    while (fatal->number != number)
        fatal++;
    sigaction(number, &fatal->previous, NULL);

    /* The log takes locks that the crash may have left held. Then SIGALRM ends the process. */
    alarm(REPORT_SECONDS);
    /* This line comes first, since the stack may be too damaged to read. */
    ibid_log(IBID_ERROR, "%s %s", info->si_code == SI_USER ? "was sent" : "crashed with", fatal->name);
    const struct plugins_on_stack plugins = backtrace_find_plugins();
    if (plugins.count)
        ibid_log(IBID_ERROR, "%s came in the plugin \"%s\", or in something that it called", fatal->name,
                 plugins.names[0]);
    for (size_t i = 1; i < plugins.count; i++)
        ibid_log(IBID_ERROR, "that was reached by way of the plugin \"%s\"", plugins.names[i]);
    alarm(0);

    /* An instruction that faulted does so again on return, so the core dump shows that and not this. */
    if (info->si_code <= 0)
        raise(number);
}

void crash_report_install(void)
{
    const struct sigaction action = {.sa_sigaction = on_fatal_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};

    for (size_t i = 0; i < IBID_COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i].number, &action, &fatal_signals[i].previous);
}

void *signal_stack_new(void)
{
    stack_t stack;

    sigaltstack(NULL, &stack);
    if (!(stack.ss_flags & SS_DISABLE))
        return NULL;
    stack = (stack_t){.ss_sp = ibid_resize(NULL, SIGNAL_STACK_SIZE, 1), .ss_size = SIGNAL_STACK_SIZE};
    sigaltstack(&stack, NULL);
    return stack.ss_sp;
}

void signal_stack_free(void *stack)
{
    if (stack)
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    free(stack);
}
