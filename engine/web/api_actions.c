/* api_actions.c: run, retry, accept and cancel. The first three spawn detached xpflow commands. */
#include "engine/web/path_access.h"
#include "engine/web/retry_plan.h"

/* Adds `option VALUE` for each of `values`, which is NULL-terminated. */
static void add_options(GStrvBuilder *arguments, const char *option, const char *const *values)
{
    for (; *values; values++)
        g_strv_builder_add_many(arguments, option, *values, NULL);
}

/* Returns the arguments of `xpflow run`, up to the operands. */
static GStrvBuilder *build_run_options(const ApiRequest *request, const char *const *overrides,
                                       const char *const *recipes)
{
    const ServeOptions *options = request->server->options;
    const json_t *keep_going = json_object_get(request->body, "keep_going");
    GStrvBuilder *arguments = g_strv_builder_new();
    g_strv_builder_add_many(arguments, "run", "--quiet", NULL);
    if (keep_going ? json_is_true(keep_going) : options->keep_going)
        g_strv_builder_add(arguments, "--keep-going");
    g_strv_builder_addv(arguments, (const char **)options->run_options);
    add_options(arguments, "--set", overrides);
    add_options(arguments, "--recipe", recipes);
    return arguments;
}

/* Commands read the workflow from disk, so the text of `draft` must equal the saved file. */
static bool check_draft_saved(ApiRequest *request, const Draft *draft, GError **err)
{
    g_autoptr(GBytes) saved_text = path_access_read_workflow(request, draft->file, err);
    return saved_text &&
           (g_bytes_equal(saved_text, draft->text) ||
            fail_request(request, MHD_HTTP_CONFLICT, err,
                         "%s on disk is not the text in the editor; save or reload it first", draft->file));
}

static GPtrArray *create_steps(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
}

static bool start_command(ApiRequest *request, const Draft *draft, const char *title, const GPtrArray *steps,
                          GError **err)
{
    const QueuedCommand *command =
        command_queue_spawn_command(&request->server->command_queue, draft->name, title, steps, err);
    if (command)
        request_set_reply_field(request, "launch", json_integer(command->id));
    return command;
}

bool api_start_run(ApiRequest *request, GError **err)
{
    RequestView view;
    g_autofree const char **targets = request_get_string_list(request, "targets", err);
    if (!targets || !request_view_load_status(request, &view, err) ||
        !check_draft_saved(request, view.draft, err))
        return false;
    g_autoptr(GStrvBuilder) run_arguments = build_run_options(
        request, (const char *const *)view.draft->overrides, request->server->options->recipes);
    g_strv_builder_add_many(run_arguments, "--", view.draft->file, NULL);
    g_strv_builder_addv(run_arguments, targets);
    g_autofree char *names = g_strjoinv(", ", (char **)targets);
    g_autofree char *title = g_strconcat(targets[0] ? "Run up to " : "Run", names, NULL);
    g_autoptr(GPtrArray) steps = create_steps();
    g_ptr_array_add(steps, g_strv_builder_end(run_arguments));
    return start_command(request, view.draft, title, steps, err);
}

static GStrv build_accept_arguments(const RequestView *view, const char *selector, bool is_outdated_only)
{
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_strv_builder_add_many(arguments, "accept", is_outdated_only ? "--outdated" : NULL, NULL);
    add_options(arguments, "--set", (const char *const *)view->table->shared_graph->overrides);
    g_strv_builder_add_many(arguments, "--", view->draft->file, selector, NULL);
    return g_strv_builder_end(arguments);
}

static bool continue_from_instance(ApiRequest *request, bool should_accept, GError **err)
{
    RequestView view;
    uint32_t instance = NO_INDEX;
    g_auto(RetryPlan) plan = {0};
    if (!request_view_find_instance(request, &view, &instance, err) ||
        !check_draft_saved(request, view.draft, err) ||
        !retry_plan_init(&plan, request, &view, instance, err))
        return false;
    const char *path = request_get_string(request, "instance");
    if (view.table->entries[instance].state == DISPLAY_RUNNING)
        return fail_request(request, MHD_HTTP_CONFLICT, err, "%s is still running", path);
    if (json_get_boolean_field(request->body, "dry_run"))
        return request_merge_reply(request, retry_plan_describe(&plan, view.table, instance));
    g_autoptr(GPtrArray) steps = create_steps();
    if (json_get_boolean_field(request->body, "accept_others"))
        g_ptr_array_add(
            steps, build_accept_arguments(&view, graph_get_task(view.table->graph, instance)->label, true));
    if (should_accept)
        g_ptr_array_add(steps, build_accept_arguments(&view, path, false));
    g_autoptr(GStrvBuilder) run_arguments = build_run_options(
        request, (const char *const *)view.table->shared_graph->overrides, (const char *const *)plan.recipes);
    g_strv_builder_add_many(run_arguments, should_accept ? "--resume-from" : "--retry", path, "--",
                            view.draft->file, NULL);
    g_strv_builder_addv(run_arguments, (const char **)plan.targets);
    g_ptr_array_add(steps, g_strv_builder_end(run_arguments));
    g_autofree char *title = g_strconcat(should_accept ? "Accept " : "Retry ", path, NULL);
    return start_command(request, view.draft, title, steps, err);
}

bool api_retry_instance(ApiRequest *request, GError **err)
{
    return continue_from_instance(request, false, err);
}

bool api_accept_instance(ApiRequest *request, GError **err)
{
    return continue_from_instance(request, true, err);
}

bool api_cancel_run(ApiRequest *request, GError **err)
{
    RequestView view;
    int64_t run = 0;
    if (!request_parse_integer(request, "run", 1, G_MAXINT64, &run, err) ||
        !request_view_load_status(request, &view, err))
        return false;
    const RunMonitor *monitor =
        request->server->monitor && request->server->monitor->is_active ? request->server->monitor : NULL;
    /* Cancel the queued commands first; otherwise the next one would start. */
    request_set_reply_field(
        request, "withdrawn",
        json_integer(command_queue_cancel_commands(&request->server->command_queue, view.draft->name,
                                                   monitor ? monitor->pid : 0)));
    bool should_stop = monitor && monitor->run == run;
    request_set_reply_field(request, "stopping", json_boolean(should_stop));
    return !should_stop || event_log_reader_request_stop(monitor->reader, err);
}
