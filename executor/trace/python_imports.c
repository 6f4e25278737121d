/* Distinguishes the listings of Python's import system from those of the task's own code. An import lists a
 * directory only to look up a few names, so the result depends on those names alone. Imports are recognized
 * by the order of their calls; an ambiguous listing is a full dependency. */
#include "executor/trace/paths.h"
#include "executor/trace/python_modules.h"

#include <errno.h>

/* The zip importer, the path hook and the finder each call stat() on a sys.path entry before it is listed. */
enum { FIRST_IMPORT_STAT_COUNT = 3 };

typedef struct {
    char *path;
    unsigned listing_count; /* getdents() calls on behalf of imports */
    uint64_t stat_hash;     /* when it was first listed */
} ImportDirectory;

/* The kind of search that is iterating over sys.path, once it is past the standard library. */
typedef enum { SEARCH_NONE, SEARCH_IMPORT, SEARCH_METADATA } SearchKind;

typedef struct {
    GString *last_stat_path;
    int stat_count;                   /* consecutive calls for `last_stat_path` */
    GHashTable *finder_paths;         /* the directories that this thread's finders have listed */
    bool is_first_listing;            /* a new finder has just opened its directory */
    GPtrArray *unattributed_listings; /* an ImportDirectory for each later call that listed one again */
    const void *next_directory; /* an ImportDirectory that the thread has accessed, but not listed yet */
    uint64_t last_stat_hash;
    /* Of the directory that it opened last: before the stat() that preceded the open(), and at the open(). */
    uint64_t pre_open_stat_hash, open_stat_hash;
    GHashTable *listed_stat_hashes; /* ImportDirectory to its `pre_open_stat_hash` at the last listing for an
                                       import */
    SearchKind search_kind;
    GHashTable *searched_paths;     /* the directories that the search has visited */
    GHashTable *appended_paths;     /* those of `finder_paths` that come after the standard library */
    const void *searched_directory; /* the ImportDirectory that the search has just reached */
    bool is_search_listing;         /* the search has just opened that directory */
} ThreadState;

typedef struct {
    AccessLog *log;
    GHashTable *threads;
    GHashTable *directories; /* path to ImportDirectory */
    bool has_python_started;
    char *standard_library;
} ImportTracker;

static void free_thread_state(gpointer data)
{
    ThreadState *thread = data;
    g_string_free(thread->last_stat_path, TRUE);
    g_ptr_array_unref(thread->unattributed_listings);
    g_hash_table_unref(thread->searched_paths);
    g_hash_table_unref(thread->listed_stat_hashes);
    g_hash_table_unref(thread->appended_paths);
    g_hash_table_unref(thread->finder_paths);
    g_free(thread);
}

static void *create_tracker(AccessLog *log)
{
    ImportTracker *tracker = g_new0(ImportTracker, 1);
    tracker->log = log;
    tracker->threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread_state);
    tracker->directories = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return tracker;
}

static void destroy_tracker(void *state)
{
    ImportTracker *tracker = state;
    g_hash_table_unref(tracker->threads);
    g_hash_table_unref(tracker->directories);
    g_free(tracker->standard_library);
    g_free(tracker);
}

static bool stat_path(const ImportTracker *tracker, const char *path, struct stat *status)
{
    g_autofree char *absolute_path = get_absolute_path(tracker->log->file_context.root, path);
    return stat(absolute_path, status) == 0;
}

/* Python trusts byte code while its source keeps its size and the second of its mtime. */
static bool is_stale_byte_code(const ImportTracker *tracker, const char *source, const char *path)
{
    struct stat byte_code_status, source_status;
    if (!g_str_has_suffix(path, ".pyc") || !g_str_has_suffix(source, ".py") ||
        is_installed_python_path(tracker->log, path) || !stat_path(tracker, path, &byte_code_status) ||
        !stat_path(tracker, source, &source_status))
        return false;
    return byte_code_status.st_mtim.tv_sec != source_status.st_ctim.tv_sec
               ? byte_code_status.st_mtim.tv_sec < source_status.st_ctim.tv_sec
               : byte_code_status.st_mtim.tv_nsec <= source_status.st_ctim.tv_nsec;
}

static bool is_standard_library(const char *path)
{
    return is_in_python_library(path) && g_str_has_prefix(strrchr(path, '/'), "/python3.");
}

static bool is_stat_only(unsigned flags)
{
    return (flags & (ACCESS_STAT | ACCESS_OPEN_DIRECTORY)) == ACCESS_STAT;
}

static bool is_library_archive(const char *path)
{
    return strstr(path, "/python3") && g_str_has_suffix(path, ".zip");
}

/* Each process has finders of its own, which compare the directory with the time of their last listing. */
static bool has_directory_changed(const ThreadState *thread, const ImportDirectory *directory)
{
    const uint64_t *listed_stat_hash = g_hash_table_lookup(thread->listed_stat_hashes, directory);
    return thread->open_stat_hash != (listed_stat_hash ? *listed_stat_hash : directory->stat_hash);
}

/* A scan for metadata leaves the finder's own cache of the directory as old as it was. */
static void count_import_listing(ThreadState *thread, ImportDirectory *directory, bool is_metadata_scan)
{
    directory->listing_count++;
    if (!is_metadata_scan)
        g_hash_table_insert(thread->listed_stat_hashes, directory,
                            g_memdup2(&thread->pre_open_stat_hash, sizeof thread->pre_open_stat_hash));
}

static bool contains_module(const ImportDirectory *directory, const char *path)
{
    bool is_inside = g_str_equal(directory->path, ".") ? is_project_relative_path(path)
                                                       : is_path_within(path, directory->path);
    return is_inside && is_python_module(path);
}

/* A finder lists its directory again when that has changed, and importlib.metadata lists all of sys.path.
 * They proceed directly to a module in the directory, or along sys.path to the standard library. After a
 * listing by other code, the next import starts from the top of sys.path instead, and so returns to the
 * directory. */
static void attribute_listings(ImportTracker *tracker, ThreadState *thread, const FileAccess *next)
{
    bool is_archive = is_library_archive(next->path),
         is_library = is_archive || is_standard_library(next->path);
    if (!is_library && is_stat_only(next->flags) && tracker->standard_library &&
        is_path_within(tracker->standard_library, next->path))
        return; /* on the way there, in realpath() */
    const ImportDirectory *other = is_library ? NULL : g_hash_table_lookup(tracker->directories, next->path);
    if (other && !g_ptr_array_find(thread->unattributed_listings, other, NULL)) {
        thread->next_directory = other;
        return;
    }
    const ImportDirectory *last =
        thread->unattributed_listings->pdata[thread->unattributed_listings->len - 1];
    const ImportDirectory *searched = thread->next_directory ? thread->next_directory : last;
    /* Only importlib.metadata looks for the archive again; a finder caches that it is missing. */
    bool is_import =
        is_archive || (is_library && !thread->next_directory) ||
        ((is_library || contains_module(searched, next->path)) && has_directory_changed(thread, last));
    for (guint i = 0; is_import && i < thread->unattributed_listings->len; i++)
        count_import_listing(thread, thread->unattributed_listings->pdata[i], is_archive);
    g_ptr_array_set_size(thread->unattributed_listings, 0);
    thread->next_directory = NULL;
}

/* Tracks a search of sys.path, to determine which directories come after the standard library, as those of
 * editable installs do. Nothing follows their listing, so it is recognized by the calls that precede it. */
static void track_path_search(const ImportTracker *tracker, ThreadState *thread, const FileAccess *access)
{
    ImportDirectory *directory = g_hash_table_lookup(tracker->directories, access->path);
    bool is_archive = is_library_archive(access->path);
    if (is_archive || (directory && is_standard_library(access->path))) {
        GHashTableIter iterator;
        g_hash_table_iter_init(&iterator, thread->finder_paths);
        for (gpointer path = NULL; thread->search_kind == SEARCH_NONE && !(access->flags & ACCESS_NOFOLLOW) &&
                                   g_hash_table_iter_next(&iterator, &path, NULL);)
            if (!g_hash_table_contains(thread->searched_paths, path))
                g_hash_table_add(thread->appended_paths, path);
        g_hash_table_remove_all(thread->searched_paths);
        thread->search_kind =
            is_archive || thread->search_kind == SEARCH_METADATA ? SEARCH_METADATA : SEARCH_IMPORT;
    } else if (directory && is_stat_only(access->flags)) {
        bool is_first_visit = g_hash_table_add(thread->searched_paths, directory->path);
        thread->searched_directory = is_first_visit && access->is_absolute ? directory : NULL;
    } else if (!directory && !strstr(access->path, ".dist-info") && !strstr(access->path, ".egg-info")) {
        g_hash_table_remove_all(thread->searched_paths);
        thread->search_kind = SEARCH_NONE;
    }
    bool opens_directory = directory == thread->searched_directory && (access->flags & ACCESS_OPEN_DIRECTORY);
    thread->is_search_listing =
        directory && opens_directory && thread->search_kind != SEARCH_NONE &&
        g_hash_table_contains(thread->appended_paths, access->path) &&
        (thread->search_kind == SEARCH_METADATA || has_directory_changed(thread, directory));
    if (!is_stat_only(access->flags))
        thread->searched_directory = NULL;
}

static void track_listing(ImportTracker *tracker, ThreadState *thread, const char *path)
{
    ImportDirectory *directory = g_hash_table_lookup(tracker->directories, path);
    thread->next_directory = NULL;
    if (!thread->is_first_listing && !thread->is_search_listing) {
        if (directory)
            g_ptr_array_add(thread->unattributed_listings, directory);
        return;
    }
    if (!directory) {
        directory = g_new0(ImportDirectory, 1);
        directory->path = g_strdup(path);
        directory->stat_hash = thread->pre_open_stat_hash;
        g_hash_table_insert(tracker->directories, directory->path, directory);
    }
    if (!tracker->standard_library && is_standard_library(path))
        tracker->standard_library = g_strdup(path);
    count_import_listing(thread, directory,
                         thread->is_search_listing && thread->search_kind == SEARCH_METADATA);
}

static ThreadState *get_thread_state(ImportTracker *tracker, int id)
{
    ThreadState *thread = g_hash_table_lookup(tracker->threads, GINT_TO_POINTER(id));
    if (!thread) {
        thread = g_new0(ThreadState, 1);
        thread->last_stat_path = g_string_new(NULL);
        thread->unattributed_listings = g_ptr_array_new();
        thread->listed_stat_hashes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        thread->searched_paths = g_hash_table_new(g_str_hash, g_str_equal);
        thread->appended_paths = g_hash_table_new(g_str_hash, g_str_equal);
        thread->finder_paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        g_hash_table_insert(tracker->threads, GINT_TO_POINTER(id), thread);
    }
    return thread;
}

static int filter_access(void *state, FileAccess *access)
{
    ImportTracker *tracker = state;
    tracker->has_python_started = tracker->has_python_started || is_in_python_library(access->path);
    if (!tracker->has_python_started || access->flags == ACCESS_NOFOLLOW)
        return 0;
    if (access->flags & ACCESS_EXEC) {
        g_hash_table_remove(tracker->threads, GINT_TO_POINTER(access->thread));
        return 0;
    }
    ThreadState *thread = get_thread_state(tracker, access->thread);
    if (access->flags & ACCESS_LIST) {
        track_listing(tracker, thread, access->path);
        return 0;
    }
    if (thread->unattributed_listings->len > 0)
        attribute_listings(tracker, thread, access);
    if (is_stat_only(access->flags)) {
        thread->last_stat_hash = access->stat_hash;
    } else if (access->flags & ACCESS_OPEN_DIRECTORY) {
        bool follows_stat = g_str_equal(thread->last_stat_path->str, access->path);
        thread->pre_open_stat_hash = follows_stat ? thread->last_stat_hash : access->stat_hash;
        thread->open_stat_hash = access->stat_hash;
    }
    track_path_search(tracker, thread, access);
    /* An import calls stat() on a source only to validate its byte code. */
    if (is_python_module(access->path))
        access->flags &= ~(unsigned)ACCESS_GET_MODE;
    bool is_repeated = access->is_absolute && g_str_equal(thread->last_stat_path->str, access->path);
    int stat_count = is_repeated ? thread->stat_count : 0;
    thread->stat_count = is_stat_only(access->flags) && access->is_absolute ? stat_count + 1 : 0;
    if (is_stat_only(access->flags))
        g_string_assign(thread->last_stat_path, access->path);
    thread->is_first_listing = (access->flags & ACCESS_OPEN_DIRECTORY) &&
                               stat_count >= FIRST_IMPORT_STAT_COUNT &&
                               !g_hash_table_contains(thread->finder_paths, access->path);
    if (thread->is_first_listing)
        g_hash_table_add(thread->finder_paths, g_strdup(access->path));
    bool is_stale = (access->flags & ACCESS_READ) &&
                    is_stale_byte_code(tracker, thread->last_stat_path->str, access->path);
    return is_stale ? ENOENT : 0;
}

/* Code that checks a data directory twice before listing it looks like an import, but finds no modules. */
static bool can_contain_modules(const ImportTracker *tracker, const AccessRecord *directory)
{
    Entry entry;
    for (EntryReader reader = entry_reader_open(directory->listing); entry_reader_next(&reader, &entry);)
        if (is_python_module(entry.path))
            return true;
    return g_str_equal(directory->path, ".") || is_installed_python_path(tracker->log, directory->path);
}

static void finish_tracker(void *state)
{
    const ImportTracker *tracker = state;
    g_autoptr(GPtrArray) records = g_ptr_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, tracker->directories);
    for (const ImportDirectory *directory = NULL;
         g_hash_table_iter_next(&iterator, NULL, (gpointer *)&directory);) {
        AccessRecord *record = access_log_find_record(tracker->log, directory->path);
        if (!record)
            continue;
        record->is_lookup_listing =
            directory->listing_count >= record->listing_count && can_contain_modules(tracker, record);
        g_ptr_array_add(records, record);
    }
    if (records->len > 0)
        record_missing_modules(tracker->log, records);
}

const AccessFilter python_import_filter = {.create = create_tracker,
                                           .filter_access = filter_access,
                                           .finish = finish_tracker,
                                           .destroy = destroy_tracker};
