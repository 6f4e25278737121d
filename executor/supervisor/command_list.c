#include "executor/supervisor/command_list.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Reads `count` strings from `text` into a NULL-terminated array in `storage`. Advances both. */
static char **read_strings(char ***storage, char **text, uint32_t count)
{
    char **strings = *storage;
    for (uint32_t i = 0; i < count; i++) {
        strings[i] = *text;
        *text += strlen(*text) + 1;
    }
    *storage += count + 1;
    return strings;
}

/* Removes the tags of the tokens with `tag` at `*cursor`, and ends them with NULL in place of the token that
 * follows, which only marks their end. */
static char **read_tokens(char ***cursor, char tag)
{
    char **tokens = *cursor;
    for (; ***cursor == tag; ++*cursor)
        ++**cursor;
    *(*cursor)++ = NULL;
    return tokens;
}

/* Opening a named pipe can block, and the supervisor is suspended until its child has called execve(). */
static bool has_redirection_to_pipe(char *const *redirections)
{
    for (struct stat status; *redirections; redirections++)
        if ((*redirections)[1] != REDIRECT_COPY && stat(*redirections + 2, &status) == 0 &&
            S_ISFIFO(status.st_mode))
            return true;
    return false;
}

static void add_stage(CommandList *list, const SpawnRequest *request, const Tracees *tracees)
{
    int pid = spawn_process(request, tracees);
    if (pid < 0 && request->output_fd >= 0)
        close(request->output_fd);
    list->stages[list->stage_count++] =
        pid < 0 ? (Stage){0, -1, W_EXITCODE(127, 0)} : (Stage){pid, request->output_fd, 0};
    list->running_count += pid > 0;
}

static void start_pipeline(CommandList *list, const Tracees *tracees)
{
    bool is_first = list->stage_count == 0;
    list->stage_count = 0;
    char connector = TOKEN_PIPE;
    for (int input_fd = -1; connector == TOKEN_PIPE;) {
        SpawnRequest request = list->request;
        request.shell = request.program;
        request.program = *list->next_token++ + 1;
        request.shell_code = *list->next_token++ + 1;
        request.arguments = read_tokens(&list->next_token, TOKEN_ARGUMENT);
        request.redirections = read_tokens(&list->next_token, TOKEN_REDIRECTION);
        connector = **list->next_token++;
        /* The runner has checked those of the first pipeline. */
        if (!is_first && has_redirection_to_pipe(request.redirections))
            request.program = NULL;
        int pipe_fds[2] = {-1, -1};
        if (connector == TOKEN_PIPE && pipe2(pipe_fds, O_CLOEXEC) != 0) {
            *request.start_error = errno;
            connector = TOKEN_END;
        } else {
            request.input_fd = input_fd;
            request.output_fd = pipe_fds[1];
            add_stage(list, &request, tracees);
        }
        if (input_fd >= 0)
            close(input_fd);
        input_fd = pipe_fds[0];
    }
    if (connector != TOKEN_AND)
        list->next_token = NULL;
}

void command_list_start(CommandList *list, const SupervisorRequest *request, char *text,
                        const Tracees *tracees, int *start_error)
{
    *start_error = 0;
    size_t count = (size_t)request->argument_count + request->env_count + request->redirection_count + 6;
    *list = (CommandList){.text = text, .strings = calloc(count, sizeof *list->strings)};
    char **storage = list->strings;
    char **paths = storage ? read_strings(&storage, &text, 2) : NULL;
    if (!paths || chdir(paths[0]) != 0) {
        *start_error = errno;
        return;
    }
    list->request =
        (SpawnRequest){.program = paths[1], .input_fd = -1, .output_fd = -1, .start_error = start_error};
    list->request.arguments = read_strings(&storage, &text, request->argument_count);
    list->request.env = read_strings(&storage, &text, request->env_count);
    list->request.redirections = read_strings(&storage, &text, request->redirection_count);
    if (request->is_list) {
        list->next_token = list->request.arguments;
        start_pipeline(list, tracees);
    } else {
        add_stage(list, &list->request, tracees);
    }
}

void command_list_clear(CommandList *list)
{
    free(list->text);
    free(list->strings);
    *list = (CommandList){0};
}

static bool has_reader(int pipe_fd)
{
    struct pollfd poll_fd = {.fd = pipe_fd, .events = POLLOUT};
    return poll(&poll_fd, 1, 0) <= 0 || !(poll_fd.revents & POLLERR);
}

void command_list_record_exit(CommandList *list, int pid, int status)
{
    for (Stage *stage = list->stages; stage < list->stages + list->stage_count; stage++) {
        if (stage->pid != pid)
            continue;
        bool had_sigpipe =
            WIFSIGNALED(status) ? WTERMSIG(status) == SIGPIPE : WEXITSTATUS(status) == 128 + SIGPIPE;
        bool is_excused = had_sigpipe && stage->output_fd >= 0 && !has_reader(stage->output_fd);
        if (stage->output_fd >= 0)
            close(stage->output_fd);
        *stage = (Stage){0, -1, is_excused ? 0 : status};
        list->running_count--;
    }
}

bool command_list_advance(CommandList *list, const Tracees *tracees)
{
    if (list->running_count == 0 && list->next_token && command_list_get_status(list) == 0)
        start_pipeline(list, tracees);
    return list->running_count > 0;
}

int command_list_get_status(const CommandList *list)
{
    for (int i = list->stage_count; i-- > 0;)
        if (list->stages[i].status)
            return list->stages[i].status;
    return 0;
}
