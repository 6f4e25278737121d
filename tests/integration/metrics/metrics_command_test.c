#include "tests/integration/engine_support.h"

/* Each instance copies values/MODEL-FOLD.json. */
#define SWEEP \
    "params: {model: [a, b, c], fold: [1, 2, 3]}\n" \
    "tasks:\n" \
    "  - {id: fit, command: 'cp values/{model}-{fold}.json {out.m}', outputs: {m: metrics.json}}\n"

static void write_loss(const TestProject *project, const char *name, const char *loss)
{
    write_project_file(project, test_format_string("values/%s.json", name),
                       test_format_string("{\"loss\": %s}\n", loss));
}

/* Model c has the lowest values, but diverges in two folds. */
static TestProject *create_sweep(const char *more_tasks)
{
    TestProject *project = create_workflow_project(test_format_string(SWEEP "%s", more_tasks));
    static const char *const losses[] = {"4", "5", "6", "1", "2", "3", "0.5", "NaN", "Infinity"};
    for (int i = 0; i < 9; i++)
        write_loss(project, test_format_string("%c-%d", 'a' + i / 3, 1 + i % 3), losses[i]);
    return project;
}

static const char *get_metrics(const TestProject *project, const char *options)
{
    return run_shell_checked(project, "xpflow metrics w.yaml %s", options)->out;
}

#define MEANS "model,loss,loss_sd,loss_n,status\nb,2,1,3,current\na,5,1,3,current\nc,,,1,incomplete\n"

TEST(mean_over_nan_is_marked_and_sorts_last_in_every_format)
{
    TestProject *project = create_sweep("");
    run_workflow(project, "");
    CHECK_STR(get_metrics(project, "--mean-over fold --sort loss --format csv"), MEANS);
    CHECK_STR(get_metrics(project, "--mean-over fold --sort loss --descending"),
              "model      loss  loss_sd  loss_n  status\n"
              "a        5.0000   1.0000       3\n"
              "b        2.0000   1.0000       3\n"
              "c      (0.5000)              1/3  incomplete\n"
              "Values in parentheses are outdated, or are means that lack a value.\n");
    CHECK_CONTAINS(get_metrics(project, "--mean-over fold --format markdown"),
                   "| c | (0.5000) |  | 1/3 | incomplete |");
    const char *latex = get_metrics(project, "--mean-over fold --format latex --digits 1");
    CHECK_CONTAINS(latex, "b & 2.0 {\\scriptsize $\\pm$ 1.0} &  \\\\");
    CHECK_CONTAINS(latex, "c & (0.5) {\\scriptsize n = 1/3} & incomplete");
    const CommandResult *json = run_shell_checked(project, "xpflow metrics w.yaml --mean-over fold --json");
    CHECK(json->json);
    CHECK_CONTAINS(json->out,
                   "\"model\":\"c\",\"loss\":null,\"loss_sd\":null,\"loss_n\":1,\"loss_partial\":0.5");
    CHECK_STR(get_metrics(project, "fit/model=c --sort loss -r --format csv"),
              "model,fold,loss\nc,1,0.5\nc,2,NaN\nc,3,Infinity\n");
    CHECK_STR(get_metrics(project, "--where 'loss<=2' --where model!=c --format csv"),
              "model,fold,loss\nb,1,1\nb,2,2\n");
    CHECK_CONTAINS(run_shell(project, "xpflow metrics w.yaml --sort los")->err, "did you mean 'loss'?");
    CHECK_CONTAINS(run_shell(project, "xpflow metrics w.yaml --mean-over flod")->err, "no param 'flod'");
}

TEST(outdated_failed_and_malformed_instances_make_a_mean_incomplete)
{
    TestProject *project = create_sweep("");
    write_project_file(project, "values/a-2.json", "{\n\"loss\": oops}");
    run_shell_checked(project, "rm values/c-1.json");
    CHECK_INT(run_workflow_unchecked(project, "--keep-going")->status, 1);
    write_loss(project, "b-3", "0");
    const CommandResult *result = run_shell_checked(project, "xpflow metrics w.yaml --format csv");
    CHECK_STR(result->err,
              "warning: results/w/fit/model=a,fold=2/metrics.json:2:9: invalid JSON: expected a value\n");
    CHECK_CONTAINS(result->out, "a,1,4,current\na,2,,malformed\n");
    CHECK_CONTAINS(result->out, "b,3,3,outdated\nc,1,,failed\n");
    CHECK_STR(read_result_file(project, "fit/model=a,fold=2/metrics.json"), "{\n\"loss\": oops}");
    CHECK_STR(get_metrics(project, "--mean-over fold --format csv"),
              "model,loss,loss_sd,loss_n,status\na,,,2,incomplete\nb,,,2,incomplete\nc,,,0,incomplete\n");
}

TEST(metrics_follow_the_given_values_and_recorded_runs)
{
    TestProject *project = create_workflow_project(
        "params: {lr: 0.001230}\ntasks: [{id: t, command: 'echo {lr} > {out.o}', outputs: {o: loss.txt}}]\n");
    run_workflow(project, "");
    run_workflow(project, "--set lr=0.0012300004");
    CHECK_STR(get_metrics(project, "--format csv"), "lr,loss\n0.001230,0.00123\n");
    CHECK_STR(get_metrics(project, "--runs 1,last"), "run  lr                    loss\n"
                                                     "1    0.001230      0.0012300000\n"
                                                     "2    0.0012300004  0.0012300004\n");
    CHECK_INT(run_shell(project, "xpflow metrics w.yaml --runs 7")->status, 2);
}

TEST(metrics_of_directories_and_several_tasks_have_distinct_columns)
{
    TestProject *project = create_workflow_project(
        "params: {task: [{name: '=x_1', depth: 2}]}\n"
        "tasks:\n"
        "  - {id: t, command: 'cp -r logs/* {out.d}; : {task}', outputs: {d: logs/}}\n"
        "  - {id: u, command: 'echo 7 > {out.o}; echo text > {out.p}', outputs: {o: size, p: notes.txt}}\n"
        "  - {id: v, command: 'echo text > {out.o}', outputs: {o: o}}\n");
    write_project_file(project, "logs/test.json", "{\"acc\": 1, \"note\": null, \"task\": {\"depth\": 2}}");
    write_project_file(project, "logs/v0/metrics.csv", "epoch,acc\n0,0.25\n1,0.5\n");
    run_workflow(project, "");
    CHECK_STR(get_metrics(project, "--format csv"), "task_,task,task.depth,logs/test.json:acc,epoch,logs/v0/"
                                                    "metrics.csv:acc,size\nt,'=x_1,2,1,1,0.5,\nu,,,,,,7\n");
    CHECK_CONTAINS(get_metrics(project, "--format latex"), "=x\\_1 & 2 &");
    CHECK_STR(get_metrics(project, "u"), "size\n   7\n");
}

TEST(collect_writes_the_table_of_the_command_and_select_feeds_a_param)
{
    TestProject *project =
        create_sweep("  - {id: all, builtin: collect, inputs: {metrics: fit.m}, gather: [model, fold], with: "
                     "{mean_over: fold, sort: loss}}\n"
                     "  - {id: best, builtin: select, inputs: {table: all.table}, with: {minimize: loss}}\n"
                     "  - {id: each, builtin: select, inputs: {metrics: fit.m}, gather: [model, fold], with: "
                     "{maximize: loss, per: model}}\n"
                     "  - {id: final, command: 'echo {winner.model} > {out.o}', outputs: {o: o}}\n");
    run_shell_checked(project, "sed -i '1s/}$/, winner: {from: best.best}}/' w.yaml");
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "all/table.csv"), MEANS);
    CHECK_STR(read_result_file(project, "each/best.csv"), "model,fold,loss\na,3,6\nb,3,3\nc,1,0.5\n");
    CHECK_STR(run_shell_checked(project, "cat results/w/final/*/o")->out, "b\n");
    CHECK_CONTAINS(
        run_shell(project, "xpflow task select table=results/w/all/table.csv minimize=loss per=model -o out")
            ->err,
        "no row with model=c has a complete, finite value of 'loss'");
}

TEST(gather_that_allows_missing_instances_marks_their_means)
{
    TestProject *project = create_sweep(
        "  - {id: all, builtin: collect, inputs: {metrics: fit.m}, gather: [model, fold], allow_missing: "
        "true, with: {mean_over: fold}}\n"
        "  - {id: ci, builtin: ci, inputs: {per_user: fit.m}, gather: [model, fold], allow_missing: true}\n");
    run_shell_checked(project, "rm values/b-2.json");
    CHECK_STR(get_instances_by_state(run_workflow_unchecked(project, ""), "failed"), "fit/b,2");
    CHECK_CONTAINS(read_result_file(project, "all/table.csv"), "a,5,1,3,current\nb,,,2,incomplete\n");
    const Csv *intervals = csv_load_file(get_project_path(project, "results/w/ci/intervals.csv"));
    CHECK_STR(csv_get_cell(intervals, csv_find_row(intervals, "model", "b"), "missing"), "1");
}

TEST(study_of_data_sets_models_and_seeds_reaches_latex_without_a_script)
{
    TestProject *project = create_workflow_project(
        "params: {dataset: [ml, jester], model: [1, 2, 3], seed: [1, 2, 3]}\n"
        "tasks:\n"
        "  - {id: fit, command: 'sh fit.sh {dataset} {model} {seed} > {out.m}', outputs: {m: metrics.json}}\n"
        "  - {id: table, builtin: visualize, inputs: {summary: fit.m}, gather: [dataset, model, seed],\n"
        "     with: {plot: table, format: latex, cell: sd, pool: seed, x: model, series: dataset, y: "
        "test.acc, higher: test.acc, digits: 2}}\n"
        "  - {id: tests, builtin: compare, inputs: {per_user: fit.m}, gather: [model, seed], with: {pool: "
        "seed, metrics: test.acc}}\n");
    write_project_file(
        project, "fit.sh",
        "acc=0.$2$3; [ $1$2$3 != ml33 ] || acc=NaN\n"
        "printf '{\\n  \"seed\": %s, \"name\": \"x\",\\n  \"test\": {\"acc\": %s}\\n}\\n' $3 $acc\n");
    run_workflow(project, "");
    const char *latex = read_result_file(project, "table/table.tex");
    CHECK_CONTAINS(latex,
                   "2 & \\textbf{0.22} {\\scriptsize $\\pm$ 0.01} & 0.22 {\\scriptsize $\\pm$ 0.01} \\\\\n"
                   "3 & (0.32) {\\scriptsize n = 2/3} & \\textbf{0.32} {\\scriptsize $\\pm$ 0.01} \\\\\n");
    CHECK_CONTAINS(latex, "Mean $\\pm$ standard deviation");
    CHECK_CONTAINS(read_result_file(project, "tests/dataset=jester/tests.csv"), "test.acc");
}
