/* The task `digest`. */
#include "tasks/core/task.h"
#include "tasks/filtering/documents/sources.h"
#include "tasks/filtering/profile/agent_export.h"
#include "tasks/filtering/profile/digest_selection.h"
#include "tasks/filtering/profile/profile_import.h"
#include "tasks/filtering/profile/ratings.h"
#include "tasks/filtering/profile/state_directory.h"

enum { MAX_LISTED_ERRORS = 50 };

static const OutputSpec outputs[] = {
    {.name = "digest", .file = "digest.html", .help = "the page to read and rate"},
    {.name = "agents", .file = "agents.json", .help = "the trained agents, which another profile can import"},
    {0},
};

static const ParamSpec params[] = {
    {.name = "reader",
     .help = "the reader's directory, created if missing: sources.txt, profile/, ratings/ and the journal"},
    {.name = "size",
     .type = PARAM_INT,
     .default_value = "10",
     .min = 1,
     .max = 200,
     .help = "items in a digest, besides watched pages that have changed"},
    {.name = "inbox",
     .is_optional = true,
     .help = "where the browser saves the page's ratings (default: your downloads directory)"},
    {.name = "searches",
     .type = PARAM_INT,
     .default_value = "6",
     .max = 100,
     .help = "maximum number of queries sent to search endpoints for one digest"},
    {.include = crawl_params},
    {.include = vocabulary_params},
    {.include = ecosystem_params},
    PARAM_SEED,
    {0},
};

typedef struct {
    const Task *task;
    const Settings *settings;
    const StateDirectory *directory;
    const GPtrArray *sources;
    const Crawler *crawler;
    EventLog *event_log;
    History *history;
    FetchResult *fetch_result; /* the candidate documents, and all errors of the run */
} DigestRun;

static bool record_feedback(const DigestRun *run, GError **err)
{
    json_auto_t *rows = json_array();
    g_autofree char *prefix = ratings_format_file_prefix(run->event_log);
    if (!ratings_collect_rows(run->directory->inbox, prefix, run->history, rows, run->fetch_result, err) ||
        !ratings_collect_rows(run->directory->ratings, "", run->history, rows, run->fetch_result, err))
        return false;
    if (json_array_size(rows) == 0)
        return true;
    task_log_message("new rows of feedback: %zu", json_array_size(rows));
    return history_record_event(run->history, run->event_log, json_pack("{s:O}", "feedback", rows), err);
}

/* The idf is computed over examples and candidates, because a few examples cannot identify common words. */
static void serialize_examples(const DigestRun *run, const GPtrArray *documents, json_t *examples)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    g_ptr_array_extend(all, (GPtrArray *)documents, NULL, NULL);
    g_ptr_array_extend(all, run->fetch_result->documents, NULL, NULL);
    g_autoptr(Vocabulary) vocabulary = vocabulary_new(run->settings);
    g_autoptr(Sparse) vectors = vocabulary_compute_tf_idf(vocabulary, all);
    for (guint row = 0; row < documents->len; row++) {
        g_autoptr(Keywords) keywords = keywords_from_document(vectors, row);
        json_array_append_new(examples,
                              digest_serialize_document(documents->pdata[row], vocabulary, keywords));
    }
}

static bool record_examples(const DigestRun *run, const FetchResult *profile, json_t *examples, GError **err)
{
    if (profile->documents->len > 0)
        serialize_examples(run, profile->documents, examples);
    for (guint i = 0; i < profile->errors->len; i++)
        fetch_result_add_error(run->fetch_result, "%s", (char *)profile->errors->pdata[i]);
    if (json_array_size(examples) == 0)
        return true;
    task_log_message("new examples in the profile: %zu", json_array_size(examples));
    return history_record_event(run->history, run->event_log, json_pack("{s:O}", "examples", examples), err);
}

/* Drops the candidates that were added to the history after they were fetched. Returns the updated set of
 * seen keys. */
static GHashTable *drop_seen_candidates(const DigestRun *run)
{
    GHashTable *seen = seen_set_copy(run->history->seen);
    g_auto(FetchResult) fetched = *run->fetch_result;
    *run->fetch_result = fetch_result_new();
    fetch_result_merge_unseen(run->fetch_result, &fetched, seen);
    return seen;
}

static bool fetch_sources_and_import_profile(const DigestRun *run, GError **err)
{
    g_auto(FetchResult) profile = fetch_result_new();
    json_auto_t *examples = json_array();
    if (!profile_import_directory(run->directory->profile, run->history, run->crawler, &profile, examples,
                                  err))
        return false;
    g_autoptr(GPtrArray) static_sources = g_ptr_array_new();
    for (guint i = 0; i < run->sources->len; i++)
        if (!((const Source *)run->sources->pdata[i])->is_search)
            g_ptr_array_add(static_sources, run->sources->pdata[i]);
    g_autoptr(GHashTable) seen = seen_set_copy(run->history->seen);
    crawler_fetch_sources(run->crawler, static_sources, seen, run->fetch_result);
    return record_examples(run, &profile, examples, err);
}

static void run_searches(const DigestRun *run, const AgentState *agent_state, Rng *rng)
{
    g_autoptr(GHashTable) seen = drop_seen_candidates(run);
    g_autoptr(GPtrArray) queries = g_ptr_array_new_with_free_func((GDestroyNotify)source_free);
    digest_plan_searches(agent_state, run->sources, (uint32_t)settings_get_int(run->settings, "searches"),
                         queries, rng);
    crawler_fetch_sources(run->crawler, queries, seen, run->fetch_result);
    for (guint i = 0; agent_state->ecosystem->agents->len == 0 && i < run->sources->len; i++) {
        const Source *source = run->sources->pdata[i];
        if (source->is_search)
            fetch_result_add_error(
                run->fetch_result,
                "%s: there is nothing to search for until you like an item, or put an example in %s",
                source->name, run->directory->profile);
    }
}

static void attach_errors(const GPtrArray *errors, json_t *digest)
{
    json_t *listed = json_array();
    for (guint i = 0; i < errors->len; i++) {
        task_log_message("%s", (char *)errors->pdata[i]);
        if (i < MAX_LISTED_ERRORS)
            json_array_append_new(listed, json_string(errors->pdata[i]));
    }
    json_object_set_new(digest, "problems", listed);
    json_object_set_new(digest, "problem_count", json_integer(errors->len));
}

/* The outputs are written before the event is logged, so that a write failure consumes no item, and are
 * published after it, so that no item is shown twice. After a crash between the two, the next run renders the
 * page. */
static bool publish_digest(const DigestRun *run, GError **err)
{
    g_autoptr(AgentState) agent_state = agent_state_rebuild(run->event_log, run->history, run->settings, err);
    if (!agent_state)
        return false;
    Rng rng = rng_from_seed((uint64_t)settings_get_int(run->settings, "seed"),
                            1 + (uint64_t)run->history->digest_count);
    run_searches(run, agent_state, &rng);
    json_auto_t *digest = digest_select_items(agent_state, run->history, event_log_get_id(run->event_log),
                                              run->fetch_result->documents,
                                              (uint32_t)settings_get_int(run->settings, "size"), &rng);
    attach_errors(run->fetch_result->errors, digest);
    if (!agent_export_write(agent_state, task_get_output_path(run->task, "agents"), err) ||
        !state_directory_publish_digest(run->directory, run->event_log, digest, run->history->digest_count,
                                        task_get_output_path(run->task, "digest"), err))
        return false;
    size_t item_count = json_array_size(json_object_get(digest, "items"));
    task_log_message("items in the digest: %zu", item_count);
    bool has_content = item_count > 0 || json_array_size(json_object_get(digest, "watched")) > 0;
    return (!has_content || event_log_append(run->event_log, json_incref(digest), err)) &&
           state_directory_archive_digests(run->directory, run->event_log, err);
}

static bool run_digest_task(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    g_autoptr(StateDirectory) directory =
        state_directory_open(settings_get_string(settings, "reader"),
                             settings_get_string_or_default(settings, "inbox", NULL), err);
    g_autoptr(GPtrArray) sources = directory ? sources_read(directory->sources, err) : NULL;
    if (!sources)
        return false;
    if (sources->len == 0)
        return fail(
            err,
            "%s lists no source yet; add feeds, pages or directories to it, and any examples of what you "
            "like to %s",
            directory->sources, directory->profile);
    g_autoptr(EventLog) event_log = event_log_open(directory->event_log_path, err);
    g_autoptr(History) history = event_log ? history_read(event_log, err) : NULL;
    if (!history)
        return false;
    g_autoptr(Crawler) crawler = crawler_new(settings);
    g_auto(FetchResult) fetch_result = fetch_result_new();
    DigestRun run = {task, settings, directory, sources, crawler, event_log, history, &fetch_result};
    return record_feedback(&run, err) && fetch_sources_and_import_profile(&run, err) &&
           publish_digest(&run, err);
}

static bool check_reader_directory(const Task *task, GError **err)
{
    g_autofree char *directory =
        g_canonicalize_filename(settings_get_string(task_get_settings(task), "reader"), "/project");
    if (g_regex_match_simple("^/project/(results|\\.xpflow)(/|$)", directory, G_REGEX_RAW, 0))
        return fail(
            err, "the reader's directory '%s' must not be in results/ or .xpflow/, where it could be deleted",
            settings_get_string(task_get_settings(task), "reader"));
    return true;
}

static bool is_always_volatile(const Settings *settings G_GNUC_UNUSED)
{
    return true;
}

const TaskType task_digest = {
    .name = "digest",
    .help = "Creates a reader's next digest from their feeds, pages and directories, and learns from their "
            "ratings.\n"
            "All state is in the reader's directory, so the outputs can be deleted. Nothing is shown twice.",
    .outputs = outputs,
    .params = params,
    .check = check_reader_directory,
    .is_volatile = is_always_volatile,
    .run = run_digest_task,
};
