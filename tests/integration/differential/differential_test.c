/* Compares incremental runs of generated programs with forced runs. XPFLOW_DIFFERENTIAL=COUNT or COUNT:SEED
 * sets how many programs each test checks, and the seed of the first one. */
#include "tests/integration/differential/batch.h"
#include "tests/integration/remote/worker_support.h"

#include <signal.h>
#include <stdio.h>

enum { DEFAULT_PROGRAM_COUNT = 80, MAX_REPORTS_PER_FAULT = 4 };

/* A full large batch is a large graph by the default threshold too. */
enum { BATCH_SIZE = 250, LARGE_BATCH_SIZE = 500 };

static const char *const fault_names[FAULT_COUNT] = {
    [FAULT_STALE_RESULT] = "stale result",
    [FAULT_NEEDLESS_RERUN] = "needless rerun",
    [FAULT_WRONG_OUTPUT] = "wrong output",
    [FAULT_FAILED_TASK] = "failed task",
};

typedef struct {
    guint faults[FAULT_COUNT];
    guint cached_unchanged, cached_after_edit;
} Totals;

/* Prints the program without the operations that its fault does not need. */
static void report_minimal_program(const Program *program, ProgramResult result, const BatchOptions *options)
{
    g_autoptr(GPtrArray) candidates = g_ptr_array_new_with_free_func(program_free);
    for (Program *candidate; (candidate = program_copy_without(program, candidates->len));)
        g_ptr_array_add(candidates, candidate);
    g_autofree ProgramResult *results = candidates->len ? check_batch(candidates, options) : NULL;
    /* Each of these lacks one more of the operations that can be removed alone. */
    g_autoptr(GPtrArray) reduced = g_ptr_array_new_with_free_func(program_free);
    for (guint i = candidates->len; i-- > 0;)
        if (results[i].fault == result.fault)
            g_ptr_array_add(
                reduced, program_copy_without(reduced->len ? reduced->pdata[reduced->len - 1] : program, i));
    g_autofree ProgramResult *reduced_results = reduced->len ? check_batch(reduced, options) : NULL;
    for (guint i = reduced->len; i-- > 0;) {
        if (reduced_results[i].fault == result.fault) {
            report_minimal_program(reduced->pdata[i], reduced_results[i], options);
            return;
        }
    }
    g_autofree char *setup = program_format_phase(program, PHASE_SETUP);
    g_autofree char *task = program_format_phase(program, PHASE_TASK);
    g_autofree char *edit = program_format_phase(program, PHASE_EDIT);
    printf("%s, seed %u: setup%s; task%s; edit%s\n%s", fault_names[result.fault], program->seed, setup, task,
           edit, result.detail);
    fflush(stdout);
}

static void check_seeds(guint32 first_seed, guint count, const BatchOptions *options, Totals *totals)
{
    g_autoptr(GPtrArray) programs = g_ptr_array_new_with_free_func(program_free);
    /* A worker shows a symlink that leaves the project as its target (docs/workers.md). */
    bool has_external_symlinks = !strstr(options->options, "--worker");
    for (guint i = 0; i < count; i++)
        g_ptr_array_add(programs, program_generate(first_seed + i, has_external_symlinks));
    g_autofree ProgramResult *results = check_batch(programs, options);
    for (guint i = 0; i < count; i++) {
        totals->cached_unchanged += results[i].is_cached_unchanged;
        totals->cached_after_edit += results[i].is_cached_after_edit;
        if (results[i].fault && totals->faults[results[i].fault]++ < MAX_REPORTS_PER_FAULT)
            report_minimal_program(programs->pdata[i], results[i], options);
    }
}

static void check_programs(guint32 default_seed, guint batch_size, const char *variables,
                           const char *run_options)
{
    const char *setting = g_getenv("XPFLOW_DIFFERENTIAL");
    char *rest = "";
    guint count = setting ? (guint)g_ascii_strtoull(setting, &rest, 10) : DEFAULT_PROGRAM_COUNT;
    guint32 seed = *rest == ':' ? (guint32)g_ascii_strtoull(rest + 1, &rest, 10) : default_seed;
    CHECK_THAT(count > 0 && !*rest, "XPFLOW_DIFFERENTIAL is '%s'; expected COUNT or COUNT:SEED", setting);
    Totals totals = {0};
    for (guint done = 0; done < count; done += batch_size)
        check_seeds(seed + done, MIN(count - done, batch_size), &(BatchOptions){variables, run_options},
                    &totals);
    printf("%u programs from seed %u: %u cached when unchanged, %u after the edit", count, seed,
           totals.cached_unchanged, totals.cached_after_edit);
    for (int fault = FAULT_NONE + 1; fault < FAULT_COUNT; fault++)
        printf("; %s: %u", fault_names[fault], totals.faults[fault]);
    printf("\n");
    for (int fault = FAULT_NONE + 1; fault < FAULT_COUNT; fault++)
        CHECK_THAT(totals.faults[fault] == 0, "%s in %u programs", fault_names[fault], totals.faults[fault]);
}

TEST(generated_programs_match_forced_runs_with_the_default_tracer)
{
    check_programs(1000000, BATCH_SIZE, "XPFLOW_TRACER=auto", "");
}

TEST(generated_programs_match_forced_runs_with_ptrace)
{
    check_programs(2000000, BATCH_SIZE, "XPFLOW_TRACER=ptrace", "");
}

TEST(generated_programs_match_forced_runs_in_a_large_graph)
{
    check_programs(3000000, LARGE_BATCH_SIZE, "XPFLOW_LARGE_GRAPH=1", "");
}

TEST(generated_programs_match_forced_runs_on_a_worker)
{
    TestWorker *worker = worker_start("");
    check_programs(4000000, BATCH_SIZE, "", format_worker_options(worker, NULL));
    worker_stop(worker, SIGTERM);
}
