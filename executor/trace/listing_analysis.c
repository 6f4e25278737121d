/* listing_analysis.c: the part of access analysis that deals with directory listings. */
#include "executor/cas/tree.h"
#include "executor/trace/analysis_rules.h"
#include "executor/trace/paths.h"

char choose_listing_tag(const AccessRecord *directory)
{
    return path_class_is_software(directory->path_class) ? DEPENDENCY_LISTING : DEPENDENCY_TYPED_LISTING;
}

static char get_listed_kind(const AccessRecord *record)
{
    if (record->final.type == FILE_DIRECTORY)
        return CONTENT_DIRECTORY;
    if (record->final.type == FILE_REGULAR)
        return CONTENT_FILE;
    return record->final.type == FILE_SYMLINK ? LISTED_SYMLINK : CONTENT_OTHER;
}

/* The directory as the task found it, with the task's own writes applied: what the next run will find. */
static GBytes *predict_listing(const AnalysisInput *input, const AccessRecord *directory,
                               const GPtrArray *written_children)
{
    DependencyList *entries = dependency_list_new();
    Entry entry;
    for (EntryReader reader = entry_reader_open(directory->listing); entry_reader_next(&reader, &entry);) {
        g_autofree char *path = written_children ? join_path(directory->path, entry.path) : NULL;
        const AccessRecord *child = path ? g_hash_table_lookup(input->records, path) : NULL;
        if (!child || !access_record_is_written(child))
            dependency_list_add(entries, ENTRY_DEFAULT, entry.path, entry.content);
    }
    for (guint i = 0; written_children && i < written_children->len; i++) {
        const AccessRecord *child = written_children->pdata[i];
        const char *slash = strrchr(child->path, '/');
        if (child->final.type != FILE_MISSING && !g_str_equal(child->path, RESULTS_DIRECTORY))
            dependency_list_add(entries, ENTRY_DEFAULT, slash ? slash + 1 : child->path,
                                (FileDigest){.kind = get_listed_kind(child)});
    }
    return dependency_list_finish(entries);
}

static bool is_listing_dependency(const AnalysisInput *input, const AccessRecord *directory)
{
    FileType type = access_record_is_written(directory) ? directory->final.type : directory->initial.type;
    return directory->listing_count > 0 && type == FILE_DIRECTORY && !directory->is_declared &&
           !directory->is_lookup_listing && !is_scratch_path(input, directory);
}

static GHashTable *group_written_records(const AnalysisInput *input)
{
    GHashTable *children =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, input->records);
    for (AccessRecord *record = NULL; g_hash_table_iter_next(&iterator, NULL, (gpointer *)&record);) {
        if (!access_record_is_written(record))
            continue;
        g_autofree char *parent = g_path_get_dirname(record->path);
        if (!g_hash_table_contains(children, parent))
            g_hash_table_insert(children, g_strdup(parent), g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(children, parent), record);
    }
    return children;
}

void analyze_listings(const AccessAnalysis *analysis)
{
    const AnalysisInput *input = analysis->input;
    g_autoptr(GHashTable) written_children = group_written_records(input);
    DependencyList *listed_paths = dependency_list_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, input->records);
    for (const AccessRecord *directory = NULL;
         g_hash_table_iter_next(&iterator, NULL, (gpointer *)&directory);) {
        if (!is_listing_dependency(input, directory))
            continue;
        char tag = directory->flags & ACCESS_LIST ? choose_listing_tag(directory) : DEPENDENCY_CLASS_LISTING;
        const GPtrArray *children = g_hash_table_lookup(written_children, directory->path);
        g_autoptr(GBytes) entries = directory->listing ? predict_listing(input, directory, children) : NULL;
        add_dependency(analysis, directory, tag, digest_listing(tag, directory->path, entries));
        if (directory->path_class != PATH_PROJECT && directory->path_class != PATH_RESULTS)
            continue;
        Entry entry;
        for (EntryReader reader = entry_reader_open(entries); entry_reader_next(&reader, &entry);) {
            g_autofree char *path = join_path(directory->path, entry.path);
            dependency_list_add(listed_paths, ENTRY_DEFAULT, path, entry.content);
        }
    }
    analysis->job_result->listed_paths = dependency_list_finish(listed_paths);
    if (g_bytes_get_size(analysis->job_result->listed_paths) == 0)
        g_clear_pointer(&analysis->job_result->listed_paths, g_bytes_unref);
}
