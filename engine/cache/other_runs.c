/* other_runs.c: the side outputs that concurrent runs of other workflows write. */
#include "engine/cache/side_outputs.h"

#include "engine/cache/sqlite_journals.h"
#include "executor/trace/access_record.h"

void follow_other_runs(SideOutputs *side_outputs, int64_t result_id)
{
    if (!side_outputs->journal)
        return;
    bool has_new_records = write_journal_read_records(side_outputs->journal);
    if (has_new_records)
        dependency_validator_clear_cache(side_outputs->validator);
    if (has_new_records || result_id > side_outputs->index->last_loaded_result)
        side_output_index_refresh(side_outputs->index);
}

bool is_overwritten_by_other_run(InstanceView *view, const SidePath *path, const FileDigest *content)
{
    const SideOutputs *side_outputs = view->side_outputs;
    if (!(write_journal_find_writes(side_outputs->journal, path->path) & ACCESS_DESTRUCTIVE) ||
        is_logger_path(path->path))
        return false;
    const SideWrite *write = view_find_upstream_write(view, path).write;
    if (!write || !file_digest_is_file(&write->content) || is_accumulated_write(path, write))
        return false;
    FileDigest actual = content ? *content : side_output_read_content(side_outputs->project, path->path);
    return !file_digest_equal(&actual, &write->content);
}

void report_conflict_with_other_run(SideOutputs *side_outputs, const char *path, GError **err)
{
    side_outputs->needs_another_pass = side_outputs->has_conflict_with_other_run = true;
    error_set(err, ERROR_TRANSIENT,
              "another workflow's run writes %s too, so this one continues when that has finished; to run "
              "both at once, make the file an output or give it another name",
              path);
}

bool is_designed_for_sharing(const char *path)
{
    g_autofree char *database = get_journal_database(path);
    return database || is_logger_path(path) || g_str_has_suffix(path, ".lock");
}
