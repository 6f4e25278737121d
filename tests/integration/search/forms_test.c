/* The keys of a search, and what other tasks and commands see of it. */
#include "tests/integration/search/search_support.h"
#include "tests/integration/web/web_fixture.h"

#include <signal.h>

#define FIT_TASK(shift) \
    "  - {id: fit, command: 'sh fit.sh {hp.x} a " shift " > {out.m}', outputs: {m: m.json}}\n"

TEST(per_gives_each_value_its_own_search_and_winner)
{
    TestProject *project = create_search_project(
        "params:\n"
        "  shift: [-600, 400]\n"
        "  hp: {search: {space: {x: 0..1000}, minimize: 'fit.m:loss', per: [shift], sampler: grid}}\n"
        "  winner: {best: hp}\n"
        "tasks:\n" FIT_TASK(
            "{shift}") "  - {id: final, command: 'echo {shift} {winner.x} > {out.o}', outputs: {o: o}}\n"
                       "  - {id: all, inputs: {o: final.o}, gather: [shift], command: 'cat {in.o} > "
                       "{out.o}', outputs: {o: o}}\n");
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "all/o"), "-600 0\n400 1000\n");
    CHECK_STR(read_result_file(project, "hp/shift=400/best.csv"), "trial,x,loss\n4,1000,0\n");
    CHECK_CONTAINS(get_workflow_status(project), "Search hp/shift=400: 4 of 4 trials; the best is trial 4");
    const char *selected = run_shell_checked(project, "xpflow status w.yaml hp/shift=400")->out;
    CHECK(strstr(selected, "Search hp/shift=400") && !strstr(selected, "Search hp/shift=-600"));
    CHECK_INT(count_instances(run_workflow_unchecked(project, "--set shift=-600,400,67"), "fit", "ran"), 4);
}

TEST(a_search_spans_values_that_come_from_a_task)
{
    TestProject *project = create_search_project(
        "params:\n"
        "  data: {from: list.o}\n"
        "  part: {from: split.o}\n"
        "  hp: {search: {space: {x: [600, 610, 700]}, minimize: 'fit.m:loss', per: data}}\n"
        "tasks:\n"
        "  - {id: list, command: 'printf \"10\\n100\\n\" > {out.o}', outputs: {o: o.txt}}\n"
        "  - {id: split, command: 'seq $(({data} - 1)) 2 $(({data} + 1)) > {out.o}', outputs: {o: "
        "o.txt}}\n" FIT_TASK("{part}"));
    run_workflow(project, "");
    CHECK_CONTAINS(read_result_file(project, "hp/data=10/best.csv"), ",610,1\n");
    CHECK_CONTAINS(read_result_file(project, "hp/data=100/best.csv"), ",700,1\n");
    CHECK_INT(load_result_table(project, "hp/data=10/trials.csv")->row_count, 3);
}

TEST(several_objectives_give_a_front_for_decide)
{
    TestProject *project = create_search_project(
        "params:\n"
        "  hp:\n"
        "    search:\n"
        "      space: ['x=0..900', 'kind=b|a']\n"
        "      minimize: fit.m:loss\n"
        "      maximize: measure.m:margin\n"
        "      sampler: grid\n"
        "  front: {best: hp}\n"
        "  choice: {from: choose.solution}\n"
        "tasks:\n"
        "  - {id: fit, command: 'sh fit.sh {hp.x} {hp.kind} 0 > {out.m}', outputs: {m: m.json}}\n"
        "  - {id: measure, command: 'printf \"margin\\n%d\\n\" $((1000 - {hp.x})) > {out.m}', outputs: {m: "
        "m.csv}}\n"
        "  - {id: each, command: 'echo {front.x} > {out.o}', outputs: {o: o}}\n"
        "  - {id: choose, builtin: decide, inputs: {front: hp.front}}\n"
        "  - {id: final, command: 'echo {choice.w_x} {choice.w_kind} > {out.o}', outputs: {o: o}}\n"
        "  - {id: plot, builtin: visualize, inputs: {trials: hp.trials}, with: {plot: search-params}}\n");
    run_workflow(project, "");
    CHECK_STR(
        read_result_file(project, "hp/front.csv"),
        "minus_loss,margin,w_trial,w_x,w_kind\n0,400,6,600,a\n-90000,700,4,300,a\n-360000,1000,2,0,a\n");
    CHECK_STR(run_shell_checked(project, "cat results/w/final/*/o results/w/each/*/o")->out,
              "300 a\n0\n300\n600\n");
    CHECK_CONTAINS(read_result_file(project, "plot/figure.svg"), ">margin<");
    CHECK_CONTAINS(get_workflow_status(project), "3 are on the Pareto front");
}

TEST(an_objective_can_be_a_curve_in_a_directory_output)
{
    TestProject *project = create_search_project(
        "params: {hp: {search: {space: {x: 1..2}, maximize: 'fit.logs:accuracy'}}}\n"
        "tasks:\n"
        "  - id: fit\n"
        "    command: printf 'epoch,accuracy\\n1,0.9\\n2,0.%d\\n' {hp.x} > {out.logs}/metrics.csv\n"
        "    outputs: {logs: logs/}\n");
    run_workflow(project, "");
    CHECK_CONTAINS(read_result_file(project, "hp/best.csv"), ",2,0.2\n");
}

TEST(a_gather_over_a_search_gets_the_trials_that_succeeded)
{
    TestProject *project = create_search_project(
        "params: {hp: {search: {space: {x: 1..3}, minimize: 'fit.m:loss', sampler: grid}}}\n"
        "tasks:\n" FIT_TASK("0") "  - {id: hp, inputs: {m: fit.m}, gather: hp, command: 'cut -d, -f1 "
                                 "{in.m.index} > {out.o}', outputs: {o: o}}\n");
    write_project_file(project, "hook.sh", "[ $x != 2 ] || exit 1\n");
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "hp/o"), "hp\n1\n3\n");
    CHECK_INT(load_result_table(project, "hp-search/trials.csv")->row_count, 3);
}

TEST(a_search_works_in_an_included_file_that_inherits_variables)
{
    TestProject *project = create_search_project(
        "params: {n: [1, 2]}\n"
        "env: {N: '{n}'}\n"
        "tasks:\n"
        "  - {id: study, workflow: study.yaml}\n"
        "  - {id: show, inputs: {b: 'study:hp.best'}, command: 'cp {in.b} {out.o}', outputs: {o: o}}\n");
    write_project_file(
        project, "study.yaml",
        "params: {hp: {search: {space: {x: 599..601}, minimize: 'fit.m:loss', sampler: grid}}}\n"
        "tasks:\n" FIT_TASK("0"));
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "show/n=2/o"), "trial,x,loss\n2,600,0\n");
}

TEST(a_target_selects_the_trials_that_it_needs)
{
    TestProject *project = create_default_search_project("trials: 14");
    CHECK_CONTAINS(run_workflow(project, "final"), "fit/14 hp final/");
    TestProject *other = create_default_search_project("trials: 14");
    CHECK_CONTAINS(run_workflow(other, "fit/hp=13"), "fit/13");
    CHECK_STR(read_result_file(other, "fit/hp=13/m.json"), read_result_file(project, "fit/hp=13/m.json"));
}

TEST(status_shows_the_progress_of_a_search)
{
    TestProject *project = create_default_search_project("trials: 12");
    CHECK_CONTAINS(get_workflow_status(project), "Search hp: 0 of 12 trials.\n");
    run_workflow(project, "--set hp.trials=8");
    CHECK_CONTAINS(get_workflow_status(project), "Search hp: 8 of 12 trials; the best is trial ");
    run_workflow(project, "");
    write_project_file(project, "hook.sh", ":\n");
    const char *status = get_workflow_status(project);
    CHECK_CONTAINS(status, "Search hp: its trials are outdated");
    CHECK_CONTAINS(status, "12 to run");
    CHECK(!strstr(status, "=?"));
}

TEST(the_api_shows_a_search_while_it_runs)
{
    TestProject *project = create_default_search_project("sampler: grid");
    write_project_file(project, "hook.sh", "[ $x != 1000 ] || sleep 600\n");
    ServeProcess *server = serve_start_process(project, "w.yaml");
    Process *run = start_shell(project, "exec xpflow run w.yaml -j 3");
    serve_wait_for_counts(server, "fit", "running=2 ran=6");
    WAIT_UNTIL(g_str_equal(format_json_path_value(serve_get_json(server, "state"), "searches.0.done"), "6"));
    const json_t *reply = serve_get_json(server, "state");
    CHECK_STR(format_json_path_value(reply, "searches.0.state"), "incomplete");
    CHECK_STR(format_json_path_value(reply, "searches.0.best.0.params.x"), "667");
    CHECK_STR(format_json_path_value(reply, "searches.0.history.2"), "{\"trial\":3,\"value\":71289}");
    const char *during = format_json_path_value(reply, "searches");
    process_send_signal(run, SIGINT);
    CHECK_INT(process_wait(run)->status, 130);
    CHECK_CONTAINS(get_workflow_status(project), "Search hp: 6 of 8 trials; the best");
    CHECK_STR(format_json_path_value(serve_wait_until_idle(server), "searches"), during);
    serve_stop_process(server);
}

TEST(an_invalid_search_is_rejected_with_its_position_and_cause)
{
#define VALID "space: {x: 1..9}, minimize: 'fit.m:loss'"
    static const char *const cases[][2] = {
        {"minimize: 'fit.m:loss'", "a search needs a space"},
        {"space: {x: 1..9}", "needs `minimize"},
        {"space: {x: 9..1}, minimize: 'fit.m:loss'", "from low to high"},
        {"space: {x: {range: [1, 2]}}, minimize: 'fit.m:loss'", "write LOW..HIGH"},
        {"space: {x: 1..9, trial: 1..2}, minimize: 'fit.m:loss'", "'trial' is a column"},
        {"space: 'x=1..9,x=1|2', minimize: 'fit.m:loss'", "'x' is already in the space"},
        {"space: {y: 1..9}, minimize: 'fit.m:loss'", "has a field 'x'"},
        {"space: {x: 1..9}, minimize: loss", "TASK.OUTPUT:METRIC"},
        {"space: {x: 1..9}, minimize: 'fti.m:loss'", "did you mean 'fit'"},
        {"space: {x: 1..9}, minimize: 'fit.n:loss'", "no output 'n'"},
        {"space: {x: 1..9}, minimize: 'other.m:loss'", "does not depend on 'hp'"},
        {VALID ", maximize: 'fit.m:loss'", "listed twice"},
        {VALID ", trails: 5", "did you mean 'trials'"},
        {VALID ", trials: 0", "trials must be an integer from 1 to 100000"},
        {VALID ", parallel: many", "not 'many'"},
        {VALID ", sampler: tep", "did you mean 'tpe'"},
        {VALID ", steps: 3", "does not apply to the sampler 'tpe'"},
        {VALID ", per: [hp]", "vary with 'hp' itself"},
        {VALID ", per: [fold]", "no param named 'fold'"},
        {VALID ", halving: [1, 3]", "such as {epochs: [1, 3, 9]}"},
        {VALID ", halving: {epochs: [3, 1]}", "the rung '1' must be a number above"},
        {VALID ", halving: {epochs: [1, 3]}", "uses {hp.epochs}"},
        {"space: {x: 0..1, y: 0..1}, minimize: 'fit.m:loss', sampler: grid, steps: 1000", "1000000 points"},
    };
    TestProject *project = test_project_new();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_project_file(project, "w.yaml",
                           test_format_string("params: {hp: {search: {%s}}}\ntasks:\n" FIT_TASK(
                                                  "0") "  - {id: other, command: 'true', outputs: {m: m}}\n",
                                              cases[i][0]));
        const CommandResult *status = run_shell(project, "xpflow status w.yaml");
        CHECK_CONTAINS(status->err, cases[i][1]);
        CHECK_CONTAINS(status->err, "w.yaml:");
        CHECK_INT(status->status, 2);
    }
    write_project_file(project, "w.yaml",
                       "params: {k: [1], w: {best: k}}\ntasks: [{id: t, command: 'echo {w}'}]\n");
    CHECK_CONTAINS(run_shell(project, "xpflow status w.yaml")->err, "'k' is not one");
}
