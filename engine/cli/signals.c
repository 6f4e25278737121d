#include "engine/cli/signals.h"

#include "engine/cli/command.h"
#include "engine/cli/suspend.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_int interrupt_count;

static void record_interrupt(int signal G_GNUC_UNUSED)
{
    if (interrupt_count++ > 0)
        _exit(EXIT_INTERRUPTED); /* the supervisors kill the tasks, and the next run cleans up */
}

static bool is_signal_ignored(int signal)
{
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

void install_interrupt_handlers(void)
{
    /* Batch schedulers send SIGUSR1 or SIGUSR2 before a time limit. */
    static const int stop_signals[] = {SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
    struct sigaction action = {.sa_handler = record_interrupt, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++)
        sigaction(stop_signals[i], &action, NULL);
    if (!is_signal_ignored(SIGHUP)) /* nohup ignores it */
        sigaction(SIGHUP, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
}

void install_task_signal_handlers(void)
{
    install_interrupt_handlers();
    if (!is_signal_ignored(SIGTSTP))
        suspend_install_handler();
}

bool is_interrupt_pending(void *unused G_GNUC_UNUSED)
{
    return interrupt_count > 0;
}
