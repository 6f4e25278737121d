#include "executor/checkpoint/read_log.h"

#include "executor/trace/logger_paths.h"
#include "executor/trace/paths.h"

/* The entries of one log. The paths point into `bytes`. */
typedef struct {
    GBytes *bytes;
    GArray *entries;
    size_t first_sequence; /* of its first entry, counting through all logs */
} Segment;

struct ReadLog {
    GPtrArray *segments;
    size_t entry_count;
    GHashTable *last_writes; /* path to 1 + the sequence number of its last READ_LOG_WRITTEN */
    GHashTable *created_paths;
    bool has_logger_state;
};

typedef struct {
    const ReadLog *log;
    const ValidationContext *context;
    DependencyList *entries, *unsatisfied;
    GHashTable *updated_contents; /* path to the FileDigest of its READ_LOG_UPDATED */
    ReadLogValidation result;
} Validator;

bool read_log_tag_is_valid(char tag)
{
    static const char tags[] = {READ_LOG_WRITTEN,  READ_LOG_ORIGINAL, READ_LOG_UPDATED, READ_LOG_LISTED,
                                READ_LOG_MODIFIED, READ_LOG_UNTRACED, READ_LOG_REJECTED};
    return memchr(tags, tag, sizeof tags) || dependency_tag_is_valid(tag);
}

static void free_segment(gpointer data)
{
    Segment *segment = data;
    g_bytes_unref(segment->bytes);
    g_array_unref(segment->entries);
    g_free(segment);
}

ReadLog *read_log_new(void)
{
    ReadLog *log = g_new(ReadLog, 1);
    *log = (ReadLog){.segments = g_ptr_array_new_with_free_func(free_segment),
                     .last_writes = g_hash_table_new(g_str_hash, g_str_equal),
                     .created_paths = g_hash_table_new(g_str_hash, g_str_equal)};
    return log;
}

void read_log_free(ReadLog *log)
{
    if (!log)
        return;
    g_hash_table_unref(log->last_writes);
    g_hash_table_unref(log->created_paths);
    g_ptr_array_unref(log->segments);
    g_free(log);
}

static void add_segment(ReadLog *log, GBytes *bytes, bool has_only_writes)
{
    Segment *segment = g_new(Segment, 1);
    *segment = (Segment){bytes ? g_bytes_ref(bytes) : NULL, g_array_new(FALSE, FALSE, sizeof(Entry)),
                         log->entry_count};
    g_ptr_array_add(log->segments, segment);
    Entry entry;
    for (EntryReader reader = entry_reader_open(bytes); entry_reader_next(&reader, &entry);) {
        if (entry.tag == READ_LOG_WRITTEN) {
            g_hash_table_insert(log->last_writes, (gpointer)entry.path,
                                GSIZE_TO_POINTER(log->entry_count + 1));
            if (entry.content.kind == CONTENT_MISSING)
                g_hash_table_add(log->created_paths, (gpointer)entry.path);
            log->has_logger_state = log->has_logger_state || is_logger_path(entry.path);
        } else if (has_only_writes || !read_log_tag_is_valid(entry.tag)) {
            continue;
        }
        g_array_append_val(segment->entries, entry);
        log->entry_count++;
    }
}

void read_log_add_entries(ReadLog *log, GBytes *entries)
{
    add_segment(log, entries, false);
}

void read_log_add_writes(ReadLog *log, GBytes *entries)
{
    add_segment(log, entries, true);
}

bool read_log_has_created(const ReadLog *log, const char *path)
{
    return g_hash_table_contains(log->created_paths, path);
}

GList *read_log_list_created(const ReadLog *log)
{
    return g_hash_table_get_keys(log->created_paths);
}

static bool is_cancelled_by_write(const ReadLog *log, const Segment *segment, guint index)
{
    const Entry *entry = &g_array_index(segment->entries, Entry, index);
    if (entry->tag == READ_LOG_MODIFIED || !dependency_tag_has_path(entry->tag))
        return false;
    bool is_update = entry->tag == READ_LOG_ORIGINAL || entry->tag == READ_LOG_UPDATED;
    return (is_update && read_log_has_created(log, entry->path)) ||
           GPOINTER_TO_SIZE(g_hash_table_lookup(log->last_writes, entry->path)) >
               segment->first_sequence + index + 1;
}

/* True if the task's own instances or their logger account for `path` appearing or disappearing. */
static bool is_own_path(const Validator *validator, const char *path)
{
    return g_hash_table_contains(validator->log->last_writes, path) ||
           (validator->log->has_logger_state && is_logger_path(path)) ||
           validator->context->is_sibling_output(validator->context->user, path);
}

static bool is_logger_update(const Validator *validator, const char *path)
{
    return validator->log->has_logger_state && is_logger_metadata(path);
}

/* Takes ownership of `reason`. `dependency` may be NULL. */
static void report_change(Validator *validator, const Entry *dependency, char *reason)
{
    if (dependency)
        dependency_list_add(validator->unsatisfied, dependency->tag, dependency->path, dependency->content);
    if (validator->result.reason)
        g_free(reason);
    else
        validator->result.reason = reason;
}

/* Returns a table from the path of each recorded entry of `directory` to its kind. */
static GHashTable *collect_listed_entries(const Segment *segment, const char *directory)
{
    GHashTable *kinds = g_hash_table_new(g_str_hash, g_str_equal);
    size_t length = g_str_equal(directory, ".") ? 0 : strlen(directory);
    for (guint i = 0; i < segment->entries->len; i++) {
        const Entry *entry = &g_array_index(segment->entries, Entry, i);
        const char *slash = entry->tag == READ_LOG_LISTED ? strrchr(entry->path, '/') : NULL;
        if (entry->tag == READ_LOG_LISTED &&
            (length == 0 ? !slash
                         : slash == entry->path + length && g_str_has_prefix(entry->path, directory)))
            g_hash_table_insert(kinds, (gpointer)entry->path, GINT_TO_POINTER(entry->content.kind));
    }
    return kinds;
}

static bool differs_only_in_own_paths(const Validator *validator, const Segment *segment,
                                      const char *directory, GBytes *current_entries)
{
    g_autoptr(GHashTable) recorded = collect_listed_entries(segment, directory);
    Entry entry;
    for (EntryReader reader = entry_reader_open(current_entries); entry_reader_next(&reader, &entry);) {
        g_autofree char *path = join_path(directory, entry.path);
        if (GPOINTER_TO_INT(g_hash_table_lookup(recorded, path)) != entry.content.kind &&
            !is_own_path(validator, path))
            return false;
        g_hash_table_remove(recorded, path);
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, recorded);
    for (const char *path = NULL; g_hash_table_iter_next(&iterator, (gpointer *)&path, NULL);)
        if (!is_own_path(validator, path))
            return false;
    return current_entries;
}

static void validate_listing(Validator *validator, const Segment *segment, const Entry *listing)
{
    g_autoptr(GBytes) entries = read_listing(validator->context->file_context, listing->tag, listing->path);
    FileDigest current = digest_listing(listing->tag, listing->path, entries);
    bool has_names = listing->tag == DEPENDENCY_TYPED_LISTING;
    if (!dependency_is_satisfied(listing, &current) &&
        !(has_names && differs_only_in_own_paths(validator, segment, listing->path, entries))) {
        report_change(validator, listing, describe_dependency_change(listing, &current));
        return;
    }
    dependency_list_add(validator->entries, listing->tag, listing->path, current);
    Entry entry;
    for (EntryReader reader = entry_reader_open(has_names ? entries : NULL);
         entry_reader_next(&reader, &entry);) {
        g_autofree char *path = join_path(listing->path, entry.path);
        dependency_list_add(validator->entries, READ_LOG_LISTED, path, entry.content);
    }
}

static bool is_own_change(const Validator *validator, const Entry *dependency, const FileDigest *current)
{
    if (!dependency_tag_has_path(dependency->tag))
        return false;
    if (is_logger_update(validator, dependency->path))
        return true;
    bool has_appeared = dependency->content.kind == CONTENT_MISSING;
    bool is_deleted_directory =
        dependency->content.kind == CONTENT_DIRECTORY && current->kind == CONTENT_MISSING;
    /* A file that the task read and then deleted must not come back with other contents. */
    return (is_deleted_directory ||
            (has_appeared && !g_hash_table_contains(validator->updated_contents, dependency->path))) &&
           is_own_path(validator, dependency->path);
}

static void validate_dependency(Validator *validator, const Entry *entry)
{
    Entry dependency = *entry;
    dependency.tag = entry->tag == READ_LOG_ORIGINAL ? (char)DEPENDENCY_PATH : entry->tag;
    FileDigest current = evaluate_dependency(validator->context->file_context, dependency.tag, entry->path);
    const FileDigest *updated = entry->tag == READ_LOG_ORIGINAL
                                    ? g_hash_table_lookup(validator->updated_contents, entry->path)
                                    : NULL;
    if (dependency_is_satisfied(&dependency, &current) || (updated && file_digest_equal(updated, &current))) {
        dependency_list_add(validator->entries, entry->tag, entry->path, entry->content);
    } else if (is_own_change(validator, &dependency, &current)) {
        dependency_list_add(validator->entries, entry->tag, entry->path, current);
    } else {
        report_change(validator, &dependency, describe_dependency_change(&dependency, &current));
        if (!validator->result.modified_path && dependency.tag == DEPENDENCY_PATH &&
            file_digest_is_file(&dependency.content))
            validator->result.modified_path = g_strdup(entry->path);
    }
}

static void validate_entry(Validator *validator, const Segment *segment, const Entry *entry)
{
    switch (entry->tag) {
    case READ_LOG_LISTED:
        break;
    case READ_LOG_WRITTEN:
        dependency_list_add(validator->entries, entry->tag, entry->path,
                            (FileDigest){.kind = read_log_has_created(validator->log, entry->path)
                                                     ? CONTENT_MISSING
                                                     : CONTENT_OTHER});
        break;
    case READ_LOG_UPDATED:
    case READ_LOG_UNTRACED:
        dependency_list_add(validator->entries, entry->tag, entry->path, entry->content);
        break;
    case READ_LOG_MODIFIED:
        if (!is_logger_update(validator, entry->path))
            report_change(validator, NULL, g_strdup_printf("%s changed while the task ran", entry->path));
        break;
    case READ_LOG_REJECTED:
        report_change(validator, NULL, g_strdup(entry->path));
        break;
    default:
        if (dependency_tag_is_listing(entry->tag))
            validate_listing(validator, segment, entry);
        else
            validate_dependency(validator, entry);
    }
}

ReadLogValidation read_log_validate(const ReadLog *log, const ValidationContext *context)
{
    g_autoptr(GHashTable) updated_contents = g_hash_table_new(g_str_hash, g_str_equal);
    Validator validator = {log, context, dependency_list_new(), dependency_list_new(), updated_contents, {0}};
    for (guint i = 0; i < log->segments->len; i++) {
        const Segment *segment = log->segments->pdata[i];
        for (guint k = 0; k < segment->entries->len; k++) {
            Entry *entry = &g_array_index(segment->entries, Entry, k);
            if (entry->tag == READ_LOG_UPDATED)
                g_hash_table_insert(updated_contents, (gpointer)entry->path, &entry->content);
        }
    }
    for (guint i = 0; i < log->segments->len; i++) {
        const Segment *segment = log->segments->pdata[i];
        for (guint k = 0; k < segment->entries->len; k++)
            if (!is_cancelled_by_write(log, segment, k))
                validate_entry(&validator, segment, &g_array_index(segment->entries, Entry, k));
    }
    /* Sorted by tag, which puts each READ_LOG_WRITTEN before the dependencies on its path. */
    validator.result.entries = dependency_list_finish(validator.entries);
    validator.result.unsatisfied = dependency_list_finish(validator.unsatisfied);
    return validator.result;
}

void read_log_validation_clear(ReadLogValidation *validation)
{
    g_bytes_unref(validation->entries);
    g_bytes_unref(validation->unsatisfied);
    g_free(validation->reason);
    g_free(validation->modified_path);
    *validation = (ReadLogValidation){0};
}
