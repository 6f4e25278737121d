#include "executor/trace/trace_summary.h"

#include "executor/trace/access_analysis.h"
#include "executor/trace/env_allowlist.h"
#include "executor/trace/path_state.h"
#include "executor/trace/paths.h"
#include "executor/trace/portable_paths.h"
#include "support/files.h"

enum { MAX_SEARCHED_FILE_SIZE = 256 << 10, MAX_SEARCHED_FILE_COUNT = 256 };

static void read_final_state(const AccessLog *log, AccessRecord *record, bool with_digest)
{
    bool is_read_file =
        (record->flags & ACCESS_READ) && record->initial.type == FILE_REGULAR && !record->is_declared;
    if (!(record->flags & (ACCESS_WRITES | ACCESS_SETATTR)) && !(is_read_file && with_digest))
        return;
    record->final = read_path_state(&log->file_context, record->path);
    /* Installed software is not edited within a clock tick of being read, so its stat hash is sufficient. */
    if (path_class_is_software(record->path_class) && record->final.stat_hash == record->initial.stat_hash)
        record->final = record->initial;
    if (with_digest && needs_final_digest(record, log->job->action->outputs.count > 0))
        hash_path_state(&log->file_context, record->path, &record->final);
}

static void add_current_value(const AccessLog *log, DependencyList *list, char tag, const char *name)
{
    dependency_list_add(list, tag, name, evaluate_dependency(&log->file_context, tag, name));
}

/* The directories of PATH, as access records name them. */
static GHashTable *resolve_search_path(const AccessLog *log)
{
    GHashTable *directories = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const char *search_path =
        key_value_list_get_value(log->job->action->env, "PATH") ? NULL : g_getenv("PATH");
    g_auto(GStrv) entries = g_strsplit(search_path ? search_path : "", ":", -1);
    for (char **entry = entries; *entry; entry++)
        g_hash_table_add(directories, access_log_resolve_path(log, *entry));
    return directories;
}

static void add_programs(const AccessLog *log, const GList *records, DependencyList *list)
{
    g_autoptr(GHashTable) directories = resolve_search_path(log);
    g_autoptr(GHashTable) programs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const GList *node = records; node; node = node->next) {
        const AccessRecord *record = node->data;
        bool is_searched = (record->flags & ACCESS_EXEC) || record->initial.type == FILE_MISSING;
        if (!is_searched || access_record_is_written(record) || record->is_declared)
            continue;
        g_autofree char *parent = g_path_get_dirname(record->path),
                        *program = g_path_get_basename(record->path);
        if (g_hash_table_contains(directories, parent) && g_hash_table_add(programs, g_strdup(program)))
            add_current_value(log, list, DEPENDENCY_PROGRAM, program);
    }
}

static bool has_path_containing(const GList *records, const char *substring)
{
    for (const GList *node = records; node; node = node->next)
        if (strstr(((const AccessRecord *)node->data)->path, substring))
            return true;
    return false;
}

static void add_variables(const AccessLog *log, const GList *records, bool is_untraced, DependencyList *list)
{
    for (const InheritedVariable *variable = inherited_variables; variable->name; variable++)
        if (variable->affected_path_substring &&
            is_variable_inherited(variable, log->job->action->environment) &&
            !key_value_list_get_value(log->job->action->env, variable->name) &&
            has_path_containing(records, is_untraced ? "" : variable->affected_path_substring))
            add_current_value(log, list, DEPENDENCY_VARIABLE, variable->name);
}

/* The texts in which a task could contain a literal path: its action, scripts' interpreters and small project
 * files. */
static GString *collect_task_text(const AccessLog *log, const GList *records)
{
    const Action *action = log->job->action;
    GString *text = g_string_new(action->command);
    const KeyValueList lists[] = {action->arguments, action->env};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (size_t k = 0; k < lists[i].count; k++)
            g_string_append_printf(text, "\n%s", lists[i].items[k].value);
    for (guint i = 0; i < log->interpreters->len; i++)
        g_string_append_printf(text, "\n%s", (const char *)log->interpreters->pdata[i]);
    size_t file_count = 0;
    for (const GList *node = records; node && file_count < MAX_SEARCHED_FILE_COUNT; node = node->next) {
        const AccessRecord *record = node->data;
        if (record->path_class != PATH_PROJECT || record->initial.type != FILE_REGULAR ||
            !(record->flags & ACCESS_READ) || record->initial.size > MAX_SEARCHED_FILE_SIZE)
            continue;
        g_autofree char *path = get_absolute_path(log->file_context.root, record->path);
        g_autoptr(GBytes) contents = files_read_with_limit(path, MAX_SEARCHED_FILE_SIZE, NULL);
        if (contents && g_bytes_get_size(contents) > 0)
            g_string_append(g_string_append_c(text, '\n'), g_bytes_get_data(contents, NULL));
        file_count++;
    }
    return text;
}

/* True if `text` has a path below `prefix`, other than the project's own. */
static bool contains_path_prefix(const char *text, const char *prefix, const char *root)
{
    for (const char *match = text; (match = strstr(match, prefix)); match++)
        if (!g_ascii_isalnum(match[strlen(prefix)]) &&
            !(is_path_within(root, prefix) && g_str_has_prefix(match, root)))
            return true;
    return false;
}

/* A task with the literal /home/alice/data reads that path for every user, so it must not become relative. */
static void add_literal_prefixes(const AccessLog *log, const GList *records, const char *home,
                                 DependencyList *list)
{
    g_autoptr(GHashTable) prefixes = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char *real_home = home ? access_log_resolve_path(log, home) : NULL;
    for (const GList *node = records; node; node = node->next) {
        const AccessRecord *record = node->data;
        if (record->path[0] != '/' || record->path_class == PATH_SYSTEM || record->is_declared)
            continue;
        if (home && is_path_within(record->path, real_home))
            g_hash_table_add(prefixes, (gpointer)home);
        const char *environment = record->flags & ACCESS_EXEC
                                      ? path_classifier_get_environment(log->classifier, record->path)
                                      : NULL;
        if (environment)
            g_hash_table_add(prefixes, (gpointer)environment);
    }
    if (g_hash_table_size(prefixes) == 0)
        return;
    g_autoptr(GString) text = collect_task_text(log, records);
    g_autoptr(GList) candidates = g_hash_table_get_keys(prefixes);
    for (const GList *node = candidates; node; node = node->next)
        if (contains_path_prefix(text->str, node->data, log->file_context.root))
            add_current_value(log, list, DEPENDENCY_LITERAL_PREFIX, node->data);
}

/* Paths under a $HOME that is inside the project, or is reached from it as in $PWD/../home, are recorded
 * relative to the project, so $HOME itself must stay the same. */
static void add_project_relative_home(const AccessLog *log, DependencyList *list)
{
    const char *home = g_getenv("HOME");
    g_autofree char *path = home && *home ? access_log_resolve_path(log, home) : NULL;
    if (path && (is_project_relative_path(path) || strstr(home, "..")) &&
        (g_str_equal(path, ".") || access_log_get_flags_within(log, path)))
        add_current_value(log, list, DEPENDENCY_VARIABLE, "HOME");
}

static bool has_read_only_declared_contents(const AccessLog *log, const ActionFile *input)
{
    g_autofree char *path = access_log_resolve_path(log, input->source);
    const AccessRecord *record = access_log_find_record(log, path);
    return record && record->reads_verified && !record->read_after_change &&
           file_digest_equal(&record->initial.content, &input->content);
}

static void report_modified_inputs(const AccessLog *log, JobResult *job_result)
{
    GByteArray *paths = g_byte_array_new();
    job_result->read_only_old_contents = log->modified_inputs->len > 0 && !job_result->is_untraced;
    for (guint i = 0; i < log->modified_inputs->len; i++) {
        const ActionFile *input = log->modified_inputs->pdata[i];
        entries_append(paths, &(Entry){ENTRY_DEFAULT, {.kind = CONTENT_MISSING}, input->source});
        job_result->read_only_old_contents &= has_read_only_declared_contents(log, input);
    }
    job_result->modified_inputs = g_byte_array_free_to_bytes(paths);
}

static GBytes *collect_environment_dependencies(const AccessLog *log, const GList *records, const char *home,
                                                bool is_untraced)
{
    DependencyList *list = dependency_list_new();
    if (!log->is_project_only) {
        add_programs(log, records, list);
        add_variables(log, records, is_untraced, list);
        add_literal_prefixes(log, records, home, list);
        add_project_relative_home(log, list);
    }
    return dependency_list_finish(list);
}

void summarize_running_trace(AccessLog *log, GHashTable *records, JobResult *job_result)
{
    bool needs_environment = records == log->records;
    if (records == log->records)
        access_log_finish_filters(log);
    g_autoptr(GList) list = g_hash_table_get_values(records);
    for (const GList *node = list; node; node = node->next) {
        AccessRecord *record = node->data;
        read_final_state(log, record, !access_record_is_written(record));
        needs_environment |= (record->flags & ACCESS_EXEC) != 0;
    }
    g_autofree char *home = get_home_directory();
    g_autoptr(GBytes) environment_dependencies =
        needs_environment ? collect_environment_dependencies(log, list, home, job_result->is_untraced) : NULL;
    analyze_dependencies(&(AnalysisInput){.records = records,
                                          .root = log->file_context.root,
                                          .home = home,
                                          .temporary_directory = g_getenv("TMPDIR"),
                                          .has_outputs = true,
                                          .environment_dependencies = environment_dependencies},
                         job_result);
}

/* A file of the environment can be edited after the task has opened it. */
static void check_environment_reads(const AccessLog *log)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, log->environment_records);
    for (const AccessRecord *record = NULL; g_hash_table_iter_next(&iterator, NULL, (gpointer *)&record);) {
        g_autofree char *path =
            record->flags & ACCESS_READ ? get_absolute_path(log->file_context.root, record->path) : NULL;
        if (path)
            environment_scope_check_access(log->environment_scope, path, ACCESS_READ);
    }
}

void summarize_trace(AccessLog *log, bool with_dependencies, JobResult *job_result)
{
    if (with_dependencies)
        access_log_finish_attempt(log);
    check_environment_reads(log);
    g_autoptr(GList) records = g_hash_table_get_values(log->records);
    for (const GList *node = records; node; node = node->next)
        read_final_state(log, node->data, with_dependencies);
    g_autofree char *home = get_home_directory();
    AnalysisInput input = {.records = log->records,
                           .root = log->file_context.root,
                           .home = home,
                           .temporary_directory = g_getenv("TMPDIR"),
                           .has_outputs = log->job->action->outputs.count > 0};
    analyze_side_outputs(&input, job_result);
    if (!with_dependencies)
        return;
    g_autoptr(GBytes) environment_dependencies =
        collect_environment_dependencies(log, records, home, job_result->is_untraced);
    input.environment_dependencies = environment_dependencies;
    read_verifier_finish_attempt(log->verifier);
    report_modified_inputs(log, job_result);
    analyze_dependencies(&input, job_result);
}
