#include "tasks/filtering/profile/event_log.h"

#include "support/files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define FORMAT "xpflow-journal"

enum { VERSION = 1, ID_DIGITS = 10, REAL_DIGITS = 4 };

struct EventLog {
    char *path, *id;
    Fd fd;
};

const char *get_string_field(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

void event_log_close(EventLog *event_log)
{
    if (!event_log)
        return;
    fd_clear(&event_log->fd);
    g_free(event_log->path);
    g_free(event_log->id);
    g_free(event_log);
}

const char *event_log_get_id(const EventLog *event_log)
{
    return event_log->id;
}

bool event_log_append(EventLog *event_log, json_t *event, GError **err)
{
    g_autofree char *text = json_dumps(event, JSON_COMPACT | JSON_REAL_PRECISION(REAL_DIGITS));
    json_decref(event);
    if (!text)
        return fail_with_code(err, ERROR_SYSTEM, "cannot write an event for %s", event_log->path);
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    return (fd_write_all(event_log->fd, line, strlen(line)) && fsync(event_log->fd) == 0) ||
           fail_errno(err, "cannot write %s", event_log->path);
}

static bool write_header(EventLog *event_log, GError **err)
{
    g_autofree char *directory = g_path_get_dirname(event_log->path);
    g_autofree char *random = g_uuid_string_random(),
                    *digits = g_compute_checksum_for_string(G_CHECKSUM_SHA256, random, -1);
    event_log->id = g_strndup(digits, ID_DIGITS);
    if (!event_log_append(
            event_log,
            json_pack("{s:s, s:i, s:s}", "format", FORMAT, "version", VERSION, "id", event_log->id), err))
        return false;
    g_auto(Fd) parent = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (parent >= 0 && fsync(parent) == 0) || fail_errno(err, "cannot write in %s", directory);
}

static bool read_header(EventLog *event_log, const char *text, size_t size, GError **err)
{
    json_auto_t *header = json_loadb(text, size, JSON_DISABLE_EOF_CHECK, NULL);
    const char *id = get_string_field(header, "id");
    if (!g_str_equal(get_string_field(header, "format"), FORMAT) ||
        !g_regex_match_simple("^[0-9a-z]+$", id, 0, 0))
        return fail(err, "%s:1: this is not a reader's journal", event_log->path);
    if (json_integer_value(json_object_get(header, "version")) != VERSION)
        return fail(err, "%s was written by a newer xpflow; this one reads version %d", event_log->path,
                    VERSION);
    event_log->id = g_strdup(id);
    return true;
}

/* A last line without a newline is either complete, as an editor may save it, or an interrupted append. An
 * interrupted append had no effects and its input will be read again, so it is truncated. */
static bool repair_last_line(const EventLog *event_log, const char *text, size_t size, GError **err)
{
    const char *last_break = memrchr(text, '\n', size);
    size_t complete_bytes = last_break ? (size_t)(last_break + 1 - text) : 0;
    if (complete_bytes == size)
        return true;
    json_auto_t *last_event = json_loadb(text + complete_bytes, size - complete_bytes, 0, NULL);
    return (last_event ? fd_write_all(event_log->fd, "\n", 1)
                       : ftruncate(event_log->fd, (off_t)complete_bytes) == 0) ||
           fail_errno(err, "cannot write %s", event_log->path);
}

static GMappedFile *map_file(const EventLog *event_log, GError **err)
{
    GMappedFile *file = g_mapped_file_new_from_fd(event_log->fd, FALSE, NULL);
    if (!file)
        error_set_errno(err, ERROR_SYSTEM, "cannot read %s", event_log->path);
    return file;
}

static bool initialize_log(EventLog *event_log, GError **err)
{
    g_autoptr(GMappedFile) file = map_file(event_log, err);
    if (!file)
        return false;
    const char *text = g_mapped_file_get_contents(file);
    size_t size = g_mapped_file_get_length(file);
    return size == 0
               ? write_header(event_log, err)
               : read_header(event_log, text, size, err) && repair_last_line(event_log, text, size, err);
}

EventLog *event_log_open(const char *path, GError **err)
{
    g_autoptr(EventLog) event_log = g_new0(EventLog, 1);
    event_log->path = g_strdup(path);
    event_log->fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (event_log->fd < 0 || flock(event_log->fd, LOCK_EX) != 0) {
        error_set_errno(err, ERROR_SYSTEM, "cannot open %s", path);
        return NULL;
    }
    return initialize_log(event_log, err) ? g_steal_pointer(&event_log) : NULL;
}

bool event_log_replay_events(const EventLog *event_log, EventCallback *on_event, void *data, GError **err)
{
    g_autoptr(GMappedFile) file = map_file(event_log, err);
    if (!file)
        return false;
    const char *line = g_mapped_file_get_contents(file), *end = line + g_mapped_file_get_length(file),
               *next = NULL;
    for (size_t line_number = 1; (next = memchr(line, '\n', (size_t)(end - line)));
         line = next + 1, line_number++) {
        if (line + strspn(line, " \r") == next)
            continue;
        json_error_t parse_error;
        json_auto_t *event = json_loadb(line, (size_t)(next - line), 0, &parse_error);
        if (!event)
            return fail(err, "%s:%zu: this line is corrupt (%s); restore it, or delete it to keep the rest",
                        event_log->path, line_number, parse_error.text);
        on_event(event, data);
    }
    return true;
}
