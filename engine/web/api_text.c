/* api_text.c: chunks of logs and result files, as UTF-8 text. */
#include "engine/cache/project_opener.h"
#include "engine/history/attempt_queries.h"
#include "engine/web/path_access.h"
#include "executor/job.h"
#include "support/files.h"

#include <unistd.h>

enum { MAX_CHUNK_BYTES = 1 << 20 };

static bool is_utf8_continuation(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

/* Returns `size` minus any incomplete trailing UTF-8 sequence, which belongs to the next chunk. */
static size_t get_complete_utf8_length(const char *text, size_t size)
{
    size_t last = size;
    while (last > 0 && size - last < 3 && is_utf8_continuation(text[last - 1]))
        last--;
    bool is_truncated = last > 0 && (unsigned char)text[last - 1] >= 0xc2 &&
                        (size_t)g_utf8_skip[(unsigned char)text[last - 1]] > size - last + 1;
    return is_truncated ? last - 1 : size;
}

/* A negative "offset" argument is relative to the end of the file. `fd` is -1 for an empty log. */
static bool write_text_chunk(ApiRequest *request, int fd, off_t size, GError **err)
{
    int64_t offset = 0, limit = MAX_CHUNK_BYTES;
    if (!request_parse_integer(request, "offset", -MAX_CHUNK_BYTES, G_MAXINT64, &offset, err) ||
        !request_parse_integer(request, "limit", 4, MAX_CHUNK_BYTES, &limit, err))
        return false;
    offset = CLAMP(offset < 0 ? size + offset : offset, 0, size);
    size_t requested_size = (size_t)MIN(limit, size - offset), start = 0;
    g_autofree char *bytes = g_malloc0(requested_size + 1);
    ssize_t length = requested_size ? pread(fd, bytes, requested_size, offset) : 0;
    if (length < 0)
        return fail_errno(err, "cannot read the file");
    while (offset > 0 && start < 3 && is_utf8_continuation(bytes[start]))
        start++;
    size_t end = MAX(start, get_complete_utf8_length(bytes, (size_t)length));
    g_autofree char *text = g_utf8_make_valid(bytes + start, (gssize)(end - start));
    request_set_reply_field(request, "text", json_from_string(text));
    request_set_reply_field(request, "offset", json_integer(offset + (int64_t)start));
    request_set_reply_field(request, "end", json_integer(offset + (int64_t)end));
    request_set_reply_field(request, "size", json_integer(size));
    return true;
}

bool api_read_log(ApiRequest *request, GError **err)
{
    int64_t attempt = 0;
    const char *stream = NULL;
    if (!request_parse_integer(request, "attempt", 1, G_MAXINT64, &attempt, err) ||
        !request_require_string(request, "stream", &stream, err))
        return false;
    if (!g_str_equal(stream, "stdout") && !g_str_equal(stream, "stderr"))
        return fail(err, "'stream' must be stdout or stderr, not '%s'", stream);
    g_autoptr(Project) project = project_open(request->server->root, PROJECT_READ, NULL, err);
    if (!project)
        return false;
    g_autofree char *log_prefix = history_get_log_prefix(project->db, attempt);
    if (!log_prefix || !is_safe_relative_path(log_prefix))
        return fail_request(request, MHD_HTTP_NOT_FOUND, err, "there is no attempt %" G_GINT64_FORMAT,
                            attempt);
    g_autofree char *path = job_format_log_path(log_prefix, g_str_equal(stream, "stderr"));
    off_t size = 0;
    g_auto(Fd) fd = access(path, F_OK) == 0 ? path_access_open_file(request, path, &size, NULL) : -1;
    return write_text_chunk(request, fd, fd < 0 ? 0 : size, err);
}

bool api_read_text(ApiRequest *request, GError **err)
{
    const char *path = NULL;
    g_autofree char *real_path = request_require_string(request, "path", &path, err)
                                     ? path_access_resolve_result(request, path, err)
                                     : NULL;
    off_t size = 0;
    g_auto(Fd) fd = real_path ? path_access_open_file(request, real_path, &size, err) : -1;
    return fd >= 0 && write_text_chunk(request, fd, size, err);
}
