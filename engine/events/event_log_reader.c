#include "engine/events/event_log_reader.h"

#include "support/files.h"

#include <fcntl.h>
#include <unistd.h>

enum { CHUNK_SIZE = 1 << 18 }; /* exceeds the maximum record size */

struct EventLogReader {
    int fd;
    off_t offset;
    EventLogHeader header;
};

static EventLogReader *open_slot(int slot)
{
    g_autofree char *path = project_format_slot_path(EVENT_LOG_FILE, slot);
    g_autoptr(EventLogReader) reader = g_new0(EventLogReader, 1);
    struct {
        EventLogRecord record;
        EventLogHeader header;
    } preamble;
    reader->fd = open(path, O_RDONLY | O_CLOEXEC);
    if (reader->fd < 0 || !event_log_reader_is_run_active(reader) ||
        pread(reader->fd, &preamble, sizeof preamble, 0) != sizeof preamble ||
        preamble.record.kind != EVENT_LOG_HEADER || preamble.record.value != EVENT_LOG_FORMAT)
        return NULL;
    reader->header = preamble.header;
    reader->offset = sizeof preamble;
    return g_steal_pointer(&reader);
}

EventLogReader *event_log_reader_open(const char *workflow)
{
    g_autoptr(GArray) slots = project_list_slot_files(".", EVENT_LOG_NAME);
    for (guint i = 0; i < slots->len; i++) {
        g_autoptr(EventLogReader) reader = open_slot(g_array_index(slots, int, i));
        if (reader && (!workflow || reader->header.workflow_id == project_lock_get_workflow_offset(workflow)))
            return g_steal_pointer(&reader);
    }
    return NULL;
}

void event_log_reader_close(EventLogReader *reader)
{
    if (reader)
        fd_clear(&reader->fd);
    g_free(reader);
}

const EventLogHeader *event_log_reader_get_header(const EventLogReader *reader)
{
    return &reader->header;
}

bool event_log_reader_is_run_active(const EventLogReader *reader)
{
    struct flock lock = {.l_type = F_RDLCK};
    return fcntl(reader->fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* Returns the total size of the complete records. `chunk` must have capacity for `size` + 1 bytes. */
static size_t visit_chunk(char *chunk, size_t size, EventLogCallback *callback, void *user_data)
{
    size_t consumed_size = 0;
    for (EventLogRecord record; size - consumed_size >= sizeof record;
         consumed_size += sizeof record + record.size) {
        memcpy(&record, chunk + consumed_size, sizeof record);
        if (size - consumed_size - sizeof record < record.size)
            break;
        char *data = chunk + consumed_size + sizeof record, saved_byte = data[record.size];
        data[record.size] = '\0';
        callback(&record, data, user_data);
        data[record.size] = saved_byte;
    }
    return consumed_size;
}

void event_log_reader_read_records(EventLogReader *reader, EventLogCallback *callback, void *user_data)
{
    g_autofree char *chunk = g_malloc0(CHUNK_SIZE + 1);
    for (size_t consumed_size = 1; consumed_size > 0; reader->offset += (off_t)consumed_size) {
        ssize_t size = pread(reader->fd, chunk, CHUNK_SIZE, reader->offset);
        consumed_size = size > 0 ? visit_chunk(chunk, (size_t)size, callback, user_data) : 0;
    }
}

Reason event_log_decode_reason(const EventLogRecord *record, const char *data)
{
    size_t detail_offset = strlen(data) + 1;
    return (Reason){.code = record->state < REASON_CODE_COUNT ? record->state : REASON_NONE,
                    .upstream = record->value,
                    .detail = detail_offset < record->size ? data + detail_offset : NULL,
                    .path = *data ? data : NULL};
}

bool event_log_reader_request_stop(const EventLogReader *reader, GError **err)
{
    g_autofree char *path = event_log_build_stop_path(reader->header.run);
    return files_write(path, "", 0, err);
}
