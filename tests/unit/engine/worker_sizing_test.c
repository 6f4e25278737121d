#include "executor/cluster/worker_sizing.h"
#include "tests/support/test.h"

static GArray *create_array(const void *items, size_t size, size_t count)
{
    return register_cleanup(g_array_append_vals(g_array_new(FALSE, FALSE, (guint)size), items, (guint)count),
                            (GDestroyNotify)g_array_unref);
}
#define ARRAY(type, ...) \
    create_array((type[]){__VA_ARGS__}, sizeof(type), sizeof((type[]){__VA_ARGS__}) / sizeof(type))

/* Each worker as cpus/gpus/memory. */
static const char *format_planned_workers(const GArray *demands, const GArray *coming, size_t most)
{
    WorkerSizing sizing = {.default_size = {.cpus = 4}, .nodes = ARRAY(Resources, {16, 0, 100}, {8, 2, 50})};
    g_autoptr(GArray) sizes = worker_sizing_plan_workers(
        &sizing, demands, coming ? coming : create_array(NULL, sizeof(Resources), 0), most);
    const char *text = "";
    for (guint i = 0; i < sizes->len; i++) {
        const Resources *size = &g_array_index(sizes, Resources, i);
        text = test_format_string("%s%s%u/%u/%u", text, i ? " " : "", size->cpus, size->gpus,
                                  (unsigned)size->memory);
    }
    return text;
}

TEST(workers_are_requested_only_up_to_the_demand)
{
    CHECK_STR(format_planned_workers(ARRAY(Demand, {{1, 0, 0}, 9}), NULL, 10), "4/0/0 4/0/0 1/0/0");
    CHECK_STR(format_planned_workers(ARRAY(Demand, {{1, 0, 0}, 900}), NULL, 2), "4/0/0 4/0/0");
    CHECK_STR(format_planned_workers(ARRAY(Demand, {{1, 0, 0}, 5}), ARRAY(Resources, {4, 0, 0}), 10),
              "1/0/0");
}

TEST(a_worker_is_as_large_as_its_tasks_need_and_a_node_allows)
{
    CHECK_STR(format_planned_workers(ARRAY(Demand, {{12, 0, 0}, 2}), ARRAY(Resources, {4, 0, 0}), 10),
              "12/0/0 12/0/0");
    CHECK_STR(format_planned_workers(ARRAY(Demand, {{1, 0, 40}, 3}), NULL, 10), "2/0/80 1/0/40");
    CHECK_STR(format_planned_workers(ARRAY(Demand, {{1, 0, 0}, 100}, {{2, 1, 10}, 1}), NULL, 2),
              "2/1/10 4/0/0");
    CHECK_STR(format_planned_workers(ARRAY(Demand, {{12, 1, 0}, 1}), NULL, 10), "");
}
