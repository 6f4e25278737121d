/* Tables, grids inside maps, gathers over fields, and gathers that go on without some instances. */
#include "tests/integration/engine_support.h"

static const char *list_instances(const TestProject *project, const char *task)
{
    return run_shell_checked(project, "echo $(ls results/w/%s)", task)->out;
}

TEST(a_gather_over_a_field_keeps_the_other_fields_apart)
{
    TestProject *project = create_workflow_project(
        "params:\n"
        "  model: [{name: tree, depth: {each: [2, 4]}, lr: {each: {range: [1, 2]}}}, {name: linear}]\n"
        "tasks:\n"
        "  - {id: fit, command: 'echo {model} > {out.o}', outputs: {o: o.txt}}\n"
        "  - id: best\n"
        "    gather: [model.depth]\n"
        "    inputs: {x: fit.o}\n"
        "    command: '(echo {model.name}; cut -d, -f1 {in.x.index}; cat {in.x}) > {out.o}'\n"
        "    outputs: {o: o.txt}\n");
    run_workflow(project, "");
    CHECK_STR(list_instances(project, "best"), "model=linear model=tree-1 model=tree-2\n");
    CHECK_STR(read_result_file(project, "best/model=tree-1/o.txt"),
              "tree\nmodel.depth\n2\n4\ntree-2-1\ntree-4-1\n");
    CHECK_STR(run_workflow(project, ""), "");
    run_shell_checked(project, "sed -i 's/{model.name}/{model.depth}/' w.yaml");
    CHECK_CONTAINS(run_shell(project, "xpflow graph w.yaml")->err,
                   "'model.depth' is gathered, so {model.depth} has no one value here");
}

static void check_lanes_are_merged_by_sample(const char *param)
{
    TestProject *project = create_workflow_project(
        test_format_string("params: {row: %s, peak: {from: merge.peaks}}\n"
                           "tasks:\n"
                           "  - {id: copy, command: 'cp s.csv {out.t}', outputs: {t: t.csv}}\n"
                           "  - {id: align, command: 'echo {row.reads} > {out.o}', outputs: {o: o.txt}}\n"
                           "  - id: merge\n"
                           "    gather: [row]\n"
                           "    inputs: {x: align.o}\n"
                           "    command: 'echo {row.sample} > {out.peaks}; cat {in.x} > {out.o}'\n"
                           "    outputs: {o: o.txt, peaks: peaks.txt}\n"
                           "  - id: share\n"
                           "    inputs: {lane: align.o, all: merge.o}\n"
                           "    command: 'echo {peak} $(cat {in.lane}) of $(cat {in.all}) > {out.o}'\n"
                           "    outputs: {o: o.txt}\n",
                           param));
    write_project_file(project, "s.csv", "sample,lane,reads\nA,1,10\nB,1,20\nA,2,30\n");
    run_workflow(project, "");
    CHECK_STR(list_instances(project, "merge"), "row=A row=B\n");
    CHECK_STR(read_result_file(project, "share/row=A-2-30,peak=A/o.txt"), "A 30 of 10 30\n");
    write_project_file(project, "s.csv", "sample,lane,reads\nA,1,10\nC,1,40\nA,2,30\n");
    CHECK_STR(run_workflow(project, ""), "copy align/C-1-40 merge/C share/C-1-40,C");
    CHECK_STR(list_instances(project, "share"), "row=A-1-10,peak=A row=A-2-30,peak=A row=C-1-40,peak=C\n");
}

TEST(a_gather_that_names_a_field_groups_the_rows_by_it)
{
    check_lanes_are_merged_by_sample("{table: s.csv}");
    check_lanes_are_merged_by_sample("{from: copy.t}");
}

TEST(a_run_records_its_table)
{
    TestProject *project =
        create_workflow_project("params: {row: {table: s.csv}}\n"
                                "tasks: [{id: t, command: 'echo {row.v} > {out.o}', outputs: {o: o.txt}}]\n");
    CHECK_CONTAINS(run_shell(project, "xpflow run w.yaml")->err, "w.yaml:1:23: ");
    write_project_file(project, "s.csv", "Name;V\na;1\nb;2\n");
    CHECK_STR(run_workflow(project, ""), "t/a t/b");
    write_project_file(project, "s.csv", "name,v\na,1\nb,3\nc,4\n");
    CHECK_STR(run_workflow(project, "--set row=a,b"), "t/b");
    run_shell_checked(project, "rm s.csv");
    CHECK_INT(json_integer_value(
                  json_object_get(run_shell_checked(project, "xpflow reproduce 1 --json")->json, "same")),
              2);
}

static const char TOLERANT[] =
    "params: {fold: [1, 2, 3]}\n"
    "tasks:\n"
    "  - {id: prepare, command: 'test ! -e fail-{fold}; echo {fold} > {out.o}', outputs: {o: o.txt}}\n"
    "  - {id: fit, inputs: {x: prepare.o}, command: 'cp {in.x} {out.o}', outputs: {o: o.txt}}\n"
    "  - {id: title, command: 'test ! -e fail-title; echo t > {out.o}', outputs: {o: o.txt}}\n"
    "  - id: all\n"
    "    gather: [fold]\n"
    "    allow_missing: true\n"
    "    inputs: {x: fit.o, title: title.o}\n"
    "    command: 'cat {in.x} {in.x.missing} > {out.o}'\n"
    "    outputs: {o: o.txt}\n";

TEST(a_gather_can_go_on_without_failed_instances_and_reruns_when_they_succeed)
{
    TestProject *project = create_workflow_project(TOLERANT);
    write_project_file(project, "fail-1", "");
    const CommandResult *partial = run_workflow_unchecked(project, "-j 1");
    CHECK_INT(partial->status, 1);
    CHECK_CONTAINS(partial->err, "all goes on without fit/fold=1");
    CHECK_STR(read_result_file(project, "all/o.txt"), "2\n3\nsource,fold\nfit,1\n");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow why results/w/all/o.txt")->out, "WITHOUT   fit/fold=1");
    CHECK_STR(get_instances_by_state(run_workflow_unchecked(project, ""), "ran"), "");

    run_shell_checked(project, "rm fail-1");
    CHECK_STR(run_workflow(project, ""), "prepare/1 fit/1 all");
    CHECK_STR(read_result_file(project, "all/o.txt"), "1\n2\n3\nsource,fold\n");
}

TEST(a_tolerant_gather_needs_its_other_inputs_and_one_gathered_instance)
{
    TestProject *project = create_workflow_project(TOLERANT);
    run_workflow(project, "");
    write_project_file(project, "fail-title", "");
    CHECK_STR(get_instances_by_state(run_workflow_unchecked(project, "-k"), "skipped"), "all");
    CHECK(!project_has_file(project, "results/w/all"));
    run_shell_checked(project, "rm fail-title; touch fail-1 fail-2 fail-3");
    CHECK_STR(get_instances_by_state(run_workflow_unchecked(project, ""), "skipped"),
              "fit/1 fit/2 fit/3 all");
}

TEST(a_tolerant_gather_goes_on_without_the_values_of_a_failed_producer)
{
    TestProject *project = create_workflow_project(
        "params: {d: [a, b], shard: {from: split.t}}\n"
        "tasks:\n"
        "  - {id: split, command: 'test {d} = b; seq 2 > {out.t}', outputs: {t: t.txt}}\n"
        "  - {id: fit, command: 'echo {shard} > {out.o}', outputs: {o: o.txt}}\n"
        "  - id: all\n"
        "    gather: [d]\n"
        "    allow_missing: true\n"
        "    inputs: {x: fit.o}\n"
        "    command: 'cat {in.x} {in.x.missing} > {out.o}'\n"
        "    outputs: {o: o.txt}\n");
    CHECK_INT(run_workflow_unchecked(project, "-j 1")->status, 1);
    CHECK_STR(read_result_file(project, "all/o.txt"), "1\n2\nsource,d,shard\nfit,a,?\n");
}
