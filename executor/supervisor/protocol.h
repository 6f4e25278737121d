/* protocol.h: the messages between a runner and its supervisor process, over a stream socket. */
#pragma once

#include "executor/trace/syscall_event.h"

#include <stdbool.h>

/* The supervisor's descriptors, after the standard three. It holds SUPERVISOR_LOCK, if open, until its tasks
 * have exited. */
enum { SUPERVISOR_SOCKET = 3, SUPERVISOR_LOCK = 4 };

/* In a container the supervisor has this name, and the runner's process id as its second argument. The
 * container's tool keeps the standard descriptors, so those of the tasks come as two more. */
#define SUPERVISOR_GUEST_NAME ".xpflow-guest"
#define SUPERVISOR_EXEC_OPTION "--exec" /* see interactive_exec.h */
enum { SUPERVISOR_GUEST_STDOUT = 5, SUPERVISOR_GUEST_STDERR = 6 };

/* The supervisor's argument lists the back ends to try, in order. Its first message is one byte: the back end
 * in use. With TRACER_SECCOMP, that message carries the listener. */
typedef enum { TRACER_NONE = 'n', TRACER_SECCOMP = 's', TRACER_PTRACE = 'p' } TracerBackend;

typedef enum {
    SUPERVISOR_START,
    SUPERVISOR_STOP,   /* sends SIGTERM to the task's process group */
    SUPERVISOR_KILL,   /* kills all of the task's processes */
    SUPERVISOR_RESUME, /* replies to SUPERVISOR_SYSCALL: the call fails with `error`, or runs if that is 0 */
    SUPERVISOR_ATTACH, /* attaches ptrace to the process of `thread`; the reply is SUPERVISOR_ACK */
    SUPERVISOR_DETACH, /* detaches ptrace from `thread`; the reply is SUPERVISOR_ACK or SUPERVISOR_RETRY */
} SupervisorCommand;

/* After SUPERVISOR_START come `size` bytes of NUL-terminated strings: the working directory, the program, and
 * the given numbers of arguments, variables and redirections. */
typedef struct {
    uint32_t command, argument_count, env_count, redirection_count, size;
    uint32_t is_list; /* the program is a shell, and the arguments are the tokens of a command list */
    int32_t thread, error;
} SupervisorRequest;

/* A token is a string that starts with one of these. For each command of a list there are: its program, its
 * shell code, its arguments, TOKEN_END, its redirections, TOKEN_END, and TOKEN_PIPE, TOKEN_AND or TOKEN_END.
 */
enum {
    TOKEN_PROGRAM = 'p',
    TOKEN_SHELL_CODE = 's',
    TOKEN_ARGUMENT = 'a',
    TOKEN_REDIRECTION = 'r',
    TOKEN_PIPE = '|',
    TOKEN_AND = '&',
    TOKEN_END = ';',
};
enum { MAX_PIPELINE_STAGES = 32 };

/* A redirection is a descriptor's digit, one of these, and then a path or, for a copy, another digit. */
enum { REDIRECT_READ = '<', REDIRECT_WRITE = '>', REDIRECT_APPEND = '+', REDIRECT_COPY = '&' };

typedef struct {
    int32_t start_error; /* errno, if the program could not be started */
    int32_t status;      /* as from wait() */
    double cpu_seconds;
    uint64_t peak_memory;
} TaskExit;

typedef enum {
    SUPERVISOR_FINISHED,       /* with `exit`: all of the task's processes have exited */
    SUPERVISOR_COMMAND_EXITED, /* with `exit`: the first process has exited, and others remain */
    SUPERVISOR_SYSCALL,        /* with `event`, from the ptrace back end; one at a time */
    SUPERVISOR_ACK,
    SUPERVISOR_RETRY, /* the thread has not reached a ptrace stop yet, and is still attached */
} SupervisorMessageKind;

typedef struct {
    SupervisorMessageKind kind;
    union {
        TaskExit exit;
        SyscallEvent event;
    };
} SupervisorMessage;
