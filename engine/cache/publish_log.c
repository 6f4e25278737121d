#include "engine/cache/publish_log.h"

#include "support/files.h"

#include <fcntl.h>
#include <unistd.h>

char *publish_log_get_path(const Project *project, int slot)
{
    g_autofree char *base_path = project_get_path(project, PUBLISH_LOG_PATH);
    return project_format_slot_path(base_path, slot);
}

bool publish_log_append_result(const Project *project, const char *directory, const Result *result,
                               GError **err)
{
    g_autoptr(GByteArray) record = g_byte_array_sized_new(200);
    entries_append(record, &(Entry){.tag = TAG_DIRECTORY, .path = directory});
    g_byte_array_append(record, result->outputs, result->outputs_size);
    g_autofree char *path = publish_log_get_path(project, project->slot);
    g_auto(Fd) fd = files_create(path, O_APPEND);
    return (fd >= 0 && fd_write_all(fd, record->data, record->len)) ||
           fail_errno(err, "cannot write %s", PUBLISH_LOG_PATH);
}

bool publish_log_close(Project *project, GError **err)
{
    g_autofree char *path = publish_log_get_path(project, project->slot);
    return access(path, F_OK) != 0 || (db_commit(project->db, err) && files_remove(path, err));
}
