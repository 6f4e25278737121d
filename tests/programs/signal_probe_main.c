/* signal-probe MODE: makes system calls while signals arrive, and prints what a tracer must not change. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIGNAL_COUNT = 100 };

static atomic_int signal_count, failure_count;

static void count_signal(int signal)
{
    (void)signal;
    signal_count++;
}

static void install_handler(int signal)
{
    sigaction(signal, &(struct sigaction){.sa_handler = count_signal}, NULL);
}

static void start_timer(void)
{
    install_handler(SIGALRM);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
}

static void *issue_file_syscalls(void *unused)
{
    while (signal_count < SIGNAL_COUNT) {
        int fd = open("/", O_RDONLY);
        failure_count += fd < 0 || close(fd) != 0;
        failure_count += access("/", F_OK) != 0;
    }
    return unused;
}

static int probe_timer(void)
{
    start_timer();
    issue_file_syscalls(NULL);
    return failure_count;
}

/* The thread exists before the handler does, and receives all of the signals. */
static int probe_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, issue_file_syscalls, NULL);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    start_timer();
    pthread_join(thread, NULL);
    return failure_count;
}

/* A child inherits the handler, and its parent sends the signals. */
static int probe_signals_from_parent(int signal)
{
    install_handler(signal);
    pid_t child = fork();
    if (child == 0) {
        issue_file_syscalls(NULL);
        _exit(failure_count > 0);
    }
    int status = 0;
    for (; waitpid(child, &status, WNOHANG) == 0; usleep(500))
        kill(child, signal);
    return status;
}

static int probe_fork(void)
{
    return probe_signals_from_parent(SIGUSR1);
}

static int probe_sigint(void)
{
    return probe_signals_from_parent(SIGINT);
}

/* Calls that block must still be interrupted. */
static int probe_blocking_calls(void)
{
    int ends[2];
    if (pipe(ends) != 0 || mkfifo("fifo", 0600) != 0)
        return 1;
    start_timer();
    failure_count += read(ends[0], &(char){0}, 1) >= 0 || errno != EINTR;
    failure_count += open("fifo", O_RDONLY) >= 0 || errno != EINTR;
    return failure_count + (unlink("fifo") != 0);
}

/* SIGCHLD is ignored by default, so it must not interrupt epoll_wait(). */
static int probe_ignored_signal(void)
{
    install_handler(SIGUSR1);
    if (fork() == 0) {
        usleep(20000);
        _exit(0);
    }
    return epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 200);
}

static int probe_handler_flags(void)
{
    struct sigaction action;
    install_handler(SIGCHLD);
    return sigaction(SIGCHLD, NULL, &action) != 0 || (action.sa_flags & SA_RESTART);
}

/* Both ways in which a debugger takes a process that has a handler. */
static int probe_debugger(void)
{
    install_handler(SIGUSR1);
    pid_t child = fork();
    if (child == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) != 0);
    int status = 0;
    waitpid(child, &status, 0);
    if ((child = fork()) == 0)
        _exit(pause());
    failure_count += ptrace(PTRACE_SEIZE, child, 0, 0) != 0;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return failure_count + status;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } probes[] = {
        {"timer", probe_timer},         {"thread", probe_thread},           {"fork", probe_fork},
        {"sigint", probe_sigint},       {"blocking", probe_blocking_calls}, {"ignored", probe_ignored_signal},
        {"flags", probe_handler_flags}, {"debugger", probe_debugger},
    };
    for (size_t i = 0; argc == 2 && i < sizeof probes / sizeof *probes; i++)
        if (strcmp(argv[1], probes[i].name) == 0)
            return printf("%d failures\n", probes[i].run()) < 0;
    return 2;
}
