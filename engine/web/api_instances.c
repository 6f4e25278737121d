/* api_instances.c: the paginated list of instances, and the details of one instance. */
#include "engine/cache/project_opener.h"
#include "engine/events/attempt_json.h"
#include "engine/scheduler/action_builder.h"
#include "engine/scheduler/reason_text.h"
#include "engine/web/request_view.h"

enum { DEFAULT_PAGE_SIZE = 100, MAX_PAGE_SIZE = 5000, MAX_NEIGHBOUR_COUNT = 50 };

static json_t *build_params(const Graph *graph, uint32_t instance)
{
    json_t *object = json_object();
    IndexList params = graph_get_task(graph, instance)->params;
    for (uint32_t i = 0; i < params.count; i++)
        json_object_set_new(object, task_get_param_name(graph_get_task(graph, instance), params.items[i]),
                            json_from_string(graph_get_value(graph, instance, params.items[i])->text));
    return object;
}

static json_t *build_summary(const StatusTable *table, uint32_t instance)
{
    g_autofree char *path = graph_format_path(table->graph, instance);
    const char *state = display_state_names[table->entries[instance].state];
    json_t *summary = json_pack("{so so ss ss}", "instance", json_from_string(path), "task",
                                json_from_string(graph_get_task(table->graph, instance)->id), "state", state,
                                "display_state", state);
    api_set_reason_fields(summary, table, instance);
    json_object_set_new(summary, "error", json_from_string(status_table_get_error(table, instance)));
    json_object_set_new(summary, "params", build_params(table->graph, instance));
    return summary;
}

static bool parse_state_filter(const char *list, bool is_selected[DISPLAY_STATE_COUNT], GError **err)
{
    g_auto(GStrv) names = g_strsplit(list ? list : "", ",", -1);
    guint valid_count = 0;
    for (DisplayState state = DISPLAY_UNSELECTED + 1; state < DISPLAY_STATE_COUNT; state++) {
        is_selected[state] =
            !names[0] || g_strv_contains((const char *const *)names, display_state_names[state]);
        valid_count += is_selected[state];
    }
    return valid_count >= g_strv_length(names) || fail(err, "'%s' is not a list of states", list);
}

typedef struct {
    const StatusTable *table;
    char **terms;
    json_t *state_labels; /* the client's text for each state; or NULL */
    bool shows_task;
    GString *buffer;
} InstanceFilter;

/* `term` matches any substring of "name=value", but a complete pair must match exactly: k=1 does not match
 * k=10. */
static bool matches_params(const InstanceFilter *filter, uint32_t instance, const char *term, bool is_pair)
{
    const Graph *graph = filter->table->graph;
    const Task *task = graph_get_task(graph, instance);
    for (uint32_t i = 0; i < 2 * task->params.count; i++) {
        uint32_t param = task->params.items[i / 2];
        if (!is_pair && !param_is_swept(&graph->workflow->params[param]))
            continue;
        const Value *value = graph_get_value(graph, instance, param);
        GString *pair = g_string_assign(filter->buffer, task_get_param_name(task, param));
        g_string_append(g_string_append_c(pair, '='), i % 2 ? value->label : value->text);
        if (is_pair ? g_str_equal(pair->str, term) : strcasestr(pair->str, term) != NULL)
            return true;
    }
    return false;
}

/* A row shows the instance's name, its state and, unless it has succeeded, its reason. */
static bool matches_filter_term(const InstanceFilter *filter, uint32_t instance, const char *term)
{
    const StatusTable *table = filter->table;
    const StatusEntry *entry = &table->entries[instance];
    const char *slash = strchr(term, '/'), *label = graph_get_task(table->graph, instance)->label;
    if (slash && strncmp(term, label, (size_t)(slash - term)) == 0 && !label[slash - term])
        term = slash + 1;
    bool is_pair = strchr(term, '=') && !g_str_has_suffix(term, "=");
    if (!*term || matches_params(filter, instance, term, is_pair))
        return true;
    if (is_pair)
        return false;
    const char *state = json_get_string_field(filter->state_labels, display_state_names[entry->state]);
    bool shows_reason = !display_state_is_success(entry->state) && entry->state != DISPLAY_RUNNING;
    const char *reason = shows_reason ? reason_format(entry->reason, table->graph, table->strings) : NULL;
    return (filter->shows_task && strcasestr(label, term)) || (state && strcasestr(state, term)) ||
           (reason && strcasestr(reason, term));
}

static bool matches_filter(const InstanceFilter *filter, uint32_t instance)
{
    for (char **term = filter->terms; *term; term++)
        if (**term && !matches_filter_term(filter, instance, *term))
            return false;
    return true;
}

bool api_list_instances(ApiRequest *request, GError **err)
{
    RequestView view;
    int64_t offset = 0, limit = DEFAULT_PAGE_SIZE, total = 0;
    bool is_selected[DISPLAY_STATE_COUNT] = {false};
    if (!request_parse_integer(request, "offset", 0, MAX_INSTANCES, &offset, err) ||
        !request_parse_integer(request, "limit", 0, MAX_PAGE_SIZE, &limit, err) ||
        !parse_state_filter(request_get_string(request, "state"), is_selected, err) ||
        !request_view_require_table(request, &view, err))
        return false;
    const Graph *graph = view.table->graph;
    const char *id = request_get_string(request, "task"), *filter = request_get_string(request, "filter");
    uint32_t task = id ? workflow_find_task(graph->workflow, id, err) : 0;
    if (task == NO_INDEX)
        return false;
    g_auto(GStrv) terms = g_strsplit_set(filter ? filter : "", " ,", -1);
    g_autoptr(GString) scratch = g_string_new(NULL);
    const char *labels_text = request_get_string(request, "labels");
    json_auto_t *labels = labels_text ? json_loads(labels_text, 0, NULL) : NULL;
    InstanceFilter instance_filter = {view.table, terms, labels, !id, scratch};
    json_t *instances = json_array();
    for (uint32_t k = 0; k < (id ? graph->task_instances[task].count : graph->count); k++) {
        uint32_t i = id ? graph->task_instances[task].items[k] : k;
        if (!is_selected[view.table->entries[i].state] || !matches_filter(&instance_filter, i))
            continue;
        if (total >= offset && total < offset + limit)
            json_array_append_new(instances, build_summary(view.table, i));
        total++;
    }
    request_set_reply_field(request, "instances", instances);
    request_set_reply_field(request, "total", json_integer(total));
    return true;
}

static json_t *build_neighbours(const StatusTable *table, IndexList neighbours)
{
    json_t *instances = json_array();
    for (uint32_t i = 0; i < MIN(neighbours.count, MAX_NEIGHBOUR_COUNT); i++)
        json_array_append_new(instances, build_summary(table, neighbours.items[i]));
    return json_pack("{sI so}", "total", (json_int_t)neighbours.count, "instances", instances);
}

static void set_action_fields(ApiRequest *request, const Graph *graph, uint32_t instance)
{
    g_autoptr(GString) directory = g_string_new(NULL);
    append_output_directory(graph, instance, directory);
    g_auto(BuiltAction) built_action = {0};
    ActionContext action_context = {.graph = graph, .root = request->server->root};
    g_autofree char *command =
        resolve_file_inputs(&built_action, &action_context, instance, NULL, false, NULL)
            ? format_instance_command(&action_context, instance, built_action_get_sources(&built_action),
                                      directory->str)
            : NULL;
    request_set_reply_field(request, "command", json_from_string(command));
    KeyValueList outputs = graph_get_config(graph, instance)->outputs;
    json_t *paths = json_object();
    for (size_t i = 0; i < outputs.count; i++) {
        g_autofree char *path = g_strconcat(directory->str, "/", outputs.items[i].value, NULL);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            json_object_set_new(paths, outputs.items[i].name, json_from_string(path));
    }
    request_set_reply_field(request, "outputs", paths);
}

/* Returns the attempts that produced the result of `instance`. They may precede its last attempt, or have run
 * under another instance path. */
static GArray *find_attempts(Db *db, const StatusTable *table, uint32_t instance)
{
    GArray *attempts = display_state_is_failure(table->entries[instance].state)
                           ? NULL
                           : history_find_result_attempts(db, table->entries[instance].result);
    if (attempts)
        return attempts;
    g_autofree char *path = graph_format_path(table->graph, instance);
    return history_find_attempts(db,
                                 &(AttemptFilter){.workflow = table->graph->workflow->name, .path = path});
}

bool api_get_instance(ApiRequest *request, GError **err)
{
    RequestView view;
    uint32_t instance = NO_INDEX;
    g_autoptr(Project) project = request_view_find_instance(request, &view, &instance, err)
                                     ? project_open(request->server->root, PROJECT_READ, NULL, err)
                                     : NULL;
    if (!project)
        return false;
    const StatusTable *table = view.table;
    request_merge_reply(request, build_summary(table, instance));
    request_set_reply_field(request, "worker",
                            json_from_string(run_monitor_get_worker(view.monitor, instance)));
    set_action_fields(request, table->graph, instance);
    request_set_reply_field(request, "needs",
                            build_neighbours(table, adjacency_get_neighbours(&table->graph->deps, instance)));
    g_autoptr(GArray) dependants = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    graph_list_dependants(table->graph, instance, dependants);
    request_set_reply_field(
        request, "needed_by",
        build_neighbours(table, (IndexList){(uint32_t *)dependants->data, dependants->len}));
    g_autoptr(GArray) rows = find_attempts(project->db, table, instance);
    json_t *attempts = json_array();
    for (guint i = 0; i < rows->len; i++)
        json_array_append_new(attempts, attempt_to_json(&g_array_index(rows, AttemptRow, i)));
    request_set_reply_field(request, "attempts", attempts);
    return db_commit(project->db, err);
}
