#include "engine/scheduler/remote_session.h"

#include "engine/cache/attempt_packages.h"
#include "engine/cache/result_sharing.h"
#include "engine/history/origin_queries.h"
#include "engine/remote/download.h"
#include "engine/remote/relocation.h"
#include "engine/remote/remote_format.h"
#include "engine/remote/upload.h"
#include "executor/cas/output_list.h"
#include "support/units.h"

enum { MAX_PUSH_THREADS = 64, MAX_WITHHELD_NOTICES = 10 };

typedef struct {
    uint32_t instance;
    const Result *result;
    bool is_forced;
} PushRequest;

void report_remote_error(const RunContext *context, RemoteAccess access, const GError *error)
{
    const RemoteCacheOptions *options = context->remote->options;
    g_autofree char *message = remote_cache_record_error(context->remote->remote, access, error);
    if (!message || options->is_pull || (options->should_push && !context->record))
        return;
    g_autofree char *notice = g_strconcat(
        message, access == REMOTE_WRITE ? "; not every result is pushed" : "; this counts as a miss", NULL);
    context->outputs.on_notice(context->outputs.user, notice);
}

static char *check_result_traits(const RunContext *context, const PushRequest *request)
{
    ResultTraits traits = history_get_result_traits(context->project->db, request->result->id);
    if (traits.is_accepted)
        return g_strdup("the result was accepted, and the task did not produce it");
    if (!request->result->is_reusable)
        return g_strdup("the result is not cached");
    if (request->result->outputs_size == 0)
        return g_strdup("the task declares no outputs");
    if (traits.is_untraced && graph_get_task(context->graph, request->instance)->environment.count == 0)
        return g_strdup("the task was not traced, so the software that it used is unknown");
    return traits.is_restated ? g_strdup("the result was pulled from a machine with other software") : NULL;
}

/* Returns NULL, or why the result is withheld. */
static char *push_result(const RunContext *context, const PushRequest *request, GError **err)
{
    RemoteSession *session = context->remote;
    char *reason = check_result_traits(context, request);
    if (reason || !remote_cache_connect(session->remote, REMOTE_WRITE, err))
        return reason;
    g_autoptr(SharedResult) shared =
        action_cache_export_result(context->cache, request->instance, request->result);
    if (!shared || !(shared->origin = history_get_origin(context->project->db, request->result->id)))
        return g_strdup("the index has no complete record of the result");
    json_object_del(shared->origin, "cache");
    json_object_del(shared->origin, "ignored_software");
    /* A run by an earlier version recorded no user. */
    if (!json_get_string_field(shared->origin, "user"))
        json_object_set_new(shared->origin, "user", json_from_string(g_get_user_name()));
    g_autofree char *packages = attempt_packages_load_for_result(context->project->db, request->result->id);
    json_object_set_new(shared->origin, "packages", json_from_string(packages));
    if (request->is_forced)
        json_object_set_new(shared->origin, "replaced", json_real(get_unix_seconds()));
    if ((reason = push_policy_check_result(session->push_policy, shared)))
        return reason;
    shared->relocations = list_relocatable_files(context->project, shared->sets[SYSTEM_SET]);
    if (is_url(session->options->url))
        remote_entry_embed_outputs(shared, context->project->store);
    upload_result(session->remote, context->project->store, shared, request->is_forced, err);
    return NULL;
}

static void handle_push(void *item, void *user)
{
    const RunContext *context = user;
    RemoteCache *remote = context->remote->remote;
    g_autofree PushRequest *request = item;
    g_autoptr(GError) error = NULL;
    g_autofree char *reason =
        remote_cache_get_state(remote)->is_cancelled ? NULL : push_result(context, request, &error);
    g_autofree char *path = graph_format_path(context->graph, request->instance);
    if (error && error->code == ERROR_TRANSIENT)
        g_prefix_error(&error, "cannot push %s: ", path);
    if (error)
        report_remote_error(context, REMOTE_WRITE, error);
    if (!reason || remote_cache_get_counts(remote)->withheld++ >= MAX_WITHHELD_NOTICES)
        return;
    g_autofree char *notice = g_strdup_printf("%s is not pushed: %s", path, reason);
    context->outputs.on_notice(context->outputs.user, notice);
}

void queue_push(const RunContext *context, uint32_t instance, bool is_forced)
{
    PushRequest request = {instance, context->action_context.results[instance], is_forced};
    blocking_pool_add_item(context->remote->pushes, g_memdup2(&request, sizeof request));
}

RemoteSession *remote_session_new(RunContext *context, RemoteCache *remote)
{
    RemoteSession *session = g_new0(RemoteSession, 1);
    session->remote = remote ? remote : (session->own_remote = remote_cache_new(&(RemoteCacheOptions){0}));
    session->options = remote_cache_get_options(session->remote);
    session->sets = set_resolver_new(session->remote, context->project, context->validator);
    if (session->options->should_push) {
        session->push_policy = push_policy_new(context->project, context->graph->workflow);
        session->pushes = blocking_pool_new(MAX_PUSH_THREADS, handle_push, context);
    }
    return session;
}

void remote_session_free(RemoteSession *session)
{
    blocking_pool_free(session->pushes);
    push_policy_free(session->push_policy);
    set_resolver_free(session->sets);
    remote_cache_free(session->own_remote);
    g_free(session);
}

bool accept_deferred_result(const RunContext *context, const Result *result)
{
    RemoteSession *session = context->remote;
    g_autofree char *text = remote_cache_defers_downloads(session->remote)
                                ? results_get_deferred_origin(context->project->db, result->id)
                                : NULL;
    if (text && !session->has_deferred_results) {
        json_auto_t *origin = json_loads(text, 0, NULL);
        remote_cache_set_fallback_url(session->remote, json_get_string_field(origin, "cache"));
        session->has_deferred_results = true;
    }
    return text;
}

bool fetch_result_content(const RunContext *context, const Result *result, const FileDigest *content,
                          GError **err)
{
    const Project *project = context->project;
    if (store_has_content(project->store, content))
        return true;
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) outputs = g_bytes_new_static(result->outputs, result->outputs_size);
    if (download_content(context->remote->remote, project, content, &error)) {
        output_list_grant_access(project->store, outputs);
        if (context->record && result_is_stored(project->store, result))
            results_mark_downloaded(project->db, result->id);
        return true;
    }
    g_autofree char *origin = results_get_deferred_origin(project->db, result->id);
    if (origin || context->remote->options->should_read)
        report_remote_error(context, REMOTE_READ, error);
    remote_cache_stop_deferring(context->remote->remote);
    if (context->record && !origin)
        action_cache_invalidate(context->cache, &result->key, "the stored result is missing or corrupt");
    if (context->record && !context->remote->options->is_pull)
        action_cache_request_another_pass(context->cache);
    return fail_with_code(err, ERROR_TRANSIENT, "%s", error->message);
}
