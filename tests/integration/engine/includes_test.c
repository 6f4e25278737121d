/* `workflow:` includes. */
#include "tests/integration/engine_support.h"

#define TRAIN_LIBRARY \
    "params: {k: [1, 2], data: none.txt, seed: [7, 8]}\n" \
    "tasks:\n" \
    "  - {id: train, command: 'echo {k} {seed} $(cat {in.d}) > {out.o}', inputs: {d: '{data}'}, outputs: " \
    "{o: o}}\n" \
    "  - {id: summary, command: 'cut -d, -f1,2 {in.all.index} > {out.t}; cat {in.all} >> {out.t}',\n" \
    "     inputs: {all: train.o}, outputs: {t: t}, gather: [k, seed]}\n"

#define PREPARE_TASK "  - {id: prepare, command: 'echo rows > {out.rows}', outputs: {rows: rows.txt}}\n"

static TestProject *create_including_project(const char *workflow)
{
    TestProject *project = create_workflow_project(workflow);
    write_project_file(project, "lib/train.yaml", TRAIN_LIBRARY);
    return project;
}

static const char *get_error(const TestProject *project)
{
    const CommandResult *result = run_shell(project, "xpflow graph w.yaml");
    CHECK_INT(result->status, EXIT_BAD_INPUT);
    return result->err;
}

#define STUDY_WORKFLOW \
    "params: {top: [3, 4], seed: 0}\n" \
    "tasks:\n" PREPARE_TASK \
    "  - {id: study, workflow: lib/train.yaml, with: {k: '{top}'}, inputs: {data: prepare.rows}}\n" \
    "  - {id: plot, command: 'cat {in.t} > {out.o}; echo {seed} >> {out.o}', inputs: {t: " \
    "'study:summary.t'},\n" \
    "     outputs: {o: o}}\n"

TEST(an_include_takes_params_and_inputs_and_keeps_the_rest_private)
{
    TestProject *project = create_including_project(STUDY_WORKFLOW);
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "study:train/k=4,seed=7/o"), "4 7 rows\n");
    CHECK_STR(read_result_file(project, "plot/o"), "k,seed\n3,7\n3,8\n4,7\n4,8\n"
                                                   "3 7 rows\n3 8 rows\n4 7 rows\n4 8 rows\n0\n");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(run_workflow(project, "--set seed=1"), "plot/1");
    CHECK_STR(run_workflow(project, "--force study:train/k=3,seed=8"), "study:train/3,8");
    CHECK_STR(run_workflow(project, "study --set study:seed=9 --set top=3"), "study:train/3,9 study:summary");
    CHECK_CONTAINS(run_shell(project, "xpflow run w.yaml --set k=1")->err, "no param named 'k'");
}

TEST(moving_tasks_into_an_included_file_reruns_nothing)
{
    const char *tasks =
        "  - {id: a, command: 'echo {k} $NAME > {out.o}', outputs: {o: o}}\n"
        "  - {id: notify, command: 'echo {k} > mark{k}'}\n"
        "  - {id: b, command: 'cat {in.x.index} > {out.o}', inputs: {x: [a.o]}, outputs: {o: o},\n"
        "     gather: [k]}\n";
    g_autofree char *flat = g_strconcat("params: {k: [1, 2]}\nenv: {NAME: x}\ntasks:\n", tasks, NULL);
    g_autofree char *library = g_strconcat("params: {k: }\ntasks:\n", tasks, NULL);
    TestProject *project = create_workflow_project(flat);
    run_workflow(project, "");
    write_project_file(project, "lib.yaml", library);
    write_project_file(
        project, "w.yaml",
        "params: {k: [1, 2]}\nenv: {NAME: x}\ntasks: [{id: s, workflow: lib.yaml, with: {k: '{k}'}}]\n");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(read_result_file(project, "s:a/k=2/o"), "2 x\n");
    CHECK(!project_has_file(project, "results/w/a"));
}

TEST(nested_includes_pass_text_inputs_and_their_own_directory)
{
    TestProject *project = create_workflow_project("params: {m: [{name: a, size: '1 $x'}]}\n"
                                                   "tasks:\n" PREPARE_TASK
                                                   "  - {id: o, workflow: my lib/outer.yaml, with: {text: "
                                                   "\"it's {m.size}\"}, inputs: {file: prepare.rows}}\n");
    write_project_file(project, "my lib/outer.yaml",
                       "params: {text: , file: }\n"
                       "tasks: [{id: i, workflow: sub/inner.yaml, with: {t: '<{text}>', f: '{file}'}}]\n");
    write_project_file(
        project, "my lib/sub/inner.yaml",
        "params: {t: , f: , note: '{workflow.dir}/note'}\n"
        "tasks:\n"
        "  - {id: t, command: 'sh {workflow.dir}/print.sh {t} {f} {note} > {out.o}', outputs: {o: o}}\n");
    write_project_file(project, "my lib/sub/print.sh", "echo \"$1\"; cat \"$2\" \"$3\"\n");
    write_project_file(project, "my lib/sub/note", "note\n");
    CHECK_STR(run_workflow(project, ""), "prepare o:i:t/a,my lib/sub/note");
    CHECK_STR(read_result_file(project, "o:i:t/o"), "<it's 1 $x>\nrows\nnote\n");
}

TEST(one_file_can_be_included_twice)
{
    TestProject *project = create_including_project(
        "tasks:\n" PREPARE_TASK
        "  - {id: a, workflow: lib/train.yaml, with: {k: 1}, inputs: {data: prepare.rows}}\n"
        "  - {id: b, workflow: lib/train.yaml, with: {k: 2}, inputs: {data: prepare.rows}, prefix: test_}\n"
        "  - {id: pair, command: 'cat {in.x} {in.y} > {out.o}', inputs: {x: 'a:train.o', y: test_train.o},\n"
        "     outputs: {o: o}, exclude: {'a:seed': 8}, deps: [b]}\n");
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "test_train/seed=8/o"), "2 8 rows\n");
    CHECK_STR(read_result_file(project, "pair/a:seed=7,b:seed=8/o"), "1 7 rows\n2 8 rows\n");
    CHECK(!project_has_file(project, "results/w/pair/a:seed=8,b:seed=8"));
}

TEST(names_select_the_maps_of_an_included_param)
{
    TestProject *project = create_workflow_project("params: {model: [b]}\n"
                                                   "tasks:\n"
                                                   "  - {id: x, workflow: lib.yaml, with: {m: '{model}'}}\n"
                                                   "  - {id: y, workflow: lib.yaml, with: {m: a}}\n");
    write_project_file(project, "lib.yaml",
                       "params: {m: [{name: a, size: 1}, {name: b, size: 2}]}\n"
                       "tasks: [{id: t, command: 'echo {m.size} > {out.o}', outputs: {o: o}}]\n");
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "x:t/o"), "2\n");
    CHECK_STR(read_result_file(project, "y:t/o"), "1\n");
}

TEST(the_exclusions_of_an_included_file_apply_only_to_its_tasks)
{
    TestProject *project = create_workflow_project("params: {k: [1, 2]}\n"
                                                   "tasks:\n"
                                                   "  - {id: own, command: 'echo {k}'}\n"
                                                   "  - {id: s, workflow: lib.yaml, with: {n: '{k}'}}\n");
    write_project_file(project, "lib.yaml",
                       "params: {n: }\nexclude: [{n: 2}]\ntasks: [{id: t, command: 'true {n}'}]\n");
    CHECK_STR(run_workflow(project, ""), "own/1 own/2 s:t/1");
}

TEST(an_error_in_an_included_file_names_its_own_line)
{
    TestProject *project = create_workflow_project("params: {outer: 1}\ntasks:\n" PREPARE_TASK
                                                   "  - {id: s, workflow: lib/a.yaml}\n");
    write_project_file(project, "lib/a.yaml", "tasks:\n  - id: t\n    command: echo {outer}\n");
    CHECK_CONTAINS(get_error(project), "lib/a.yaml:3:19: no param named 'outer'");
    CHECK_CONTAINS(get_error(project), "included as 's' at w.yaml:4");
    write_project_file(project, "lib/a.yaml", "tasks:\n  - {id: t, command: x, deps: [prepare]}\n");
    CHECK_CONTAINS(get_error(project), "lib/a.yaml:2:32: no task named 'prepare'");
    write_project_file(project, "lib/a.yaml", "tasks:\n  - {id: t, comand: x}\n");
    CHECK_CONTAINS(get_error(project), "lib/a.yaml:2:13: a task has no key 'comand'");
    run_shell_checked(project, "rm lib/a.yaml");
    CHECK_CONTAINS(get_error(project), "w.yaml:4:23: there is no workflow 'lib/a.yaml'");
}

TEST(a_wrong_argument_of_an_include_is_named)
{
    TestProject *project =
        create_including_project("tasks: [{id: s, workflow: lib/train.yaml, with: {sed: 1}}]\n");
    CHECK_CONTAINS(get_error(project),
                   "w.yaml:1:50: lib/train.yaml has no param 'sed'; did you mean 'seed'?");
    write_project_file(project, "w.yaml", "tasks: [{id: s, workflow: lib/train.yaml, with: {k: '{top}'}}]\n");
    CHECK_CONTAINS(get_error(project), "w.yaml:1:54: no param named 'top'");
    write_project_file(project, "w.yaml",
                       "params: {n: 1}\ntasks: [{id: s, workflow: lib/train.yaml, with: {k: [2, '{n}']}}]\n");
    CHECK_CONTAINS(get_error(project), "w.yaml:2:57: a list or map cannot hold the placeholder in '{n}'");
}

TEST(a_cycle_of_includes_is_printed_whole)
{
    TestProject *project = create_workflow_project("tasks: [{id: a, workflow: lib/a.yaml}]\n");
    write_project_file(project, "lib/a.yaml", "tasks: [{id: b, workflow: b.yaml}]\n");
    write_project_file(project, "lib/b.yaml", "tasks: [{id: w, workflow: ../w.yaml}]\n");
    CHECK_CONTAINS(get_error(project), "lib/b.yaml:1:27: these files include each other in a cycle: "
                                       "w.yaml -> lib/a.yaml -> lib/b.yaml -> w.yaml");
}

TEST(exponentially_many_includes_are_refused)
{
    TestProject *project = create_workflow_project("tasks: [{id: a, workflow: 1.yaml}]\n");
    run_shell_checked(project,
                      "for i in $(seq 40); do n=$((i + 1)).yaml; "
                      "echo \"tasks: [{id: a, workflow: $n}, {id: b, workflow: $n}]\" > $i.yaml; done; "
                      "echo 'tasks: [{id: t, command: x}]' > 41.yaml");
    CHECK_CONTAINS(get_error(project), "more than 10000 includes");
}

TEST(a_run_is_reproduced_with_the_included_file_that_it_had)
{
    TestProject *project = create_including_project(STUDY_WORKFLOW);
    run_workflow(project, "");
    run_shell_checked(project, "sed -i 's/echo {k}/echo new {k}/' lib/train.yaml");
    run_workflow(project, "");
    run_shell_checked(project, "xpflow gc");
    CHECK_CONTAINS(run_shell(project, "xpflow diff 1 2")->out, "lib/train.yaml");
    run_shell_checked(project, "rm -r lib && xpflow reproduce 1 && xpflow export 1 -o crate");
    CHECK_STR(read_project_file(project, "crate/lib/train.yaml"), TRAIN_LIBRARY);
}
