/* search_source.c: the values of {search: ...}, which are its evaluations, and of {best: ...}. */
#include "engine/provenance/result_metrics.h"
#include "engine/scheduler/run_internal.h"
#include "engine/scheduler/value_source.h"
#include "engine/workflow/path_component.h"
#include "support/vformat.h"

#include <math.h>

/* A search whose first trials all lack the metric is most likely misspelt, so it does not run the rest. */
enum { MAX_LEADING_UNREADABLE_COUNT = 10 };

/* What is known of one evaluation. Its objectives may come from several tasks. */
typedef struct {
    uint32_t value; /* in Param.values */
    uint32_t pending_task_count;
    double means[MAX_OBJECTIVES];
    bool has_failed, lacks_metric;
    const char *failure; /* the cause; NULL if its instances are excluded */
} EvaluationProgress;

typedef struct {
    SearchEntry *entry;
    GArray *progress;        /* by evaluation */
    GHashTable *evaluations; /* from a value to its evaluation */
    uint32_t upstream;       /* in a dry run: an instance that would run, and whose last result was used */
    uint32_t blocker;        /* an instance whose value cannot be known in this run; or NO_INDEX */
    uint32_t watch_count;    /* of unanswered watches */
    bool has_answered_watch;
    MetricSet metrics;
} SearchFeed;

static SearchSet *get_searches(const ValueFeed *feed)
{
    return value_feed_get_run(feed)->context.action_context.searches;
}

static EvaluationProgress *get_progress(const SearchFeed *state, uint32_t evaluation)
{
    return &g_array_index(state->progress, EvaluationProgress, evaluation);
}

/* A trial is named by its number, so raising `trials` moves no result. */
static Value build_value(const Search *search, uint32_t index, bool names_rung, Arena *arena)
{
    Value value = {.fields = search_format_fields(search, index, arena)};
    const KeyValue *number = value.fields.items, *resource = value.fields.items + value.fields.count - 1;
    g_autofree char *text = names_rung
                                ? g_strconcat(number->value, "-", resource->name, resource->value, NULL)
                                : g_strdup(number->value);
    value.text = arena_strdup(arena, text);
    value.label = path_component_escape(arena, value.text);
    return value;
}

static void add_new_evaluations(SearchFeed *state, ValueFeed *feed)
{
    const Search *search = state->entry->search;
    IndexList tasks = state->entry->param->late->watched_tasks;
    uint32_t first = state->progress->len, count = search->evaluations->len - first;
    g_autofree Value *values = g_new(Value, count + 1);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t previous = search_get_evaluation(search, first + i)->previous;
        values[i] = build_value(search, first + i, search->settings->resource, value_feed_get_arena(feed));
        values[i].previous_rung = previous == NO_INDEX ? 0 : get_progress(state, previous)->value + 1;
    }
    uint32_t first_value = count ? value_feed_add(feed, values, count, state->upstream) : NO_INDEX;
    for (uint32_t i = 0; first_value != NO_INDEX && i < count; i++) {
        g_array_append_val(state->progress, ((EvaluationProgress){.value = first_value + i,
                                                                  .pending_task_count = tasks.count}));
        g_hash_table_insert(state->evaluations, GUINT_TO_POINTER(first_value + i),
                            GUINT_TO_POINTER(first + i));
        state->watch_count += tasks.count;
        for (uint32_t k = 0; k < tasks.count; k++)
            value_feed_watch(feed, tasks.items[k], first_value + i);
    }
}

G_GNUC_PRINTF(3, 4)
static void fail_search(const SearchFeed *state, ValueFeed *feed, const char *format, ...)
{
    FORMAT_VARARGS(cause, format);
    g_autofree char *message =
        g_strdup_printf("the search '%s' failed: %s", state->entry->param->name, cause);
    value_feed_fail(feed, state->upstream, message);
}

static void finish_search(const SearchFeed *state, ValueFeed *feed)
{
    g_autoptr(GArray) best = search_find_best(state->entry->search);
    for (uint32_t i = 0; best->len == 0 && i < state->progress->len; i++) {
        if (get_progress(state, i)->failure) {
            fail_search(state, feed, "no trial succeeded; %s", get_progress(state, i)->failure);
            return;
        }
    }
    search_set_finish_entry(get_searches(feed), state->entry);
    value_feed_close(feed, state->upstream);
}

static bool is_metric_misspelt(const SearchFeed *state)
{
    uint32_t count = 0;
    while (count < MIN(state->entry->search->first_pending, MAX_LEADING_UNREADABLE_COUNT) &&
           get_progress(state, count)->lacks_metric)
        count++;
    return count == MAX_LEADING_UNREADABLE_COUNT;
}

static void advance_search(SearchFeed *state, ValueFeed *feed)
{
    if (is_metric_misspelt(state)) {
        fail_search(state, feed, "none of its first %d trials has the metric; %s",
                    MAX_LEADING_UNREADABLE_COUNT, get_progress(state, 0)->failure);
        return;
    }
    search_advance(state->entry->search);
    add_new_evaluations(state, feed);
    if (state->entry->search->is_finished)
        finish_search(state, feed);
}

static void *open_search(ValueFeed *feed)
{
    const Run *run = value_feed_get_run(feed);
    const Graph *graph = run_get_graph(run);
    const Param *param = &graph->workflow->params[value_feed_get_param(feed) - graph->params];
    IndexList parents = param->late->parents;
    const Value **parent_values = g_new0(const Value *, parents.count + 1);
    for (uint32_t i = 0; i < parents.count; i++)
        parent_values[i] = value_feed_get_parent_value(feed, parents.items[i]);
    SearchFeed *state = g_new(SearchFeed, 1);
    *state = (SearchFeed){.entry = search_set_add(get_searches(feed), param, parent_values),
                          .progress = g_array_new(FALSE, FALSE, sizeof(EvaluationProgress)),
                          .evaluations = g_hash_table_new(NULL, NULL),
                          .upstream = NO_INDEX,
                          .blocker = NO_INDEX};
    advance_search(state, feed);
    return state;
}

static void free_search_feed(void *data)
{
    SearchFeed *state = data;
    state->entry->is_unselected = !state->has_answered_watch;
    g_array_unref(state->progress);
    g_hash_table_unref(state->evaluations);
    metric_set_clear(&state->metrics);
    g_free(state);
}

/* "INSTANCE: CAUSE" */
static const char *describe_failure(ValueFeed *feed, uint32_t instance, const char *cause)
{
    g_autofree char *path = graph_format_path(run_get_graph(value_feed_get_run(feed)), instance);
    g_autofree char *text = g_strconcat(path, ": ", cause, NULL);
    return arena_strdup(value_feed_get_arena(feed), text);
}

static void record_failure(EvaluationProgress *progress, ValueFeed *feed, uint32_t instance,
                           const char *cause)
{
    progress->has_failed = true;
    progress->failure = progress->failure ? progress->failure : describe_failure(feed, instance, cause);
}

/* Only a task's own failure counts against its trial. Any other, such as a lost worker, would make the trials
 * depend on the executor, so it stops the search; false is then returned. */
static bool handle_missing_result(SearchFeed *state, ValueFeed *feed, EvaluationProgress *progress,
                                  uint32_t instance)
{
    const Run *run = value_feed_get_run(feed);
    uint32_t failure =
        run_get_state(run, instance) == INSTANCE_SKIPPED ? run_get_reason(run, instance).upstream : instance;
    if (run->executions[failure].has_own_failure) {
        record_failure(progress, feed, failure, run_format_reason(run, failure));
        return true;
    }
    if (run_get_state(run, failure) == INSTANCE_FAILED && run_is_trial(run, failure))
        fail_search(state, feed, "a trial could not be run; %s",
                    describe_failure(feed, failure, run_format_reason(run, failure)));
    else
        state->blocker = MIN(state->blocker, instance);
    return false;
}

static bool find_objective_output(const Run *run, uint32_t instance, const Objective *objective,
                                  Entry *output)
{
    const char *file =
        key_value_list_get_value(graph_get_config(run_get_graph(run), instance)->outputs, objective->output);
    return file && result_find_output(run_get_result(run, instance), file, output);
}

/* The other outputs of a remote hit, such as a model, may never be needed. */
static bool fetch_objective_outputs(const SearchFeed *state, const Run *run, uint32_t instance)
{
    const SearchSettings *settings = state->entry->search->settings;
    Entry output;
    for (size_t k = 0; k < settings->study.objective_count; k++)
        if (find_objective_output(run, instance, &settings->objectives[k], &output) &&
            !run_fetch_output(run, instance, &output.content, NULL))
            return false;
    return true;
}

static bool read_metric(SearchFeed *state, ValueFeed *feed, uint32_t instance, const Objective *objective,
                        double *value, GError **err)
{
    Entry output;
    if (!find_objective_output(value_feed_get_run(feed), instance, objective, &output))
        return fail(err, "the task has no output '%s'", objective->output);
    metric_set_reset(&state->metrics);
    return result_metrics_read_output(&state->metrics, value_feed_get_project(feed)->store, &output, err) &&
           metric_set_get_value(&state->metrics, objective->source, objective->metric, value, err);
}

/* Adds the instance's share of each mean. Returns false if the search cannot pass this trial. */
static bool add_instance_values(SearchFeed *state, ValueFeed *feed, EvaluationProgress *progress,
                                uint32_t instance)
{
    const Run *run = value_feed_get_run(feed);
    InstanceState instance_state = run_get_state(run, instance);
    if (instance_state == INSTANCE_FAILED || instance_state == INSTANCE_SKIPPED)
        return handle_missing_result(state, feed, progress, instance);
    /* A dry run goes on with the last known value, unless the trial may now be another one. */
    bool is_outdated = instance_state >= INSTANCE_WOULD_RUN;
    if (!run_get_result(run, instance) || !fetch_objective_outputs(state, run, instance) ||
        (instance_state == INSTANCE_WOULD_RUN && !run_get_reason(run, instance).path)) {
        state->blocker = MIN(state->blocker, instance);
        return false;
    }
    state->entry->has_outdated_values |= is_outdated;
    state->upstream = is_outdated ? MIN(state->upstream, instance) : state->upstream;
    const SearchSettings *settings = state->entry->search->settings;
    for (size_t k = 0; k < settings->study.objective_count; k++) {
        const Objective *objective = &settings->objectives[k];
        double value = 0;
        g_autoptr(GError) error = NULL;
        if (objective->task != run_get_graph(run)->instances[instance].task)
            continue;
        if (!read_metric(state, feed, instance, objective, &value, &error) && error->code != ERROR_INPUT) {
            fail_search(state, feed, "%s", describe_failure(feed, instance, error->message));
            return false;
        }
        progress->lacks_metric |= error != NULL;
        progress->means[k] += value;
        g_autofree char *cause = !isfinite(value) ? g_strdup_printf("'%s' is %s", objective->metric,
                                                                    isnan(value) ? "NaN" : "infinite")
                                                  : NULL;
        if (error || cause)
            record_failure(progress, feed, instance, error ? error->message : cause);
    }
    return true;
}

static void record_objectives(SearchFeed *state, ValueFeed *feed, uint32_t task, uint32_t value,
                              IndexList instances)
{
    Search *search = state->entry->search;
    uint32_t evaluation = GPOINTER_TO_UINT(g_hash_table_lookup(state->evaluations, GUINT_TO_POINTER(value)));
    EvaluationProgress *progress = get_progress(state, evaluation);
    for (uint32_t i = 0; i < instances.count; i++)
        if (!add_instance_values(state, feed, progress, instances.items[i]))
            return;
    for (size_t k = 0; k < search->settings->study.objective_count; k++) {
        if (search->settings->objectives[k].task != task)
            continue;
        progress->means[k] /= MAX(instances.count, 1);
        progress->has_failed |= instances.count == 0 || !isfinite(progress->means[k]);
    }
    if (--progress->pending_task_count > 0)
        return;
    search_set_result(search, evaluation, progress->has_failed ? NULL : progress->means);
    advance_search(state, feed);
}

/* Trials that do not need the blocked one still count, so the feed stays open until they have ended. */
static void handle_final_instances(void *data, ValueFeed *feed, uint32_t task, uint32_t value,
                                   IndexList instances)
{
    SearchFeed *state = data;
    state->watch_count--;
    state->has_answered_watch = true;
    record_objectives(state, feed, task, value, instances);
    if (state->watch_count == 0 && state->blocker != NO_INDEX)
        value_feed_defer(feed, state->blocker);
}

const ValueSource search_value_source = {open_search, handle_final_instances, free_search_feed};

static void *open_best(ValueFeed *feed)
{
    value_feed_watch(feed, value_feed_get_param(feed)->late->task, NO_INDEX);
    return NULL;
}

static void add_best_values(void *unused G_GNUC_UNUSED, ValueFeed *feed, uint32_t task G_GNUC_UNUSED,
                            uint32_t value G_GNUC_UNUSED, IndexList instances)
{
    const Run *run = value_feed_get_run(feed);
    uint32_t summary = instances.count ? instances.items[0] : NO_INDEX;
    const SearchEntry *entry =
        instances.count ? search_set_find_finished(get_searches(feed), run_get_graph(run), summary) : NULL;
    g_autoptr(GArray) best = entry ? search_find_best(entry->search) : NULL;
    for (guint i = 0; best && i < best->len; i++) {
        Value winner =
            build_value(entry->search, g_array_index(best, uint32_t, i), false, value_feed_get_arena(feed));
        value_feed_add(feed, &winner, 1, summary);
    }
    (entry || instances.count == 0 ? value_feed_close : value_feed_defer)(feed, summary);
}

const ValueSource best_value_source = {.open = open_best, .on_final = add_best_values};
