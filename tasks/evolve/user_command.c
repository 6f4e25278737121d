#include "tasks/evolve/user_command.h"

#include "support/files.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Exceeds the objective values of the largest population, and one row of the widest front. */
enum { MAX_OUTPUT_BYTES = 16 << 20 };

static bool read_output(int fd, GString *text, GError **err)
{
    char block[1 << 14];
    for (ssize_t read_count; (read_count = read(fd, block, sizeof block)) != 0;) {
        if (read_count < 0 && errno != EINTR)
            return fail_errno(err, "cannot read the command's output");
        g_string_append_len(text, block, MAX(read_count, 0));
        if (text->len > MAX_OUTPUT_BYTES)
            return fail(err, "the command printed more than the limit of %d MiB", MAX_OUTPUT_BYTES >> 20);
    }
    return true;
}

/* The input is a memfd instead of a pipe, so the two processes cannot deadlock. */
static bool run_command(const char *command, const char *input, size_t size, GString *text, GError **err)
{
    g_auto(Fd) in = memfd_create("input", MFD_CLOEXEC);
    if (in < 0 || !fd_write_all(in, input, size) || lseek(in, 0, SEEK_SET) != 0)
        return fail_errno(err, "cannot write the command's input");
    GPid child = 0;
    int out = -1, status = 0;
    if (!g_spawn_async_with_pipes_and_fds(
            NULL, (const char *[]){"/bin/sh", "-c", command, NULL}, NULL,
            G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_LEAVE_DESCRIPTORS_OPEN | G_SPAWN_CLOEXEC_PIPES, NULL, NULL,
            in, -1, -1, NULL, NULL, 0, &child, NULL, &out, NULL, err))
        return false;
    bool ok = read_output(out, text, err);
    close(out);
    if (!ok)
        kill(child, SIGKILL);
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (ok && status != 0)
        return fail_with_code(err, ERROR_TASK, "the command `%.200s` %s %d", command,
                              WIFEXITED(status) ? "exited with status" : "was terminated by signal",
                              WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    return ok;
}

GPtrArray *user_command_capture_lines(const char *command, const char *input, size_t size, GError **err)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (!run_command(command, input, size, text, err))
        return NULL;
    g_autofree char *valid = g_utf8_make_valid(text->str, (gssize)text->len);
    g_auto(GStrv) raw_lines = g_strsplit_set(valid, "\n", -1);
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    for (char **line = raw_lines; *line; line++)
        if (*g_strstrip(*line))
            g_ptr_array_add(lines, g_strdup(*line));
    return lines;
}
