/* side_output_analysis.c: the part of access analysis that finds side outputs. */
#include "executor/trace/analysis_rules.h"
#include "executor/trace/paths.h"

static char choose_side_output_tag(const AccessRecord *record)
{
    if (record->initial.type == FILE_MISSING)
        return SIDE_OUTPUT_CREATED;
    return record->initial_flags & ACCESS_MODIFY ? SIDE_OUTPUT_UPDATED : SIDE_OUTPUT_REPLACED;
}

static bool is_side_output(const AnalysisInput *input, const AccessRecord *record)
{
    if (!access_record_is_written(record) || record->is_declared || !is_project_relative_path(record->path) ||
        record->path_class == PATH_RESULTS || is_empty_sqlite_file(input, record, &record->final))
        return false;
    /* Opening for writing is no write; nor is touching a file that the task reads, or moving it and back. */
    bool is_restored = reads_initial_contents(record) && record->initial.inode == record->final.inode;
    if (record->initial.type == FILE_DIRECTORY || record->initial.type == FILE_SYMLINK)
        return !is_restored;
    return !(is_restored ||
             (record->initial.type == FILE_REGULAR && access_record_has_initial_contents(record))) ||
           !has_same_contents(record);
}

void analyze_side_outputs(const AnalysisInput *input, JobResult *job_result)
{
    g_autoptr(GList) records = NULL;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, input->records);
    for (AccessRecord *record = NULL; g_hash_table_iter_next(&iterator, NULL, (gpointer *)&record);)
        if (is_side_output(input, record))
            records = g_list_prepend(records, record);
    if (!records)
        return;
    records = g_list_sort(records, compare_record_paths);
    GByteArray *entries = g_byte_array_new();
    job_result->overwritten_paths = g_ptr_array_new_with_free_func(g_free);
    for (const GList *node = records; node; node = node->next) {
        const AccessRecord *record = node->data;
        char kind = record->final.type == FILE_SYMLINK ? CONTENT_OTHER : record->final.content.kind;
        entries_append(entries, &(Entry){choose_side_output_tag(record), {.kind = kind}, record->path});
        /* Hidden directories hold caches, which programs know how to share. */
        if ((record->initial_flags & ACCESS_REPLACE) && record->final.type != FILE_DIRECTORY &&
            record->path[0] != '.' && !strstr(record->path, "/."))
            g_ptr_array_add(job_result->overwritten_paths, g_strdup(record->path));
    }
    job_result->side_outputs = g_byte_array_free_to_bytes(entries);
}
