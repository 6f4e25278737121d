#include "engine/scheduler/scheduler.h"
#include "executor/local/capacity.h"
#include "tests/support/test.h"

enum { MAX_TEST_INSTANCES = 64 };

/* One machine, and a simulated clock that jumps to the next end of an attempt. */
typedef struct {
    Executor executor;
    Resources total, used;
    GPtrArray *executors;
    Scheduler *scheduler;
    double now;
    uint32_t count, open_count;
    struct {
        Resources needs;
        double seconds, start_time;
        bool is_cached, is_running;
        uint32_t failure_count, thread_count;
        AttemptEnd failure;
    } instances[MAX_TEST_INSTANCES];
} Simulation;

static bool fake_can_fit(Executor *self, const Resources *needs, bool is_builtin G_GNUC_UNUSED, GError **err)
{
    return resources_check_fit(&((Simulation *)self)->total, needs, err);
}

static uint32_t fake_get_available_cpus(Executor *self, const Resources *needs, bool is_builtin G_GNUC_UNUSED)
{
    return resources_get_available_cpus(&((Simulation *)self)->total, &((Simulation *)self)->used, needs);
}

static void free_simulation(void *data)
{
    Simulation *simulation = data;
    scheduler_free(simulation->scheduler);
    g_ptr_array_unref(simulation->executors);
    g_free(simulation);
}

static Simulation *create_simulation(Resources total, SchedulerOptions options)
{
    static const ExecutorOps ops = {.can_fit = fake_can_fit, .get_available_cpus = fake_get_available_cpus};
    Simulation *simulation = register_cleanup(g_new(Simulation, 1), free_simulation);
    *simulation = (Simulation){.executor.ops = &ops,
                               .total = total,
                               .executors = g_ptr_array_new(),
                               .scheduler = scheduler_new(options)};
    g_ptr_array_add(simulation->executors, simulation);
    return simulation;
}

typedef struct {
    JobClass job_class; /* zero CPUs mean one */
    double seconds;
    bool is_duration_known, is_cached;
    uint32_t dep_count, deps[2], failure_count;
    AttemptEnd failure;
} FakeTask;

static uint32_t add_instance(Simulation *simulation, FakeTask task)
{
    task.job_class.needs.cpus = MAX(task.job_class.needs.cpus, 1);
    task.job_class.task = simulation->count;
    uint32_t index = scheduler_add_instance(
        simulation->scheduler,
        &(InstanceSpec){.job_class = scheduler_add_job_class(simulation->scheduler, &task.job_class),
                        .deps = task.deps,
                        .dep_count = task.dep_count,
                        .recorded_seconds = task.is_duration_known ? (float)task.seconds : 0,
                        .is_selected = true});
    simulation->instances[index] = (__typeof__(*simulation->instances)){.needs = task.job_class.needs,
                                                                        .seconds = task.seconds,
                                                                        .start_time = -1,
                                                                        .is_cached = task.is_cached,
                                                                        .failure_count = task.failure_count,
                                                                        .failure = task.failure};
    return simulation->count++;
}

static void send_event(Simulation *simulation, SchedulerEvent event)
{
    scheduler_handle_event(simulation->scheduler, &event, simulation->now);
}

static void execute_commands(Simulation *simulation)
{
    for (SchedulerCommand command;
         scheduler_next_command(simulation->scheduler, simulation->now, &command);) {
        __auto_type instance = &simulation->instances[command.instance];
        if (command.kind == COMMAND_LOOK_UP) {
            send_event(simulation, (SchedulerEvent){.kind = instance->is_cached ? SCHEDULER_LOOKUP_HIT
                                                                                : SCHEDULER_LOOKUP_MISSED,
                                                    .instance = command.instance});
        } else if (command.kind == COMMAND_OPEN_EXECUTORS) {
            simulation->open_count++;
            send_event(simulation, (SchedulerEvent){.kind = SCHEDULER_EXECUTORS_OPENED,
                                                    .executors = simulation->executors});
        } else if (command.kind == COMMAND_START_ATTEMPT) {
            resources_update_usage(&simulation->total, &simulation->used, &instance->needs, 1);
            CHECK(simulation->used.cpus <= simulation->total.cpus &&
                  simulation->used.gpus <= simulation->total.gpus);
            instance->is_running = true;
            instance->start_time = simulation->now;
            instance->thread_count = command.thread_count;
            send_event(simulation, (SchedulerEvent){.kind = SCHEDULER_ATTEMPT_STARTED,
                                                    .instance = command.instance,
                                                    .executor = command.executor});
        }
    }
}

static double get_end_time(const Simulation *simulation, uint32_t index)
{
    return simulation->instances[index].start_time + simulation->instances[index].seconds;
}

static void end_next_attempt(Simulation *simulation)
{
    uint32_t next = NO_INSTANCE;
    for (uint32_t i = 0; i < simulation->count; i++)
        if (simulation->instances[i].is_running &&
            (next == NO_INSTANCE || get_end_time(simulation, i) < get_end_time(simulation, next)))
            next = i;
    CHECK_THAT(next != NO_INSTANCE, "the scheduler is neither finished nor running anything");
    __auto_type instance = &simulation->instances[next];
    simulation->now = get_end_time(simulation, next);
    instance->is_running = false;
    resources_update_usage(&simulation->total, &simulation->used, &instance->needs, -1);
    AttemptEnd end = instance->failure_count ? instance->failure : ATTEMPT_SUCCEEDED;
    instance->failure_count -= instance->failure_count > 0;
    send_event(simulation, (SchedulerEvent){.kind = SCHEDULER_ATTEMPT_ENDED,
                                            .instance = next,
                                            .end = end,
                                            .seconds = (float)instance->seconds});
}

static void simulate_run(Simulation *simulation)
{
    for (execute_commands(simulation); !scheduler_is_finished(simulation->scheduler);
         execute_commands(simulation))
        end_next_attempt(simulation);
}

#define STATUS(simulation, instance) scheduler_get_status((simulation)->scheduler, instance)
#define CHECK_START_TIME(simulation, instance, expected) \
    CHECK_NEAR((simulation)->instances[instance].start_time, expected, 1e-9)

TEST(a_fully_cached_graph_opens_no_executor)
{
    Simulation *simulation = create_simulation((Resources){.cpus = 1}, (SchedulerOptions){0});
    add_instance(simulation, (FakeTask){.is_cached = true});
    add_instance(simulation, (FakeTask){.is_cached = true, .dep_count = 1, .deps = {0}});
    simulate_run(simulation);
    CHECK_INT(scheduler_get_state_count(simulation->scheduler, INSTANCE_CACHED), 2);
    CHECK_INT(simulation->open_count, 0);
}

TEST(the_longest_recorded_path_starts_first)
{
    Simulation *simulation = create_simulation((Resources){.cpus = 1}, (SchedulerOptions){0});
    uint32_t leaf = add_instance(simulation, (FakeTask){.seconds = 5, .is_duration_known = true});
    uint32_t head = add_instance(simulation, (FakeTask){.seconds = 1, .is_duration_known = true});
    add_instance(simulation,
                 (FakeTask){.seconds = 6, .is_duration_known = true, .dep_count = 1, .deps = {head}});
    simulate_run(simulation);
    CHECK_START_TIME(simulation, head, 0);
    CHECK_START_TIME(simulation, leaf, 7);
}

/* The wide instance becomes ready at 0.1 s, while an instance of 1 s has the other CPU. */
static uint32_t add_wide_critical_path(Simulation *simulation, bool is_duration_known)
{
    uint32_t head =
        add_instance(simulation, (FakeTask){.seconds = 0.1, .is_duration_known = is_duration_known});
    uint32_t wide = add_instance(simulation, (FakeTask){.job_class.needs.cpus = 2,
                                                        .seconds = 1,
                                                        .is_duration_known = is_duration_known,
                                                        .dep_count = 1,
                                                        .deps = {head}});
    add_instance(
        simulation,
        (FakeTask){.seconds = 9, .is_duration_known = is_duration_known, .dep_count = 1, .deps = {wide}});
    add_instance(simulation, (FakeTask){.seconds = 1, .is_duration_known = is_duration_known});
    return wide;
}

TEST(capacity_is_reserved_for_a_wide_instance_on_the_critical_path)
{
    Simulation *simulation = create_simulation((Resources){.cpus = 2}, (SchedulerOptions){0});
    uint32_t wide = add_wide_critical_path(simulation, false);
    for (int i = 0; i < 12; i++)
        add_instance(simulation, (FakeTask){.seconds = 1});
    simulate_run(simulation);
    CHECK_START_TIME(simulation, wide, 1);
}

TEST(an_instance_that_fits_in_the_gap_is_backfilled)
{
    Simulation *simulation = create_simulation((Resources){.cpus = 2}, (SchedulerOptions){0});
    uint32_t wide = add_wide_critical_path(simulation, true);
    uint32_t first = add_instance(simulation, (FakeTask){.seconds = 0.5, .is_duration_known = true});
    uint32_t second = add_instance(simulation, (FakeTask){.seconds = 0.5, .is_duration_known = true});
    simulate_run(simulation);
    CHECK_START_TIME(simulation, first, 0.1);
    CHECK_START_TIME(simulation, wide, 1);
    CHECK_START_TIME(simulation, second, 2);
}

TEST(waiting_for_a_gpu_leaves_the_cpus_in_use)
{
    Simulation *simulation = create_simulation((Resources){.cpus = 2, .gpus = 1}, (SchedulerOptions){0});
    for (int i = 0; i < 2; i++)
        add_instance(simulation,
                     (FakeTask){.job_class.needs.gpus = 1, .seconds = 10, .is_duration_known = true});
    uint32_t cpu_only = add_instance(simulation, (FakeTask){.seconds = 3});
    simulate_run(simulation);
    CHECK_START_TIME(simulation, cpu_only, 0);
    CHECK_START_TIME(simulation, 1, 10);
}

TEST(each_kind_of_failure_has_its_own_retry_limit)
{
    const struct {
        AttemptEnd failure;
        uint32_t failure_count, expected_attempt_count;
        InstanceState expected_state;
    } cases[] = {{ATTEMPT_FAILED, 2, 3, INSTANCE_RAN},       {ATTEMPT_FAILED, 3, 3, INSTANCE_FAILED},
                 {ATTEMPT_LOST, 5, 6, INSTANCE_RAN},         {ATTEMPT_LOST, 6, 6, INSTANCE_FAILED},
                 {ATTEMPT_STALE_INPUT, 9, 10, INSTANCE_RAN}, {ATTEMPT_CANCELLED, 1, 1, INSTANCE_SKIPPED}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Simulation *simulation = create_simulation((Resources){.cpus = 1}, (SchedulerOptions){0});
        add_instance(simulation, (FakeTask){.job_class.max_retries = 2,
                                            .failure = cases[i].failure,
                                            .failure_count = cases[i].failure_count});
        simulate_run(simulation);
        CHECK_INT(STATUS(simulation, 0)->attempt_count, cases[i].expected_attempt_count);
        CHECK_INT(STATUS(simulation, 0)->state, cases[i].expected_state);
    }
}

TEST(a_failure_skips_its_dependants_and_stops_the_rest_unless_keep_going)
{
    for (int keep_going = 0; keep_going < 2; keep_going++) {
        Simulation *simulation =
            create_simulation((Resources){.cpus = 1}, (SchedulerOptions){.keep_going = keep_going});
        add_instance(simulation, (FakeTask){.failure = ATTEMPT_FAILED, .failure_count = 1});
        add_instance(simulation, (FakeTask){.dep_count = 1, .deps = {0}});
        uint32_t last = add_instance(simulation, (FakeTask){.dep_count = 1, .deps = {1}});
        uint32_t unrelated = add_instance(simulation, (FakeTask){0});
        simulate_run(simulation);
        CHECK_INT(STATUS(simulation, last)->reason.code, REASON_UPSTREAM_FAILED);
        CHECK_INT(STATUS(simulation, last)->reason.upstream, 0);
        CHECK_INT(STATUS(simulation, unrelated)->state, keep_going ? INSTANCE_RAN : INSTANCE_SKIPPED);
    }
}

TEST(an_unsatisfiable_need_fails_with_the_cause)
{
    Simulation *simulation = create_simulation((Resources){.cpus = 1}, (SchedulerOptions){0});
    add_instance(simulation, (FakeTask){.job_class.needs.gpus = 1});
    simulate_run(simulation);
    CHECK_INT(STATUS(simulation, 0)->state, INSTANCE_FAILED);
    CHECK_CONTAINS(STATUS(simulation, 0)->reason.detail, "gpu");
}

TEST(a_dry_run_marks_what_follows_a_miss)
{
    Simulation *simulation =
        create_simulation((Resources){.cpus = 1}, (SchedulerOptions){.is_dry_run = true});
    add_instance(simulation, (FakeTask){0});
    add_instance(simulation, (FakeTask){.is_cached = true, .dep_count = 1, .deps = {0}});
    simulate_run(simulation);
    CHECK_INT(STATUS(simulation, 0)->state, INSTANCE_WOULD_RUN);
    CHECK_INT(STATUS(simulation, 1)->state, INSTANCE_MAY_RUN);
    CHECK_INT(STATUS(simulation, 1)->reason.code, REASON_UPSTREAM_DIRTY);
}

TEST(an_interrupt_lets_running_attempts_end_and_starts_no_more)
{
    Simulation *simulation = create_simulation((Resources){.cpus = 1}, (SchedulerOptions){0});
    add_instance(simulation, (FakeTask){.seconds = 1});
    add_instance(simulation, (FakeTask){.seconds = 1});
    execute_commands(simulation);
    send_event(simulation, (SchedulerEvent){.kind = SCHEDULER_INTERRUPTED});
    simulate_run(simulation);
    CHECK_INT(STATUS(simulation, 0)->state, INSTANCE_RAN);
    CHECK_INT(STATUS(simulation, 1)->reason.code, REASON_RUN_STOPPED);
}

TEST(dispatch_waits_briefly_for_a_pending_lookup)
{
    Simulation *simulation = create_simulation((Resources){.cpus = 1}, (SchedulerOptions){0});
    add_instance(simulation, (FakeTask){0});
    add_instance(simulation, (FakeTask){0});
    SchedulerCommand command;
    CHECK(scheduler_next_command(simulation->scheduler, 0, &command) && command.instance == 0);
    execute_commands(simulation);
    CHECK_INT(STATUS(simulation, 1)->state, INSTANCE_READY);
    simulation->now = 0.1;
    execute_commands(simulation);
    CHECK_INT(STATUS(simulation, 1)->state, INSTANCE_RUNNING);
}

TEST(random_graphs_that_grow_during_the_run_finish_in_dependency_order)
{
    for (guint32 seed = 1; seed <= 200; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Simulation *simulation = create_simulation((Resources){.cpus = 4, .gpus = 1}, (SchedulerOptions){0});
        FakeTask tasks[MAX_TEST_INSTANCES];
        for (uint32_t i = 0; i < MAX_TEST_INSTANCES; i++) {
            tasks[i] = (FakeTask){
                .job_class.needs = {g_rand_int_range(random, 1, 5), g_rand_int_range(random, 0, 4) == 0, 0},
                .seconds = g_rand_int_range(random, 1, 100),
                .is_duration_known = g_rand_boolean(random),
                .dep_count = i ? g_rand_int_range(random, 0, 3) : 0,
                .deps = {g_rand_int(random) % MAX(i, 1), g_rand_int(random) % MAX(i, 1)}};
            add_instance(simulation, tasks[i]);
            if (g_rand_int_range(random, 0, 3) == 0) {
                execute_commands(simulation);
                end_next_attempt(simulation);
            }
        }
        simulate_run(simulation);
        CHECK_INT(scheduler_get_state_count(simulation->scheduler, INSTANCE_RAN), MAX_TEST_INSTANCES);
        for (uint32_t i = 0; i < MAX_TEST_INSTANCES; i++)
            for (uint32_t k = 0; k < tasks[i].dep_count; k++)
                CHECK_THAT(simulation->instances[i].start_time >= get_end_time(simulation, tasks[i].deps[k]),
                           "seed %u, instance %u", seed, i);
    }
}
