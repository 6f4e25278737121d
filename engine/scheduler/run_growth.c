/* run_growth.c: hands a graph's instances to the scheduler, and grows the graph from the values of late
 * params. */
#include "engine/scheduler/run_internal.h"

#include "engine/scheduler/value_source.h"
#include "engine/workflow/graph_growth.h"
#include "engine/workflow/late_param.h"
#include "engine/workflow/selector.h"

#define LATE_PARAM(syntax, source) \
    extern const LateParamSyntax syntax; \
    extern const ValueSource source;
#include "engine/workflow/late_params.def"
#undef LATE_PARAM

static const struct {
    const LateParamSyntax *syntax;
    const ValueSource *source;
} sources[] = {
#define LATE_PARAM(syntax, source) {&(syntax), &(source)},
#include "engine/workflow/late_params.def"
#undef LATE_PARAM
};

struct ValueFeed {
    Run *run;
    ValueGroup *group;
    const ValueSource *source;
    void *state;
};

/* A join whose instances are not all final. It waits for one of them at a time. */
typedef struct {
    GroupJoin join;
    uint32_t final_count; /* of its first instances */
} Watch;

struct RunGrowth {
    Graph *graph;
    bool *forced; /* by instance */
    const Selector *forced_selectors;
    GHashTable *feeds;   /* by ValueGroup; the open ones */
    GHashTable *watches; /* from an instance to a GSList of Watch */
    GQueue unblocked_watches;
    GQueue closed_feeds; /* whose states are not freed yet, and whose leftover results are not unpublished */
    bool is_finished;
};

static void free_watch(gpointer watch)
{
    g_array_unref(((Watch *)watch)->join.instances);
    g_free(watch);
}

static void free_watch_list(gpointer list)
{
    g_slist_free_full(list, free_watch);
}

static void free_feed(gpointer data)
{
    ValueFeed *feed = data;
    if (feed->source->free && feed->state)
        feed->source->free(feed->state);
    g_free(feed);
}

RunGrowth *run_growth_new(const Graph *original, const RunOptions *options, GError **err)
{
    g_autoptr(Graph) graph = graph_fork(original, err);
    if (!graph || !graph_commit_growth(graph, false, err))
        return NULL;
    const Selector *selectors = NULL;
    for (const char *const *text = options->forced_selectors; text && *text; text++) {
        Selector *selector = ARENA_NEW(&graph->arena, Selector, 1);
        if (!selector_parse(graph->workflow, &graph->arena, *text, selector, err))
            return NULL;
        selector->next = selectors;
        selectors = selector;
    }
    RunGrowth *growth = g_new(RunGrowth, 1);
    *growth = (RunGrowth){.forced = g_new0(bool, graph->capacity),
                          .forced_selectors = selectors,
                          .feeds = g_hash_table_new_full(NULL, NULL, NULL, free_feed),
                          .watches = g_hash_table_new_full(NULL, NULL, NULL, free_watch_list)};
    if (options->forced)
        memcpy(growth->forced, options->forced, graph->base->count * sizeof(bool));
    growth->graph = g_steal_pointer(&graph);
    return growth;
}

void run_growth_free(RunGrowth *growth)
{
    if (!growth)
        return;
    g_queue_clear_full(&growth->unblocked_watches, free_watch);
    g_queue_clear_full(&growth->closed_feeds, free_feed);
    g_hash_table_unref(growth->watches);
    g_hash_table_unref(growth->feeds);
    graph_free(growth->graph);
    g_free(growth->forced);
    g_free(growth);
}

const Graph *run_growth_get_graph(const RunGrowth *growth)
{
    return growth->graph;
}

const bool *run_growth_get_forced(const RunGrowth *growth)
{
    return growth->forced;
}

/* Finds out which of the new instances are forced, and what their latest results are. */
static void prepare_late_instances(Run *run)
{
    const Graph *graph = run->context.graph;
    uint32_t first = MAX(run->scheduled_count, graph->base->count);
    for (const Selector *selector = run->growth->forced_selectors; selector; selector = selector->next)
        for (uint32_t i = first; i < graph->count; i++)
            run->growth->forced[i] |= selector_matches(selector, graph, i);
    if (run->scheduled_count > 0 && first < graph->count &&
        !unclaimed_results_are_loaded(run->unclaimed_results))
        key_prefetch_resume(run->prefetch, first);
    for (uint32_t i = first; i < graph->count; i++)
        if (!run->context.latest[i])
            run->context.latest[i] = unclaimed_results_claim(run->unclaimed_results, i);
    key_prefetch_stop(run->prefetch);
}

void run_schedule_new_instances(Run *run)
{
    const Graph *graph = run->context.graph;
    if (run->growth)
        prepare_late_instances(run);
    for (; run->job_class_count < graph->config_count; run->job_class_count++) {
        const InstanceConfig *config = &graph->configs[run->job_class_count];
        const Task *task = graph_get_task(graph, config->first_instance);
        scheduler_add_job_class(run->scheduler,
                                &(JobClass){.needs = config->needs,
                                            .task = graph->instances[config->first_instance].task,
                                            .max_retries = config->retries,
                                            .retry_memory = config->retry_memory,
                                            .is_builtin = task->builtin,
                                            .is_elastic = task->builtin && !task->limits[LIMIT_CPUS].node,
                                            .may_fail = task->may_fail,
                                            .tolerates_failures = task->tolerates_failures});
    }
    for (; run->scheduled_count < graph->count; run->scheduled_count++) {
        uint32_t i = run->scheduled_count;
        IndexList deps = adjacency_get_neighbours(&graph->deps, i);
        InstanceSpec spec = {.job_class = graph->instances[i].config,
                             .deps = deps.items,
                             .dep_count = deps.count,
                             .recorded_seconds = run->context.latest[i] ? run->context.latest[i]->seconds : 0,
                             .is_selected = graph->instances[i].is_selected,
                             .is_held =
                                 key_prefetch_can_predict(run->prefetch, i) && !graph_get_error(graph, i)};
        scheduler_add_instance(run->scheduler, &spec);
        if (spec.is_held)
            lookup_pool_add(run->lookups, &(LookupRequest){.instance = i, .is_prediction = true});
    }
}

const Run *value_feed_get_run(const ValueFeed *feed)
{
    return feed->run;
}

const Project *value_feed_get_project(const ValueFeed *feed)
{
    return feed->run->context.project;
}

const Param *value_feed_get_param(const ValueFeed *feed)
{
    return &feed->run->context.graph->params[value_group_get_param(feed->group)];
}

const Value *value_feed_get_parent_value(const ValueFeed *feed, uint32_t param)
{
    return graph_get_parent_value(feed->run->context.graph, feed->group, param);
}

Arena *value_feed_get_arena(ValueFeed *feed)
{
    return &feed->run->growth->graph->arena;
}

/* False if it has ended already. */
static bool end_feed(ValueFeed *feed)
{
    RunGrowth *growth = feed->run->growth;
    if (!g_hash_table_steal(growth->feeds, feed->group))
        return false;
    g_queue_push_tail(&growth->closed_feeds, feed);
    return true;
}

void value_feed_close(ValueFeed *feed, uint32_t upstream)
{
    if (end_feed(feed))
        graph_close_group(feed->run->growth->graph, feed->group, upstream);
}

void value_feed_fail(ValueFeed *feed, uint32_t upstream, const char *message)
{
    if (end_feed(feed))
        graph_defer_group(feed->run->growth->graph, feed->group, upstream, message);
}

void value_feed_defer(ValueFeed *feed, uint32_t upstream)
{
    value_feed_fail(feed, upstream, NULL);
}

uint32_t value_feed_add(ValueFeed *feed, const Value *values, uint32_t count, uint32_t upstream)
{
    if (value_group_is_closed(feed->group))
        return NO_INDEX;
    g_autoptr(GError) error = NULL;
    uint32_t first = graph_add_values(feed->run->growth->graph, feed->group, values, count, upstream, &error);
    if (first == NO_INDEX)
        value_feed_fail(feed, upstream, error->message);
    return first;
}

void value_feed_watch(ValueFeed *feed, uint32_t task, uint32_t value)
{
    if (!value_group_is_closed(feed->group))
        graph_request_join(feed->run->growth->graph, feed->group, task, value);
}

static void open_feed(Run *run, ValueGroup *group)
{
    ValueFeed *feed = g_new(ValueFeed, 1);
    *feed = (ValueFeed){.run = run, .group = group};
    size_t row = 0;
    while (sources[row].syntax != value_feed_get_param(feed)->late->syntax)
        row++;
    feed->source = sources[row].source;
    g_hash_table_insert(run->growth->feeds, group, feed);
    feed->state = feed->source->open(feed);
}

/* Calls the source if all instances are final. Otherwise returns the next one to wait for. */
static uint32_t advance_watch(Run *run, Watch *watch)
{
    ValueFeed *feed = g_hash_table_lookup(run->growth->feeds, watch->join.group);
    IndexList instances = {(uint32_t *)watch->join.instances->data, watch->join.instances->len};
    for (; feed && watch->final_count < instances.count; watch->final_count++) {
        uint32_t instance = instances.items[watch->final_count];
        InstanceState state = run_get_state(run, instance);
        if (!run->context.graph->instances[instance].is_selected ||
            (state == INSTANCE_SKIPPED && run_get_reason(run, instance).code != REASON_UPSTREAM_FAILED)) {
            value_feed_defer(feed, instance);
            return NO_INDEX;
        }
        if (!instance_state_is_final(state))
            return instance;
    }
    if (feed)
        feed->source->on_final(feed->state, feed, watch->join.task, watch->join.value, instances);
    return NO_INDEX;
}

static void resume_watch(Run *run, Watch *watch)
{
    uint32_t blocker = advance_watch(run, watch);
    if (blocker == NO_INDEX) {
        free_watch(watch);
        return;
    }
    gpointer list = NULL;
    g_hash_table_steal_extended(run->growth->watches, GUINT_TO_POINTER(blocker), NULL, &list);
    g_hash_table_insert(run->growth->watches, GUINT_TO_POINTER(blocker), g_slist_prepend(list, watch));
}

void run_growth_handle_final_state(RunGrowth *growth, uint32_t instance)
{
    gpointer watches = NULL;
    if (growth && g_hash_table_size(growth->watches) > 0)
        g_hash_table_steal_extended(growth->watches, GUINT_TO_POINTER(instance), NULL, &watches);
    for (GSList *item = watches; item; item = g_slist_delete_link(item, item))
        g_queue_push_tail(&growth->unblocked_watches, item->data);
}

/* Before any new instance is looked up, as it could find the leftover results. */
static bool commit_growth(Run *run, GError **err)
{
    RunGrowth *growth = run->growth;
    if (!graph_commit_growth(growth->graph, false, err))
        return false;
    run_schedule_new_instances(run);
    for (ValueFeed *feed = NULL; (feed = g_queue_pop_head(&growth->closed_feeds));) {
        const ValueGroup *group = feed->group;
        free_feed(feed);
        if (!unclaimed_results_handle_closed_group(run->unclaimed_results, group, err))
            return false;
    }
    return true;
}

/* Nothing can become final any more, so the open feeds wait for each other. */
static void fail_open_feeds(const RunGrowth *growth)
{
    g_autoptr(GList) feeds = g_hash_table_get_values(growth->feeds);
    for (const GList *item = feeds; item; item = item->next) {
        const Param *param = value_feed_get_param(item->data);
        g_autofree char *message =
            g_strdup_printf("the values of '%s' depend on task '%s', which waits for them", param->name,
                            growth->graph->workflow->tasks[param->late->task].id);
        value_feed_fail(item->data, NO_INDEX, message);
    }
}

/* Makes one call to each source that has something new. False if there is none. */
static bool call_sources(Run *run)
{
    RunGrowth *growth = run->growth;
    for (GroupJoin join; graph_pop_join(growth->graph, &join);)
        g_queue_push_tail(&growth->unblocked_watches, g_memdup2(&(Watch){join, 0}, sizeof(Watch)));
    bool has_progressed = growth->unblocked_watches.length > 0;
    for (Watch *watch = NULL; (watch = g_queue_pop_head(&growth->unblocked_watches));)
        resume_watch(run, watch);
    for (ValueGroup *group = NULL; (group = graph_pop_new_group(growth->graph)); has_progressed = true)
        open_feed(run, group);
    if (has_progressed || g_hash_table_size(growth->feeds) == 0 || g_hash_table_size(growth->watches) > 0 ||
        !scheduler_is_finished(run->scheduler))
        return has_progressed;
    fail_open_feeds(growth);
    return true;
}

bool run_grow_graph(Run *run)
{
    RunGrowth *growth = run->growth;
    if (!growth || growth->is_finished)
        return false;
    GError *error = NULL;
    uint32_t count = run->scheduled_count;
    while (call_sources(run) && commit_growth(run, &error))
        continue;
    growth->is_finished = error || g_hash_table_size(growth->feeds) == 0;
    if (growth->is_finished && !error)
        unclaimed_results_finish(g_steal_pointer(&run->unclaimed_results), &error);
    if (error) {
        graph_discard_growth(growth->graph, run->scheduled_count);
        run_abort(run, error);
    }
    if (growth->is_finished)
        graph_finish_growth(growth->graph);
    return error || run->scheduled_count > count;
}

bool run_check_late_selectors(const Run *run, GError **err)
{
    const RunGrowth *growth = run->growth;
    return !growth || (selectors_check_matches(growth->graph->selection->late_targets, growth->graph, err) &&
                       (selectors_check_matches(growth->forced_selectors, growth->graph, err) ||
                        fail_with_position(err, (Position){.file = "--force"})));
}
