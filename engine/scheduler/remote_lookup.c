#include "engine/scheduler/remote_lookup.h"

#include "engine/cache/result_sharing.h"
#include "engine/history/origin_queries.h"
#include "engine/remote/download.h"
#include "engine/remote/remote_format.h"
#include "engine/remote/upload.h"
#include "engine/scheduler/attempt.h"

/* The most recently pushed entries of an action that are tried. */
enum { MAX_CANDIDATES = 256 };

typedef struct {
    const RemoteLookup *lookup;
    const RunContext *context;
    const SharedResult *entry;
    const ResolvedSet *sets[SET_COUNT];
    GError *error;
    /* Of the closest entry that did not match. */
    char *reason, *changed_path;
    unsigned change_count;
} EntrySearch;

static void clear_search(EntrySearch *search)
{
    g_free(search->reason);
    g_free(search->changed_path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(EntrySearch, clear_search)

static const char *get_waived_change(const EntrySearch *search)
{
    const char *change = search->sets[SYSTEM_SET]->waived_change;
    return change ? change : search->sets[PROJECT_SET]->waived_change;
}

/* Side outputs are not deferred, since only tracing reveals which task reads one. */
static bool download_entry_blobs(EntrySearch *search, bool is_deferred)
{
    const Project *project = search->context->project;
    RemoteCache *remote = search->context->remote->remote;
    const SharedResult *entry = search->entry;
    g_autoptr(GBytes) side_outputs = shared_result_list_stored_writes(entry);
    if (!is_deferred)
        remote_entry_extract_outputs(entry, project->store);
    return (is_deferred || download_outputs(remote, project, entry->outputs, &search->error)) &&
           download_outputs(remote, project, side_outputs, &search->error);
}

static char *format_origin(const EntrySearch *search)
{
    const RemoteCacheOptions *options = search->context->remote->options;
    json_auto_t *origin = json_copy(search->entry->origin);
    json_object_del(origin, "packages"); /* the attempt has them */
    json_object_set_new(origin, "cache", json_from_string(options->url));
    json_object_set_new(origin, "ignored_software",
                        json_from_string(options->ignores_software ? get_waived_change(search) : NULL));
    return json_dumps(origin, JSON_COMPACT);
}

static NewResult build_result_row(const EntrySearch *search)
{
    return (NewResult){.key = search->entry->key,
                       .outputs = search->entry->outputs,
                       .project_deps = search->sets[PROJECT_SET]->id,
                       .system_deps = search->sets[SYSTEM_SET]->id,
                       .seconds = json_get_number_field(search->entry->origin, "seconds")};
}

/* The action, the command and the instance's name are this project's own, as the key is the same. */
static Result *record_pulled_result(const EntrySearch *search, bool is_deferred)
{
    const RunContext *context = search->context;
    const BuiltAction *built_action = search->lookup->built_action;
    uint32_t instance = search->lookup->local.instance;
    JobResult job_result = {.exit_code = -1,
                            .executor = "remote cache",
                            .host = (char *)json_get_string_field(search->entry->origin, "host"),
                            .packages = (char *)json_get_string_field(search->entry->origin, "packages"),
                            .is_untraced = search->entry->is_untraced,
                            .outputs = search->entry->outputs,
                            .project_deps = search->sets[PROJECT_SET]->entries,
                            .system_deps = search->sets[SYSTEM_SET]->entries};
    g_autofree char *command = NULL, *origin = format_origin(search);
    g_autofree char *origins = built_action_format_origins(built_action, &context->action_context);
    g_autofree char *action = run_recorder_format_action(context->record, &built_action->action);
    run_recorder_wait_for_git(context->record);
    NewResult row = build_result_row(search);
    row.action = action;
    row.origins = origins;
    row.project_deps = dependency_validator_store_set(context->validator, job_result.project_deps);
    row.system_deps = dependency_validator_store_set(context->validator, job_result.system_deps);
    row.attempt_id = record_instance_attempt(
        context, instance, &built_action->key, built_action_get_sources(built_action),
        (AttemptStart){.reason = "taken from the remote cache", .number = 1}, &command);
    run_recorder_finish_attempt(context->record, row.attempt_id, "pulled", &job_result);
    if (search->lookup->only_replacements)
        action_cache_invalidate(context->cache, &row.key, "the result was replaced by a forced push");
    Result *result = action_cache_import_result(
        context->cache, instance, search->entry,
        &(PulledResult){row, origin, get_waived_change(search) != NULL, is_deferred});
    run_recorder_add_result(context->record, &(Job){.action = &built_action->action}, &job_result, result);
    return result;
}

/* Called once the dependencies of the entry are satisfied. */
static bool import_entry(const Result *candidate, void *user)
{
    EntrySearch *search = user;
    const RunContext *context = search->context;
    CacheLookup local = search->lookup->local;
    bool is_deferred = !graph_get_task(context->graph, local.instance)->publish &&
                       remote_cache_defers_downloads(context->remote->remote) &&
                       !result_is_stored(context->project->store, candidate);
    if (context->record && !download_entry_blobs(search, is_deferred))
        return false;
    g_autofree Result *result =
        context->record ? record_pulled_result(search, is_deferred)
                        : action_cache_import_result(context->cache, local.instance, search->entry,
                                                     &(PulledResult){.row = build_result_row(search)});
    local.latest = result_copy(local.arena, result);
    local.is_latest_only = true;
    /* A corrupt blob in the store is removed when it is first read. */
    return action_cache_lookup(context->cache, &local, NULL) ||
           (context->record && download_entry_blobs(search, is_deferred) &&
            action_cache_lookup(context->cache, &local, NULL));
}

static bool check_entry(EntrySearch *search)
{
    const SharedResult *entry = search->entry;
    const Action *action = &search->lookup->built_action->action;
    RemoteSession *session = search->context->remote;
    if (!remote_entry_matches_action(entry, action))
        return fail_with_code(&search->error, ERROR_TRANSIENT,
                              "an entry in ac/%s has other outputs than its task",
                              digest_format_hex(&entry->key).text);
    Waiver waiver = session->options->ignores_software ? WAIVE_SOFTWARE
                    : action->environment              ? WAIVE_BASE_SYSTEM
                                                       : WAIVE_NOTHING;
    for (size_t i = 0; i < SET_COUNT; i++)
        if (!(search->sets[i] = set_resolver_resolve(session->sets, entry, i, waiver, &search->error)))
            return false;
    for (guint i = 0; i < entry->writes->len; i++)
        if (has_symlink_parent(search->context->project, shared_result_get_write(entry, i)->write.path))
            return false;
    return true;
}

static bool try_entry(EntrySearch *search, const SharedResult *entry)
{
    search->entry = entry;
    if (!check_entry(search))
        return false;
    NewResult row = build_result_row(search);
    g_autofree Result *candidate = result_new(&row, FIRST_TRANSIENT_ID);
    g_autofree char *reason = NULL, *changed_path = NULL;
    unsigned change_count = 0;
    CacheLookup lookup = search->lookup->local;
    lookup.latest = candidate;
    lookup.is_latest_only = true;
    lookup.remote_entry = entry;
    lookup.use_result = import_entry;
    lookup.user_data = search;
    lookup.changed_path = &changed_path;
    lookup.change_count = &change_count;
    if (action_cache_lookup(search->context->cache, &lookup, &reason))
        return true;
    if (change_count == 0 || (search->reason && change_count >= search->change_count))
        return false;
    clear_search(search);
    search->reason = g_strconcat("the remote cache has a result, but ", reason, NULL);
    search->changed_path = g_steal_pointer(&changed_path);
    search->change_count = change_count;
    return false;
}

/* A push by this command then replaces the entry. */
static void report_search_error(EntrySearch *search)
{
    g_autoptr(GError) error = g_steal_pointer(&search->error);
    if (!error)
        return;
    if (error->code == ERROR_TRANSIENT)
        remote_cache_set_object_state(search->context->remote->remote, search->lookup->local.key,
                                      OBJECT_STATE_DAMAGED);
    report_remote_error(search->context, REMOTE_READ, error);
}

static bool supersedes_local_result(const EntrySearch *search, const SharedResult *entry)
{
    Db *db = search->context->project->db;
    g_autoptr(GPtrArray) results = results_find_reusable(db, &entry->key, search->lookup->local.arena);
    for (guint i = 0; i < results->len; i++) {
        const Result *result = results->pdata[i];
        g_autoptr(GBytes) outputs = g_bytes_new_static(result->outputs, result->outputs_size);
        json_auto_t *origin = history_get_origin(db, result->id);
        if (is_superseded_by(outputs, origin, entry))
            return true;
    }
    return false;
}

/* `tried_name` is that of the entry that `latest` is a copy of. */
static bool try_other_entries(EntrySearch *search, const char *tried_name)
{
    const Digest *key = search->lookup->local.key;
    ObjectStore *objects = remote_cache_connect(search->context->remote->remote, REMOTE_READ, NULL);
    g_autofree char *prefix = format_entry_key(key, "");
    g_autoptr(GPtrArray) keys = objects ? object_store_list_keys(objects, prefix, &search->error) : NULL;
    for (guint i = 0; keys && i < MIN(keys->len, MAX_CANDIDATES); i++) {
        const char *name = strrchr(keys->pdata[i], '/') + 1;
        g_autoptr(SharedResult) entry = NULL;
        if (g_str_equal(name, LATEST_ENTRY) || g_str_equal(name, tried_name))
            continue;
        if (download_entry(objects, keys->pdata[i], key, &entry, &search->error) == OBJECT_FOUND &&
            try_entry(search, entry))
            return true;
        if (search->error && search->error->code != ERROR_TRANSIENT)
            break;
        report_search_error(search);
    }
    report_search_error(search);
    return false;
}

/* Most actions have no entry or one, which one request decides. */
static bool search_entries(EntrySearch *search)
{
    const Digest *key = search->lookup->local.key;
    ObjectStore *objects = remote_cache_connect(search->context->remote->remote, REMOTE_READ, &search->error);
    g_autofree char *latest_key = format_entry_key(key, LATEST_ENTRY);
    g_autoptr(SharedResult) latest = NULL;
    ObjectStatus status =
        objects ? download_entry(objects, latest_key, key, &latest, &search->error) : OBJECT_FAILED;
    bool only_replacements = search->lookup->only_replacements;
    if (latest && (!only_replacements || supersedes_local_result(search, latest)) &&
        try_entry(search, latest))
        return true;
    report_search_error(search);
    Digest id = latest ? remote_entry_compute_id(latest) : (Digest){0};
    return status != OBJECT_MISSING && !only_replacements &&
           try_other_entries(search, digest_format_hex(&id).text);
}

bool remote_lookup_find_result(const RemoteLookup *lookup, char **reason)
{
    g_auto(EntrySearch) search = {.lookup = lookup, .context = lookup->context};
    if (search_entries(&search)) {
        remote_cache_get_counts(lookup->context->remote->remote)->pulled++;
        return true;
    }
    if (reason && search.reason) {
        *reason = g_steal_pointer(&search.reason);
        *lookup->local.changed_path = g_steal_pointer(&search.changed_path);
    }
    return false;
}

static bool is_deferred_input(const RunContext *context, const BuiltAction *built_action, size_t index)
{
    uint32_t producer = built_action->producers[index];
    return producer != NO_INDEX && context->remote->has_deferred_results &&
           !graph_get_task(context->graph, producer)->publish &&
           !store_has_content(context->project->store, &built_action->action.files[index].content);
}

bool has_remote_inputs(const RunContext *context, const BuiltAction *built_action)
{
    for (size_t i = 0; i < built_action->action.file_count; i++)
        if (built_action->action.files[i].url || is_deferred_input(context, built_action, i))
            return true;
    return false;
}

typedef struct {
    const RunContext *context;
    const BuiltAction *built_action;
} InputFetch;

static bool fetch_input(size_t index, void *user, GError **err)
{
    const RunContext *context = ((InputFetch *)user)->context;
    const BuiltAction *built_action = ((InputFetch *)user)->built_action;
    const ActionFile *file = &built_action->action.files[index];
    if (file->url)
        return url_inputs_materialize(context->action_context.url_inputs, file->url, &file->content, err);
    return !is_deferred_input(context, built_action, index) ||
           fetch_result_content(context, context->action_context.results[built_action->producers[index]],
                                &file->content, err);
}

bool fetch_action_inputs(const RunContext *context, const BuiltAction *built_action, GError **err)
{
    return for_each_transfer(remote_cache_get_state(context->remote->remote), built_action->action.file_count,
                             fetch_input, &(InputFetch){context, built_action}, err);
}
