#include "engine/cli/log_tail.h"

#include "engine/cli/terminal.h"
#include "support/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TAIL_BYTES = 8192, MAX_LINE_LENGTH = 400 };

/* NULL if the log is empty. */
static char *read_tail_text(const char *prefix, const char *suffix, bool *is_truncated, gint64 *write_time)
{
    g_autofree char *path = g_strconcat(prefix, suffix, NULL);
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    char tail[TAIL_BYTES];
    ssize_t size = fd < 0 || fstat(fd, &status) != 0
                       ? 0
                       : pread(fd, tail, sizeof tail, MAX(status.st_size - TAIL_BYTES, 0));
    if (size <= 0)
        return NULL;
    *is_truncated = status.st_size > TAIL_BYTES;
    *write_time = status.st_mtim.tv_sec * G_USEC_PER_SEC + status.st_mtim.tv_nsec / 1000;
    return g_utf8_make_valid(tail, size);
}

/* A progress bar rewrites its line after carriage returns or backspaces, and may blank it in between. Returns
 * the last version that has text. */
static char *render_line(const char *raw_line)
{
    g_auto(GStrv) versions = g_strsplit_set(raw_line, "\r\b", -1);
    g_autoptr(GString) line = g_string_new(NULL);
    for (guint i = g_strv_length(versions); i-- > 0 && line->len == 0;) {
        append_printable(line, versions[i]);
        g_string_truncate(line, strlen(g_strchomp(line->str)));
    }
    if (g_utf8_strlen(line->str, -1) > MAX_LINE_LENGTH)
        g_string_append(g_string_truncate(
                            line, (gsize)(g_utf8_offset_to_pointer(line->str, MAX_LINE_LENGTH) - line->str)),
                        "...");
    return g_strdup(line->str);
}

char **log_read_tail(const char *prefix, const char *suffix, unsigned max_lines, bool *is_truncated)
{
    g_autofree char *text = read_tail_text(prefix, suffix, is_truncated, &(gint64){0});
    if (!text || !*g_strchomp(text))
        return NULL;
    g_auto(GStrv) raw_lines = g_strsplit(text, "\n", -1);
    guint count = g_strv_length(raw_lines), first = count > max_lines ? count - max_lines : 0;
    *is_truncated |= first > 0;
    char **lines = g_new0(char *, count - first + 1);
    for (guint i = first; i < count; i++)
        lines[i - first] = render_line(raw_lines[i]);
    return lines;
}

static char *read_last_stream_line(const char *prefix, const char *suffix, gint64 *write_time)
{
    g_autofree char *text = read_tail_text(prefix, suffix, &(bool){false}, write_time);
    for (char *end = text ? text + strlen(text) : NULL; end;) {
        *end = '\0';
        end = strrchr(text, '\n');
        g_autofree char *line = render_line(end ? end + 1 : text);
        if (*line)
            return g_strdelimit(g_strchug(g_steal_pointer(&line)), "\t", ' ');
    }
    return NULL;
}

char *log_read_last_line(const char *prefix)
{
    gint64 output_time = 0, error_time = 0;
    g_autofree char *output_line = read_last_stream_line(prefix, ".out", &output_time);
    g_autofree char *error_line = read_last_stream_line(prefix, ".err", &error_time);
    return !output_line || (error_line && error_time >= output_time) ? g_steal_pointer(&error_line)
                                                                     : g_steal_pointer(&output_line);
}
