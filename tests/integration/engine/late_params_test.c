/* Params whose values come from the outputs of tasks. */
#include "tests/integration/engine_support.h"

#include "tests/integration/remote/worker_support.h"

static const char FAN_OUT[] =
    "params: {dataset: [a, b], shard: {from: split.shards}}\n"
    "tasks:\n"
    "  - {id: split, command: 'cat {dataset}.txt > {out.shards}', outputs: {shards: shards.txt}}\n"
    "  - {id: fit, command: 'test ! -e fail-{shard}; echo {dataset}{shard} > {out.o}', outputs: {o: o.txt}}\n"
    "  - id: merge\n"
    "    gather: [shard]\n"
    "    inputs: {x: fit.o}\n"
    "    command: 'echo {dataset}: | cat - {in.x} > {out.o}'\n"
    "    outputs: {o: o.txt}\n";

static TestProject *create_fan_out_project(void)
{
    TestProject *project = create_workflow_project(FAN_OUT);
    write_project_file(project, "a.txt", "y\nx\n");
    write_project_file(project, "b.txt", "z\n");
    return project;
}

static const char *list_instances(const TestProject *project, const char *task)
{
    return run_shell_checked(project, "echo $(ls results/w/%s 2>/dev/null)", task)->out;
}

/* Sorted, since instances are appended in the order in which their producers finish. */
static const char *list_reruns(const TestProject *project, const char *options)
{
    return run_shell_checked(project, "echo $(printf '%%s\\n' %s | LC_ALL=C sort)",
                             run_workflow(project, options))
        ->out;
}

TEST(each_value_of_the_producers_params_has_its_own_late_values)
{
    TestProject *project = create_fan_out_project();
    CHECK_STR(list_reruns(project, ""), "fit/a,x fit/a,y fit/b,z merge/a merge/b split/a split/b\n");
    CHECK_STR(read_result_file(project, "merge/dataset=a/o.txt"), "a:\nay\nax\n");
    CHECK_STR(run_workflow(project, ""), "");

    write_project_file(project, "a.txt", "x\nw\n");
    write_project_file(project, "b.txt", "");
    CHECK_STR(list_reruns(project, ""), "fit/a,w merge/a merge/b split/a split/b\n");
    CHECK_STR(list_instances(project, "fit"), "dataset=a,shard=w dataset=a,shard=x\n");
    CHECK_STR(read_result_file(project, "merge/dataset=b/o.txt"), "b:\n");
}

TEST(a_fan_out_publishes_what_the_same_static_sweep_does)
{
    const char *tasks =
        "tasks:\n"
        "  - {id: list, command: 'printf \"name,v\\nq,1\\np,2\\n\" > {out.t}', outputs: {t: t.csv}}\n"
        "  - id: fit\n"
        "    command: 'echo {row.v} {seed} > {out.o}'\n"
        "    outputs: {o: '{row}.txt'}\n"
        "    exclude: [{row: p, seed: 2}]\n"
        "  - {id: copy, inputs: {x: fit.o}, command: 'cp {in.x} {out.o}', outputs: {o: o.txt}}\n"
        "  - id: all\n"
        "    gather: [row, seed]\n"
        "    inputs: {x: copy.o}\n"
        "    command: '(cut -d, -f1,2 {in.x.index}; cat {in.x}) > {out.o}'\n"
        "    outputs: {o: o.txt}\n";
    TestProject *late =
        create_workflow_project(test_format_string("params: {row: {from: list.t}, seed: [1, 2]}\n%s", tasks));
    TestProject *fixed = create_workflow_project(
        test_format_string("params: {row: [{name: q, v: 1}, {name: p, v: 2}], seed: [1, 2]}\n%s", tasks));
    run_workflow(late, "");
    run_workflow(fixed, "");
    CHECK_STR(read_result_file(late, "all/o.txt"), "row,seed\nq,1\nq,2\np,1\n1 1\n1 2\n2 1\n");
    run_shell_checked(late, "diff -r results %s/results", fixed->root);
}

TEST(a_stage_starts_before_the_other_producers_have_finished)
{
    /* split/b can finish only after the innermost task has run for a. */
    TestProject *project = create_workflow_project(
        "params: {d: [a, b], shard: {from: split.shards}, file: {from: cut.files}}\n"
        "tasks:\n"
        "  - id: split\n"
        "    command: 'while [ {d} = b -a ! -e signal ]; do sleep 0.01; done; echo s > {out.shards}'\n"
        "    outputs: {shards: shards.txt}\n"
        "    ignore: [signal]\n"
        "    timeout: 60s\n"
        "  - {id: cut, command: 'mkdir -p {out.files}; echo {d}{shard} > {out.files}/1.dat', outputs: "
        "{files: files/}}\n"
        "  - id: use\n"
        "    inputs: {f: '{file}'}\n"
        "    command: 'echo {file.stem} | cat - {in.f} > {out.o}; touch signal'\n"
        "    outputs: {o: o.txt}\n"
        "    ignore: [signal]\n"
        "  - {id: all, gather: [d], inputs: {x: use.o}, command: 'cat {in.x} > {out.o}', outputs: {o: "
        "o.txt}}\n");
    run_workflow(project, "-j 2");
    CHECK_STR(list_instances(project, "use"), "d=a,shard=s,file=1.dat d=b,shard=s,file=1.dat\n");
    CHECK_STR(read_result_file(project, "all/o.txt"), "1\nas\n1\nbs\n");

    run_shell_checked(project, "rm -r results; xpflow status w.yaml");
    CHECK_STR(run_workflow(project, ""), "");
}

TEST(status_and_graph_show_pending_values_and_then_the_last_known_ones)
{
    TestProject *project = create_fan_out_project();
    CHECK_CONTAINS(
        get_workflow_status(project),
        "maybe  fit/dataset=a,shard=?  the values of 'shard' are pending until task 'split' has run");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow graph w.yaml")->out,
                   "?  by dataset x shard  after split  (values pending)");
    run_workflow(project, "");
    write_project_file(project, "a.txt", "w\n");
    CHECK_CONTAINS(get_workflow_status(project),
                   "maybe  fit/dataset=a,shard=x  if the result of split/dataset=a changes");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow graph w.yaml")->out,
                   "3  by dataset x shard  after split\n");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow graph w.yaml --json")->out, "\"shard\":\"z\"");
}

TEST(results_stay_published_while_their_values_are_pending)
{
    TestProject *project = create_fan_out_project();
    run_workflow(project, "");
    const char *all = list_instances(project, "fit");
    run_shell_checked(project, "rm a.txt");
    CHECK_STR(run_workflow(project, "split/dataset=b"), "");
    CHECK_STR(list_instances(project, "fit"), all);

    write_project_file(project, "b.txt", "w\n");
    const CommandResult *failed = run_workflow_unchecked(project, "-k");
    CHECK_INT(failed->status, 1);
    CHECK_STR(get_instances_by_state(failed, "failed"), "split/a");
    CHECK_STR(list_instances(project, "fit"), "dataset=a,shard=x dataset=a,shard=y dataset=b,shard=w\n");
}

TEST(a_task_that_globs_the_results_sees_none_for_values_that_vanished)
{
    TestProject *project = create_workflow_project(
        test_format_string("%s  - {id: scan, deps: [fit], command: 'cat "
                           "results/w/fit/dataset={dataset},*/o.txt > {out.o}', outputs: {o: o.txt}}\n",
                           FAN_OUT));
    write_project_file(project, "a.txt", "x\ny\n");
    write_project_file(project, "b.txt", "z\n");
    run_workflow(project, "");
    write_project_file(project, "a.txt", "x\n");
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "scan/dataset=a/o.txt"), "ax\n");
}

TEST(a_malformed_table_fails_its_own_part_and_loses_no_result)
{
    TestProject *project =
        create_workflow_project("params: {d: [a, b], row: {from: list.t}}\n"
                                "tasks:\n"
                                "  - {id: list, command: 'cp {d}.csv {out.t}', outputs: {t: t.csv}}\n"
                                "  - {id: use, command: 'echo {row.v} > {out.o}', outputs: {o: o.txt}}\n"
                                "  - {id: all, gather: [row], inputs: {x: use.o}, command: 'cat {in.x} > "
                                "{out.o}', outputs: {o: o.txt}}\n");
    run_shell_checked(project, "printf 'name,v\\nx,1\\n' | tee a.csv > b.csv");
    run_workflow(project, "");
    run_shell_checked(project, "echo y,2,3 >> a.csv; echo y,2 >> b.csv");
    const CommandResult *failed = run_workflow_unchecked(project, "-k");
    const char *cause = "results/w/list/d=a/t.csv:3:1: this row has 3 fields, and the header has 2";
    CHECK_INT(failed->status, 1);
    CHECK_CONTAINS(failed->err, cause);
    CHECK_STR(get_instances_by_state(failed, "failed"), "use/a,?");
    CHECK_STR(read_result_file(project, "all/d=b/o.txt"), "1\n2\n");
    CHECK_STR(read_result_file(project, "use/d=a,row=x/o.txt"), "1\n");
    CHECK_STR(read_result_file(project, "all/d=a/o.txt"), "1\n");
    CHECK_CONTAINS(get_workflow_status(project), cause);
    CHECK(!strstr(get_workflow_status(project), "Nothing to run"));

    run_shell_checked(project, "printf 'name,w\\nx,1\\n' > a.csv");
    failed = run_workflow_unchecked(project, "-k");
    CHECK_STR(get_instances_by_state(failed, "failed"), "use/a,x");
    CHECK_CONTAINS(failed->err, "the value 'x' of 'row' has no field 'v'");
}

TEST(more_instances_than_the_limit_fail_without_being_created)
{
    TestProject *project =
        create_workflow_project("params: {i: {from: list.t}, j: {range: [1, 3000]}}\n"
                                "tasks:\n"
                                "  - {id: list, command: 'seq 2000 > {out.t}', outputs: {t: t.txt}}\n"
                                "  - {id: use, command: 'echo {i} {j}'}\n");
    const CommandResult *failed = run_shell(project, "xpflow run w.yaml");
    CHECK_INT(failed->status, 1);
    CHECK_CONTAINS(failed->err,
                   "with 2000 more values of 'i' the graph has 6000001 instances; the limit is 5000000");
    CHECK_THAT(strlen(failed->err) < 2000, "one cause is reported %zu bytes long", strlen(failed->err));
    CHECK(project_has_file(project, "results/w/list/t.txt"));
}

TEST(targets_and_force_can_name_late_values)
{
    TestProject *project = create_fan_out_project();
    CHECK_STR(list_reruns(project, "fit/dataset=a,shard=x"), "fit/a,x split/a\n");
    CHECK_STR(list_reruns(project, "merge/dataset=a"), "fit/a,y merge/a\n");
    CHECK_STR(list_reruns(project, "--force fit/shard=y"), "fit/a,y fit/b,z merge/b split/b\n");
    CHECK_STR(list_reruns(project, "--retry fit/shard=z"), "fit/b,z\n");
    write_project_file(project, "b.txt", "v\n");
    CHECK_STR(list_reruns(project, "--retry split/dataset=b"), "fit/b,v merge/b split/b\n");

    const CommandResult *failed = run_shell(project, "xpflow run w.yaml fit/shard=q");
    CHECK(failed->status != 0);
    CHECK_CONTAINS(failed->err, "no instance of 'fit' has shard=q");
    CHECK_CONTAINS(run_shell(project, "xpflow run w.yaml --force fit/shard=q")->err,
                   "--force: no instance of 'fit' has shard=q");
    CHECK_STR(list_reruns(project, "--set shard=m,n fit/dataset=a"), "fit/a,m fit/a,n\n");
}

TEST(recipes_select_among_late_instances)
{
    TestProject *project = create_workflow_project(
        test_format_string("recipes: [{id: one, uses: {dataset: [a]}}, {id: both}]\n%s", FAN_OUT));
    write_project_file(project, "a.txt", "x\n");
    write_project_file(project, "b.txt", "z\n");
    CHECK_STR(list_reruns(project, "--recipe one"), "fit/a,x merge/a split/a\n");
    CHECK_STR(list_reruns(project, ""), "fit/b,z merge/b split/b\n");
    CHECK_STR(run_workflow(project, "--recipe one"), "");
    CHECK_STR(list_instances(project, "fit"), "dataset=a,shard=x dataset=b,shard=z\n");
}

TEST(late_values_can_be_the_settings_of_a_built_in)
{
    TestProject *project = create_workflow_project(
        "params: {best: {from: choose.best}}\n"
        "tasks:\n"
        "  - {id: choose, command: 'cp best.json {out.best}', outputs: {best: best.json}}\n"
        "  - {id: folds, builtin: folds, inputs: {ratings: r.csv}, with: {k: '{best.k}', fold: 1}}\n"
        "  - {id: count, inputs: {x: folds.test}, command: 'wc -l < {in.x} > {out.o}', outputs: {o: "
        "o.txt}}\n");
    run_shell_checked(
        project,
        "(echo user,item,rating; for u in 1 2; do for i in 1 2 3 4; do echo $u,$i,3; done; done) > r.csv");
    write_project_file(project, "best.json", "{\"k\": 2}");
    get_workflow_status(project);
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "count/best=2/o.txt"), "5\n");
    write_project_file(project, "best.json", "{\"k\": \"many\"}");
    const CommandResult *failed = run_workflow_unchecked(project, "");
    CHECK_STR(get_instances_by_state(failed, "failed"), "folds/many");
    CHECK_CONTAINS(failed->err, "w.yaml:4:");
}

TEST(the_graph_of_tasks_is_checked_before_anything_runs)
{
    static const char *const cases[][2] = {
        {"{from: lst.t}", "did you mean 'list'"},
        {"{from: list.tt}", "task 'list' has no output 'tt'"},
        {"{from: use.o}", "these tasks need each other in a cycle: use -> use"},
        {"{from: list}", "from takes TASK.OUTPUT"},
        {"[{a: {each: {from: list.t}}}]", "`from` can give the values only of a whole param"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        TestProject *project = create_workflow_project(
            test_format_string("params: {p: %s}\n"
                               "tasks:\n"
                               "  - {id: list, command: 'echo 1 > {out.t}', outputs: {t: t.txt}}\n"
                               "  - {id: use, command: 'echo {p} > {out.o}', outputs: {o: o.txt}}\n",
                               cases[i][0]));
        const CommandResult *failed = run_shell(project, "xpflow run w.yaml");
        CHECK_INT(failed->status, 2);
        CHECK_CONTAINS(failed->err, cases[i][1]);
        CHECK(!project_has_file(project, "results"));
    }
}

TEST(provenance_follows_late_values_to_their_source)
{
    TestProject *project = create_fan_out_project();
    run_shell_checked(
        project,
        "git init -q && git add . && git -c user.name=t -c user.email=t@example.org commit -qm start");
    run_workflow(project, "");
    const char *lineage = run_shell_checked(project, "xpflow why results/w/fit/dataset=a,shard=x/o.txt")->out;
    CHECK_CONTAINS(lineage, "{shard}: shards.txt, from split/dataset=a");
    CHECK_CONTAINS(lineage, "a.txt (committed)");

    write_project_file(project, "b.txt", "v\n");
    run_workflow(project, "");
    run_workflow(project, "fit/dataset=b");
    const json_t *diff = run_shell(project, "xpflow diff 1 2 --json")->json;
    CHECK_CONTAINS(register_cleanup(json_dumps(json_object_get(diff, "params"), 0), free),
                   "[\"y\", \"x\", \"v\"]");
    CHECK_INT(json_integer_value(
                  json_object_get(run_shell_checked(project, "xpflow reproduce 1 --json")->json, "same")),
              7);
    CHECK_INT(json_integer_value(
                  json_object_get(run_shell_checked(project, "xpflow reproduce 3 --json")->json, "same")),
              2);
    run_shell_checked(project, "xpflow export 2 -o crate && find crate | grep -q shard=v");
    run_shell_checked(project, "xpflow gc --all && xpflow verify");
    CHECK_STR(run_workflow(project, ""), "");
}

TEST(an_outdated_late_instance_can_be_accepted)
{
    TestProject *project = create_fan_out_project();
    CHECK_CONTAINS(run_shell(project, "xpflow accept w.yaml fit")->err,
                   "cannot be accepted: the values of 'shard' are pending");
    run_workflow(project, "");
    write_project_file(project, "fail-x", "");
    run_shell_checked(project, "xpflow accept w.yaml fit/shard=x");
    CHECK_STR(run_workflow(project, ""), "");
}

TEST(a_large_fan_out_reruns_exactly_what_changed)
{
    TestProject *project = create_fan_out_project();
    const char *run = "XPFLOW_LARGE_GRAPH=1 xpflow run w.yaml --json";
    run_workflow(project, "");
    CHECK_STR(get_instances_by_state(run_shell_checked(project, "%s", run), "ran"), "");
    write_project_file(project, "b.txt", "z\nv\n");
    CHECK_STR(get_instances_by_state(run_shell_checked(project, "%s", run), "ran"),
              "split/b fit/b,v merge/b");
    write_project_file(project, "fail-y", "");
    CHECK_STR(get_instances_by_state(run_shell(project, "%s -k", run), "skipped"), "merge/a");
}

TEST(side_outputs_of_pending_instances_stay_and_those_of_vanished_ones_are_not_read)
{
    TestProject *project = create_workflow_project(
        "params: {d: [a, b], shard: {from: split.t}}\n"
        "tasks:\n"
        "  - {id: split, command: 'cat {d}.txt > {out.t}', outputs: {t: t.txt}}\n"
        "  - {id: fit, command: 'echo {d} | tee models/{shard} > {out.o}', outputs: {o: o.txt}}\n"
        "  - {id: scan, deps: [fit], command: 'echo {d} models/* > {out.o}', outputs: {o: o.txt}}\n");
    run_shell_checked(project, "mkdir models; printf 'x\\ny\\n' > a.txt; echo z > b.txt");
    run_workflow(project, "fit");
    write_project_file(project, "a.txt", "x\n");
    run_workflow(project, "scan/d=a");
    CHECK_STR(read_result_file(project, "scan/d=a/o.txt"), "a models/x models/z\n");
}

TEST(the_values_of_a_private_output_make_the_index_private)
{
    TestProject *project = create_fan_out_project();
    run_shell_checked(project, "umask 022; chmod 755 .; xpflow run w.yaml");
    CHECK_STR(run_shell_checked(project, "stat -c %%a .xpflow/index.sqlite")->out, "644\n");
    run_shell_checked(project, "umask 022; sed -i 's/> {out.shards}/&; chmod 600 {out.shards}/' w.yaml; echo "
                               "v > a.txt; xpflow run w.yaml");
    CHECK_STR(run_shell_checked(project, "stat -c %%a .xpflow/index.sqlite")->out, "600\n");
}

TEST(a_worker_runs_the_instances_of_directory_entries)
{
    TestProject *project =
        create_workflow_project("params: {file: {from: split.parts}}\n"
                                "tasks:\n"
                                "  - {id: split, command: 'echo 1 > {out.parts}/a; echo 2 > {out.parts}/b', "
                                "outputs: {parts: parts/}}\n"
                                "  - {id: use, command: 'cat {file} > {out.o}', outputs: {o: o.txt}}\n");
    const char *options = format_worker_options(worker_start(""), NULL);
    run_workflow(project, options);
    CHECK_STR(read_result_file(project, "use/file=b/o.txt"), "2\n");
    run_shell_checked(project, "sed -i 's/echo 2/echo 3/' w.yaml");
    CHECK_STR(list_reruns(project, options), "split use/results/w/split/parts/b\n");
    CHECK_STR(read_result_file(project, "use/file=b/o.txt"), "3\n");
}

TEST(a_corrupt_stored_table_reruns_its_producer)
{
    TestProject *project = create_fan_out_project();
    run_workflow(project, "");
    run_shell_checked(
        project, "blob=$(grep -rlx z .xpflow/store); chmod u+w $blob; echo q > $blob; rm -r results/w/fit");
    CHECK_STR(run_workflow(project, ""), "split/b");
    CHECK_STR(read_result_file(project, "fit/dataset=b,shard=z/o.txt"), "bz\n");
}
