#include "engine/accept/candidate.h"

#include "engine/cache/dependency_validator.h"
#include "engine/history/attempt_queries.h"
#include "engine/history/result_queries.h"
#include "engine/history/sql_json.h"
#include "engine/provenance/lineage.h"
#include "executor/cas/output_list.h"
#include "executor/trace/dependencies.h"
#include "executor/trace/fallback.h"
#include "executor/trace/trace_summary.h"

#include <unistd.h>

/* Returns the dependency set `id` with the current value of each entry. */
static GBytes *reevaluate_dependency_set(const Project *project, int64_t id)
{
    g_autoptr(GBytes) set = load_dependency_set(project->db, id);
    DependencyList *list = dependency_list_new();
    FileContext file_context = {project->root, project->digest_cache};
    Entry entry;
    for (EntryReader reader = entry_reader_open(set); entry_reader_next(&reader, &entry);)
        dependency_list_add(list, entry.tag, entry.path,
                            evaluate_dependency(&file_context, entry.tag, entry.path));
    return dependency_list_finish(list);
}

static void refresh_dependencies(const Project *project, int64_t project_deps, int64_t system_deps,
                                 JobResult *job_result)
{
    job_result->project_deps = reevaluate_dependency_set(project, project_deps);
    job_result->system_deps = reevaluate_dependency_set(project, system_deps);
}

/* For an untraced attempt, any current project file may be a dependency. Listings and files that tasks wrote
 * are excluded, or the instance's dependants would invalidate the acceptance. */
static void assume_project_dependencies(const Project *project, const Job *job, JobResult *job_result)
{
    g_autoptr(AccessLog) log = access_log_new(&(FileContext){project->root, project->digest_cache}, job);
    job_result->is_untraced = job->runs_commands;
    record_fallback_accesses(log, job);
    summarize_trace(log, true, job_result);
    g_autoptr(GBytes) all_dependencies = job_result->project_deps;
    g_autoptr(LineageGraph) lineage_graph = lineage_graph_new(project);
    DependencyList *list = dependency_list_new();
    Entry entry;
    for (EntryReader reader = entry_reader_open(all_dependencies); entry_reader_next(&reader, &entry);)
        if (entry.tag == DEPENDENCY_PATH &&
            !lineage_find_producer(lineage_graph, entry.path, &entry.content.digest, G_MAXINT64))
            dependency_list_add(list, entry.tag, entry.path, entry.content);
    job_result->project_deps = dependency_list_finish(list);
}

static char *get_output_filename(const KeyValue *output)
{
    return g_strndup(output->value, strlen(output->value) - g_str_has_suffix(output->value, "/"));
}

static GBytes *store_partial_outputs(const Project *project, const json_t *attempt, const char *path,
                                     KeyValueList outputs, GError **err)
{
    g_autofree char *log_prefix = project_format_log_prefix(json_get_integer_field(attempt, "run"), path,
                                                            (int)json_get_integer_field(attempt, "number"));
    for (const KeyValue *output = outputs.items; output < outputs.items + outputs.count; output++) {
        g_autofree char *partial_path = g_strconcat(log_prefix, ".files/", output->value, NULL);
        if (faccessat(project->root_fd, partial_path, F_OK, 0) != 0) {
            error_set(err, ERROR_INPUT,
                      "%s failed without writing its output '%s'\n  to supply it, put it at %s", path,
                      output->name, partial_path);
            return NULL;
        }
    }
    g_autofree char *directory = g_strconcat(project->root, "/", log_prefix, ".files", NULL);
    return output_list_collect(project->store, directory, outputs, STORE_DURABLE, err);
}

static bool load_failed_attempt(AcceptCandidate *candidate, const Project *project, const char *path,
                                const Job *job, const json_t *attempt, GError **err)
{
    JobResult *job_result = candidate->job_result;
    if (!(job_result->outputs = store_partial_outputs(project, attempt, path, job->action->outputs, err)))
        return false;
    candidate->attempt = json_get_integer_field(attempt, "id");
    candidate->run = json_get_integer_field(attempt, "run");
    candidate->failure_message = g_strdup(json_get_string_field(attempt, "message"));
    job_result->seconds = json_get_number_field(attempt, "seconds");
    if (json_get_integer_field(attempt, "project") || json_get_integer_field(attempt, "surroundings"))
        refresh_dependencies(project, json_get_integer_field(attempt, "project"),
                             json_get_integer_field(attempt, "surroundings"), job_result);
    else
        assume_project_dependencies(project, job, job_result);
    return true;
}

/* Only the integer fields are valid; the strings are freed with the query. */
static ProducerRow find_producer(const Project *project, const Result *result)
{
    g_auto(Query) cursor = history_query_producer(project->db, result->id);
    ProducerRow producer = {0};
    history_next_producer(&cursor, &producer);
    return producer;
}

static bool load_previous_result(AcceptCandidate *candidate, const Project *project, const char *path,
                                 const Job *job, const Result *result, GError **err)
{
    EntryReader output_reader = result_read_outputs(result);
    KeyValueList outputs = job->action->outputs;
    Entry entry;
    for (const KeyValue *output = outputs.items; output < outputs.items + outputs.count; output++) {
        g_autofree char *file = get_output_filename(output);
        if (!entry_reader_next(&output_reader, &entry) || !g_str_equal(entry.path, file))
            return fail(err, "%s cannot be accepted: its last result has no %s", path, file);
        if (!store_has_content(project->store, &entry.content))
            return fail(err, "%s cannot be accepted: output %s is missing from the store", path, file);
    }
    if (entry_reader_next(&output_reader, &entry) && entry.tag != ENTRY_SIDECAR)
        return fail(err, "%s cannot be accepted: its last result has other outputs", path);
    candidate->job_result->outputs = g_bytes_new(result->outputs, result->outputs_size);
    candidate->job_result->seconds = result->seconds;
    ProducerRow producer = find_producer(project, result);
    candidate->attempt = producer.attempt;
    candidate->run = producer.run;
    refresh_dependencies(project, result->project_deps, result->system_deps, candidate->job_result);
    return true;
}

bool accept_candidate_find(AcceptCandidate *candidate, const Project *project, const InstanceRef *instance,
                           const Job *job, const Result *latest, bool prefers_previous, GError **err)
{
    *candidate = (AcceptCandidate){.job_result = job_result_new()};
    g_auto(Arena) arena = {0};
    const Result *invalidated = results_find_invalidated(project->db, instance->workflow, instance->path,
                                                         latest ? latest->id : 0, &arena);
    latest = invalidated ? invalidated : latest;
    /* A failure is ignored if a result became current after it. */
    json_auto_t *failed_attempt =
        prefers_previous ? NULL
                         : history_find_unresolved_failure(project->db, instance->workflow, instance->path);
    if (failed_attempt && (!invalidated || json_get_integer_field(failed_attempt, "id") >
                                               find_producer(project, invalidated).attempt))
        return load_failed_attempt(candidate, project, instance->path, job, failed_attempt, err) ||
               (latest && fail_with_context(err, "or use --previous to accept its earlier result"));
    if (latest)
        return load_previous_result(candidate, project, instance->path, job, latest, err);
    return fail(err, "%s has %s to accept", instance->path,
                prefers_previous ? "no earlier result" : "not run, so there is nothing");
}

void accept_candidate_clear(AcceptCandidate *candidate)
{
    g_clear_pointer(&candidate->job_result, job_result_free);
    g_clear_pointer(&candidate->failure_message, g_free);
}
