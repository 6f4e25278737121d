#include "engine/cli/suspend.h"

#include "executor/local/process_tree.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

static sem_t suspend_requests;

static void request_suspend(int signal G_GNUC_UNUSED)
{
    int saved_errno = errno;
    sem_post(&suspend_requests);
    errno = saved_errno;
}

/* Appends the processes that it stops to `stopped`. Supervisors, at depth 1, keep running so that they kill
 * the tasks if this process is killed. A process that was already stopped must stay so afterwards. */
static void stop_tasks(GPtrArray *stopped)
{
    g_autoptr(GArray) processes = process_list_descendants(getpid());
    for (guint i = 0; i < processes->len; i++) {
        const ProcessInfo *process = &g_array_index(processes, ProcessInfo, i);
        if (process->depth > 1 && process->session != getsid(0) && process->state != 'T' &&
            !g_ptr_array_find(stopped, GINT_TO_POINTER(process->pid), NULL) &&
            kill(process->pid, SIGSTOP) == 0)
            g_ptr_array_add(stopped, GINT_TO_POINTER(process->pid));
    }
}

static void suspend_with_tasks(void)
{
    g_autoptr(GPtrArray) stopped = g_ptr_array_new();
    for (guint count = G_MAXUINT; count != stopped->len;
         stop_tasks(stopped)) /* a task can fork during a pass */
        count = stopped->len;
    struct sigaction handler;
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &handler);
    raise(SIGTSTP);
    sigaction(SIGTSTP, &handler, NULL);
    /* Children first, so that no parent sees a stopped child. */
    for (guint i = stopped->len; i-- > 0;)
        kill(GPOINTER_TO_INT(stopped->pdata[i]), SIGCONT);
}

/* Listing processes is not async-signal-safe, so a thread does it for the handler. */
static gpointer serve_suspend_requests(gpointer data G_GNUC_UNUSED)
{
    while (TEMP_FAILURE_RETRY(sem_wait(&suspend_requests)) == 0) {
        suspend_with_tasks();
        while (sem_trywait(&suspend_requests) == 0) /* repeated key presses are one request */
            continue;
    }
    return NULL;
}

void suspend_install_handler(void)
{
    sem_init(&suspend_requests, 0, 0);
    g_thread_unref(g_thread_new("suspend", serve_suspend_requests, NULL));
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = request_suspend, .sa_flags = SA_RESTART}, NULL);
}
