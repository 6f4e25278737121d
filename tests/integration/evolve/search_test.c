/* `optimize` on test problems and on a user's command, and `evolve`. */
#include "tests/support/test_project.h"

static const Csv *load_output(const TestProject *project, const char *name)
{
    return csv_load_file(get_project_path(project, test_format_string("out/%s.csv", name)));
}

static double get_last_history_value(const TestProject *project, const char *column)
{
    const Csv *history = load_output(project, "history");
    return csv_get_number(history, history->row_count - 1, column);
}

static void run_optimize_task(const TestProject *project, const char *settings)
{
    run_shell_checked(project, "xpflow-task optimize %s -o out", settings);
}

static const char *run_expecting_input_error(const TestProject *project, const char *arguments)
{
    const CommandResult *result = run_shell(project, "xpflow-task %s -o refused", arguments);
    CHECK_INT(result->status, 2);
    CHECK(!project_has_file(project, "refused/history.csv"));
    return result->err;
}

/* The true fronts' hypervolumes are 1.1^2 - 1/3 = 0.877 and 1.1^3 - pi/6 = 0.807. */
TEST(every_algorithm_converges_to_the_known_fronts)
{
    TestProject *project = test_project_new();
    const char *const names[] = {"nsga2", "age-moea", "nsga3", "moead", "spea2", "weighted-sum"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        run_optimize_task(
            project,
            test_format_string("problem=zdt1 algorithm=%s population=40 generations=300 reference=-1.1,-1.1",
                               names[i]));
        CHECK_THAT(get_last_history_value(project, "hypervolume") > 0.83 &&
                       get_last_history_value(project, "hypervolume") < 0.877,
                   "%s: %g", names[i], get_last_history_value(project, "hypervolume"));
        if (g_str_equal(names[i], "weighted-sum"))
            continue;
        run_optimize_task(
            project, test_format_string(
                         "problem=dtlz2 algorithm=%s population=45 generations=80 reference=-1.1,-1.1,-1.1",
                         names[i]));
        CHECK_THAT(get_last_history_value(project, "hypervolume") > 0.62 &&
                       get_last_history_value(project, "hypervolume") < 0.807,
                   "%s: %g", names[i], get_last_history_value(project, "hypervolume"));
    }
}

TEST(every_operator_increases_the_hypervolume)
{
    TestProject *project = test_project_new();
    const char *const settings[] = {"crossover=one-point", "crossover=two-point mutation=gaussian",
                                    "crossover=uniform"};
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        run_optimize_task(
            project, test_format_string("problem=zdt1 %s population=40 generations=200 reference=-1.1,-1.1",
                                        settings[i]));
        CHECK_THAT(get_last_history_value(project, "hypervolume") > 0.78, "%s: %g", settings[i],
                   get_last_history_value(project, "hypervolume"));
    }
}

/* The best solutions have all their variables equal, and their hypervolume is 0.5. */
TEST(differential_crossover_outperforms_sbx_on_a_nonseparable_problem)
{
    TestProject *project = test_project_new();
    write_project_file(project, "valley.awk",
                       "{ off = 0; for (i = 2; i <= NF; i++) off += 100 * ($i - $1) ^ 2;"
                       "  print $1 - off, 1 - $1 - off }");
    const char *search =
        "command='awk -F, -f valley.awk' variables=6 population=40 generations=80 reference=0,0";
    run_optimize_task(project, test_format_string("%s crossover=differential", search));
    double differential = get_last_history_value(project, "hypervolume");
    run_optimize_task(project, search);
    CHECK_THAT(differential > 0.4 && differential > get_last_history_value(project, "hypervolume") + 0.1,
               "%g and %g", differential, get_last_history_value(project, "hypervolume"));
}

TEST(nsga3_defaults_to_the_published_crossover_settings)
{
    TestProject *project = test_project_new();
    run_shell_checked(
        project, "set -e; run() { xpflow-task optimize problem=dtlz2 algorithm=nsga3 generations=3 \"$@\"; };"
                 "run -o default; run crossover_eta=30 crossover_rate=1 -o paper; diff -r default paper;"
                 "run crossover_eta=15 -o eta; run crossover_rate=0.9 -o rate");
    CHECK(!g_str_equal(read_project_file(project, "default/front.csv"),
                       read_project_file(project, "eta/front.csv")));
    CHECK(!g_str_equal(read_project_file(project, "default/front.csv"),
                       read_project_file(project, "rate/front.csv")));
}

/* The whole front's hypervolume is 0.543, and one end's is 0.11. */
TEST(age_moea_preserves_diversity_on_a_concave_front)
{
    TestProject *project = test_project_new();
    int success_count = 0;
    for (int seed = 1; seed <= 9; seed++) {
        run_optimize_task(
            project,
            test_format_string("problem=zdt2 algorithm=age-moea generations=120 seed=%d reference=-1.1,-1.1",
                               seed));
        success_count += get_last_history_value(project, "hypervolume") > 0.5;
    }
    CHECK_THAT(success_count >= 5, "%d of 9", success_count);
}

/* A population that has lost one of the three objectives reaches 0.46 at most. */
TEST(nsga2_covers_a_front_with_biased_density)
{
    TestProject *project = test_project_new();
    int success_count = 0;
    for (int seed = 1; seed <= 12; seed++) {
        run_optimize_task(
            project,
            test_format_string("problem=dtlz4 generations=60 seed=%d reference=-1.1,-1.1,-1.1", seed));
        success_count += get_last_history_value(project, "hypervolume") > 0.55;
    }
    CHECK_THAT(success_count >= 11, "%d of 12", success_count);
}

TEST(each_termination_criterion_stops_the_search)
{
    TestProject *project = test_project_new();
    run_optimize_task(project, "problem=zdt1 population=10");
    CHECK_INT(get_last_history_value(project, "generation"), 100);
    run_optimize_task(project, "problem=zdt1 population=10 evaluations=1234 algorithm=moead");
    CHECK_INT(get_last_history_value(project, "evaluations"), 1234);
    run_optimize_task(project, "problem=zdt1 population=10 seconds=0");
    CHECK_INT(get_last_history_value(project, "generation"), 1);
    run_optimize_task(project, "command='sed s/.*/1,2/' variables=2 population=10 patience=3");
    CHECK_INT(get_last_history_value(project, "generation"), 4);
    CHECK_INT(load_output(project, "front")->row_count, 1);
}

TEST(every_algorithm_handles_a_minimal_population_and_constant_objectives)
{
    TestProject *project = test_project_new();
    run_shell_checked(
        project,
        "for a in nsga2 age-moea nsga3 moead spea2 weighted-sum; do xpflow-task optimize algorithm=$a "
        "command='sed s/.*/1,2,3/' objectives=a,b,c variables=1 population=3 generations=3 -o out || "
        "exit; done");
    CHECK_NEAR(get_last_history_value(project, "hypervolume"), 6, 0);
}

/* Schaffer's problem, whose best solutions are those from 0 to 2. */
TEST(user_command_computes_the_fitness)
{
    TestProject *project = test_project_new();
    write_project_file(project, "cost.awk", "{ print $1 ^ 2, ($1 - 2) ^ 2 }");
    run_optimize_task(project,
                      "command='awk -f cost.awk' objectives=a,b minimize=a,b variables=1 lower=-10 upper=10 "
                      "population=20 generations=30");
    const Csv *front = load_output(project, "front");
    CHECK_INT(front->row_count, 20);
    for (size_t row = 0; row < front->row_count; row++) {
        double x = csv_get_number(front, row, "w_x1");
        CHECK_NEAR(x, 1, 1.05);
        CHECK_NEAR(csv_get_number(front, row, "minus_a"), -x * x, 1e-4);
    }
}

TEST(fitness_command_errors_are_reported)
{
    TestProject *project = test_project_new();
    CHECK_CONTAINS(run_expecting_input_error(project, "optimize command='echo 1,2' variables=3"),
                   "given 100 solutions and printed 1 lines");
    CHECK_CONTAINS(run_expecting_input_error(project, "optimize command='sed s/.*/1,nan/' variables=3"),
                   "line 1 of the command's output is '1,nan'");
    CHECK_CONTAINS(run_expecting_input_error(project, "optimize command=yes variables=3"), "limit of 16 MiB");
    const CommandResult *result =
        run_shell(project, "xpflow-task evolve command='echo broken >&2; exit 3' variables=3 -o out");
    CHECK_INT(result->status, 1);
    CHECK_CONTAINS(result->err, "broken");
    CHECK_CONTAINS(result->err, "exited with status 3");
}

TEST(invalid_settings_are_rejected)
{
    TestProject *project = test_project_new();
    CHECK_CONTAINS(run_expecting_input_error(project, "optimize"), "needs one of");
    CHECK_CONTAINS(run_expecting_input_error(project, "optimize problem=zdt1 evaluations=50"),
                   "less than one population");
    CHECK_CONTAINS(run_expecting_input_error(project, "optimize problem=zdt1 reference=0"),
                   "there are 2 objectives");
    CHECK_CONTAINS(run_expecting_input_error(project, "optimize command=cat variables=3 lower=0,0"),
                   "one for each of the 3");
    CHECK_CONTAINS(run_expecting_input_error(project, "evolve command=cat variables=3 crossover=sbx"),
                   "genome=real");
    CHECK_CONTAINS(run_expecting_input_error(project, "evolve command=cat variables=100000 population=10000"),
                   "exceed the limit");
}

#define SUM_OF_SQUARES_COMMAND \
    "command=\"awk -F, '{ s = 0; for (i = 1; i <= NF; i++) s += \\$i * \\$i; print s }'\""

TEST(evolve_solves_onemax_with_either_selection_method)
{
    TestProject *project = test_project_new();
    run_shell_checked(project, "xpflow-task evolve " SUM_OF_SQUARES_COMMAND
                               " variables=24 population=30 generations=40 -o out");
    CHECK_STR(csv_get_cell(load_output(project, "best"), 0, "fitness"), "24");
    CHECK_STR(csv_get_cell(load_output(project, "best"), 0, "x24"), "1");
    const Csv *history = load_output(project, "history");
    for (size_t row = 1; row < history->row_count; row++)
        CHECK(csv_get_number(history, row, "best") >= csv_get_number(history, row - 1, "best"));
    run_shell_checked(project,
                      "xpflow-task evolve " SUM_OF_SQUARES_COMMAND
                      " variables=24 generations=40 selection=roulette elite=0 mutation_rate=0.002 -o out");
    CHECK(get_last_history_value(project, "mean") > 18);
}

TEST(evolve_minimises_a_real_function)
{
    TestProject *project = test_project_new();
    run_shell_checked(project, "xpflow-task evolve " SUM_OF_SQUARES_COMMAND
                               " genome=real variables=3 lower=-5 upper=5 minimize=true crossover=sbx "
                               "population=30 evaluations=1210 -o out");
    CHECK_NEAR(csv_get_number(load_output(project, "best"), 0, "fitness"), 0.01, 0.01);
    CHECK_NEAR(csv_get_number(load_output(project, "best"), 0, "x1"), 0, 0.15);
}
