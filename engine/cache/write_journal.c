#include "engine/cache/write_journal.h"

#include "engine/cache/state_directory.h"
#include "executor/trace/access_record.h"
#include "support/files.h"

#include <fcntl.h>
#include <unistd.h>

enum { CHUNK_SIZE = 1 << 16 }; /* exceeds the size of a record */

/* Followed by `path_size` bytes, the last of which is NUL. Without a path, it ends the attempt. */
typedef struct {
    int64_t run_id;
    uint32_t attempt_number, access_flags, path_size, reserved;
} JournalRecord;

/* Time is counted in calls of write_journal_read_records(), so the clocks of two hosts need not agree. */
typedef struct {
    int64_t run_id;
    uint32_t attempt_number;
    uint64_t end_time; /* UINT64_MAX while it runs */
} OtherAttempt;

typedef struct {
    const OtherAttempt *attempt;
    unsigned access_flags;
} OtherWrite;

struct WriteJournal {
    const Project *project;
    int64_t run_id;
    char *path;
    GMutex append_lock;
    int append_fd, read_fd;
    off_t read_offset;
    uint32_t attempt_count;
    uint64_t time, last_end_time;
    GPtrArray *attempts, *running_attempts; /* OtherAttempt; the first array owns them */
    GHashTable *writes;                     /* path to GArray of OtherWrite */
};

struct AttemptWrites {
    WriteJournal *journal;
    uint32_t number;
    uint64_t start_time;
    GHashTable *access_flags; /* by path; NULL until the first write */
};

WriteJournal *write_journal_open(const Project *project, int64_t run_id)
{
    WriteJournal *journal = g_new(WriteJournal, 1);
    *journal = (WriteJournal){
        .project = project,
        .run_id = run_id,
        .path = project_get_path(project, WRITE_JOURNAL_PATH),
        .append_fd = -1,
        .read_fd = -1,
        .attempts = g_ptr_array_new_with_free_func(g_free),
        .running_attempts = g_ptr_array_new(),
        .writes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref)};
    return journal;
}

void write_journal_close(WriteJournal *journal)
{
    if (!journal)
        return;
    fd_clear(&journal->append_fd);
    fd_clear(&journal->read_fd);
    g_ptr_array_unref(journal->attempts);
    g_ptr_array_unref(journal->running_attempts);
    g_hash_table_unref(journal->writes);
    g_free(journal->path);
    g_free(journal);
}

/* O_APPEND is not atomic on NFS, where a lock also brings the client's copy of the file up to date. */
static void append_record(const AttemptWrites *writes, const char *path, unsigned access_flags)
{
    WriteJournal *journal = writes->journal;
    JournalRecord record = {journal->run_id, writes->number, access_flags,
                            path ? (uint32_t)strlen(path) + 1 : 0, 0};
    g_autoptr(GString) bytes = g_string_new_len((const char *)&record, sizeof record);
    g_string_append_len(bytes, path ? path : "", record.path_size);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&journal->append_lock);
    if (journal->append_fd < 0 || bytes->len > CHUNK_SIZE)
        return;
    lock_file_acquire(journal->append_fd, 0, LOCK_EXCLUSIVE);
    off_t size = lseek(journal->append_fd, 0, SEEK_END);
    /* On a full disk, a partial record would hide all later ones. */
    if (!fd_write_all(journal->append_fd, bytes->str, bytes->len) && ftruncate(journal->append_fd, size) != 0)
        fd_clear(&journal->append_fd);
    lock_file_release(journal->append_fd, 0);
}

static void end_other_attempt(WriteJournal *journal, guint index)
{
    OtherAttempt *attempt = g_ptr_array_remove_index_fast(journal->running_attempts, index);
    attempt->end_time = journal->last_end_time = journal->time;
}

static void apply_record(WriteJournal *journal, const JournalRecord *record, const char *path)
{
    GPtrArray *running = journal->running_attempts;
    guint index = 0;
    while (index < running->len &&
           (((OtherAttempt *)running->pdata[index])->run_id != record->run_id ||
            ((OtherAttempt *)running->pdata[index])->attempt_number != record->attempt_number))
        index++;
    if (index == running->len) {
        OtherAttempt attempt = {record->run_id, record->attempt_number, UINT64_MAX};
        g_ptr_array_add(running, g_memdup2(&attempt, sizeof attempt));
        g_ptr_array_add(journal->attempts, running->pdata[index]);
    }
    if (!record->path_size) {
        end_other_attempt(journal, index);
        return;
    }
    g_autofree char *key = g_strndup(path, record->path_size);
    GArray *writes = g_hash_table_lookup(journal->writes, key);
    if (!writes)
        g_hash_table_insert(journal->writes, g_steal_pointer(&key),
                            writes = g_array_new(FALSE, FALSE, sizeof(OtherWrite)));
    g_array_append_val(writes, ((OtherWrite){running->pdata[index], record->access_flags}));
}

/* Returns the size of the complete records in `chunk`. */
static size_t apply_chunk(WriteJournal *journal, const char *chunk, size_t size, bool *has_new_records)
{
    size_t offset = 0;
    for (JournalRecord record; size - offset >= sizeof record; offset += sizeof record + record.path_size) {
        memcpy(&record, chunk + offset, sizeof record);
        if (size - offset - sizeof record < record.path_size)
            break;
        if (record.run_id == journal->run_id)
            continue;
        apply_record(journal, &record, chunk + offset + sizeof record);
        *has_new_records = true;
    }
    return offset;
}

bool write_journal_read_records(WriteJournal *journal)
{
    if (!journal)
        return false;
    journal->time++;
    if (journal->read_fd < 0 && (journal->read_fd = open(journal->path, O_RDONLY | O_CLOEXEC)) < 0)
        return false;
    bool has_new_records = false;
    char chunk[CHUNK_SIZE];
    lock_file_acquire(journal->read_fd, 0, LOCK_SHARED);
    for (size_t consumed = 1; consumed > 0; journal->read_offset += (off_t)consumed) {
        ssize_t size = pread(journal->read_fd, chunk, sizeof chunk, journal->read_offset);
        consumed = size > 0 ? apply_chunk(journal, chunk, (size_t)size, &has_new_records) : 0;
    }
    lock_file_release(journal->read_fd, 0);
    /* A killed run records no ends. */
    for (guint i = journal->running_attempts->len; i-- > 0;) {
        const OtherAttempt *attempt = journal->running_attempts->pdata[i];
        if (!lock_file_is_held(journal->project->lock_fd, lock_file_get_run_offset(attempt->run_id), 1))
            end_other_attempt(journal, i);
    }
    return has_new_records;
}

static unsigned find_writes_after(const WriteJournal *journal, const char *path, uint64_t time)
{
    const GArray *writes = journal ? g_hash_table_lookup(journal->writes, path) : NULL;
    unsigned access_flags = 0;
    for (guint i = 0; writes && i < writes->len; i++)
        if (g_array_index(writes, OtherWrite, i).attempt->end_time > time)
            access_flags |= g_array_index(writes, OtherWrite, i).access_flags;
    return access_flags;
}

unsigned write_journal_find_writes(const WriteJournal *journal, const char *path)
{
    return find_writes_after(journal, path, 1);
}

unsigned write_journal_find_running_writes(const WriteJournal *journal, const char *path)
{
    return find_writes_after(journal, path, UINT64_MAX - 1);
}

/* The file is created here, since a task's system call waits for each record. A long wait would widen races
 * between tasks, as between the test for a directory and its creation. */
AttemptWrites *attempt_writes_new(WriteJournal *journal)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&journal->append_lock);
    if (journal->append_fd < 0) {
        state_directory_create_file(journal->path);
        journal->append_fd = open(journal->path, O_WRONLY | O_APPEND | O_CLOEXEC);
    }
    AttemptWrites *writes = g_new(AttemptWrites, 1);
    *writes = (AttemptWrites){journal, ++journal->attempt_count, journal->time, NULL};
    return writes;
}

void attempt_writes_free(AttemptWrites *writes)
{
    if (writes->access_flags) {
        append_record(writes, NULL, 0);
        g_hash_table_unref(writes->access_flags);
    }
    g_free(writes);
}

static unsigned get_access_flags(const AttemptWrites *writes, const char *path)
{
    return writes->access_flags ? GPOINTER_TO_UINT(g_hash_table_lookup(writes->access_flags, path)) : 0;
}

static void add_access(void *user, const char *path, unsigned access_flags)
{
    AttemptWrites *writes = user;
    /* mkstemp() gives no two tasks the same name, and hidden directories outside the project hold caches,
     * which programs know how to share. */
    if ((access_flags & ACCESS_OWNER_ONLY && access_flags & ACCESS_EXCLUSIVE) ||
        (path[0] == '/' && strstr(path, "/.")))
        return;
    unsigned previous_flags = get_access_flags(writes, path);
    if (!writes->access_flags)
        writes->access_flags = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_insert(writes->access_flags, g_strdup(path),
                        GUINT_TO_POINTER(previous_flags | access_flags));
    if (access_flags & ~previous_flags & ACCESS_WRITES)
        append_record(writes, path, access_flags & ACCESS_WRITES);
}

WriteObserver attempt_writes_get_observer(AttemptWrites *writes)
{
    return (WriteObserver){add_access, writes};
}

void attempt_writes_add_replacement(AttemptWrites *writes, const char *path)
{
    add_access(writes, path, ACCESS_REPLACE);
}

void attempt_writes_add_side_outputs(AttemptWrites *writes, GBytes *side_outputs)
{
    Entry entry;
    for (EntryReader reader = entry_reader_open(side_outputs); entry_reader_next(&reader, &entry);)
        if (!get_access_flags(writes, entry.path))
            add_access(writes, entry.path, entry.tag == SIDE_OUTPUT_UPDATED ? ACCESS_MODIFY : ACCESS_REPLACE);
}

bool attempt_writes_has_concurrent_writer(const AttemptWrites *writes)
{
    return writes->journal->running_attempts->len > 0 || writes->journal->last_end_time > writes->start_time;
}

bool attempt_writes_has_conflict(const AttemptWrites *writes, const char *path)
{
    unsigned other_flags = find_writes_after(writes->journal, path, writes->start_time);
    return other_flags && ((other_flags | get_access_flags(writes, path)) & ACCESS_DESTRUCTIVE);
}

const char *attempt_writes_find_corrupted_read(const AttemptWrites *writes,
                                               bool (*is_shared_path)(const char *path))
{
    if (!writes->access_flags || !attempt_writes_has_concurrent_writer(writes))
        return NULL;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, writes->access_flags);
    for (gpointer path, access_flags; g_hash_table_iter_next(&iterator, &path, &access_flags);)
        if ((GPOINTER_TO_UINT(access_flags) & ACCESS_READ) && attempt_writes_has_conflict(writes, path) &&
            !is_shared_path(path))
            return path;
    return NULL;
}
