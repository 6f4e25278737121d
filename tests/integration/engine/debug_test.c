/* `xpflow debug`. */
#include "tests/integration/engine_support.h"

static const char study[] =
    "params: {n: [1, 2], word: [a]}\n"
    "tasks:\n"
    "- {id: prepare, command: 'echo {n}{word} > {out.o}', outputs: {o: o}}\n"
    "- {id: train, command: 'python3 train.py {in.rows} {out.o}', inputs: {rows: prepare.o}, outputs: {o: o},"
    " env: {MODE: quick}}\n";

TEST(pdb_works_in_one_instance_whose_upstream_runs_first_and_nothing_is_cached)
{
    TestProject *project = create_workflow_project(study);
    write_project_file(project, "train.py",
                       "import os, sys\nrows = open(sys.argv[1]).read().strip()\nbreakpoint()\n"
                       "open(sys.argv[2], 'w').write(rows)\n");
    const CommandResult *result =
        run_shell_checked(project, "printf 'p rows, os.environ[\"MODE\"], os.getenv(\"LEAK\")\\nc\\n' | "
                                   "LEAK=1 xpflow debug w.yaml train/n=2");
    CHECK_CONTAINS(result->out, "('2a', 'quick', None)");
    CHECK_CONTAINS(result->err, "its outputs are in .xpflow/logs/debug/w/train/n=2.files/");
    CHECK_STR(read_project_file(project, ".xpflow/logs/debug/w/train/n=2.files/o"), "2a");
    CHECK_STR(run_shell_checked(project, "ls -d results/w/*/*")->out, "results/w/prepare/n=2\n");
    run_shell_checked(project, "echo c | xpflow debug w.yaml train/n=2 && xpflow gc");
    CHECK_CONTAINS(run_shell(project, "xpflow runs 2")->err, "there is no run '2'");
    CHECK(!project_has_file(project, ".xpflow/logs/debug"));
    CHECK_CONTAINS(get_workflow_status(project), "3 to run");
}

TEST(a_failure_prints_a_debug_command_that_repeats_it)
{
    TestProject *project = create_workflow_project(study);
    write_project_file(project, "train.py", "import sys\nprint(open(sys.argv[1]).read())\nsys.exit(7)\n");
    write_project_file(project, "sub/my params.yaml", "word: [\"it's\"]\n");
    const CommandResult *result = run_shell(
        project,
        "mkdir .xpflow && cd sub && xpflow run ../w.yaml -j1 --params 'my params.yaml' --set n=5,6 2>&1 |"
        " sed -n 's/^    Debug: //p' > again && sh again");
    CHECK_INT(result->status, 7);
    CHECK_CONTAINS(result->out, "5it's");
}

TEST(a_selector_must_name_one_instance_and_an_upstream_failure_ends_the_command)
{
    TestProject *project = create_workflow_project(study);
    CHECK_CONTAINS(run_shell(project, "xpflow debug w.yaml train")->err,
                   "'train' has 2 instances; name one, such as train/n=1");
    CHECK_CONTAINS(run_shell(project, "xpflow debug w.yaml train/n=3")->err,
                   "no instance of 'train' has n=3");
    CHECK(!project_has_file(project, "results"));
    const CommandResult *result =
        run_shell(project, "sed -i 's/echo/false/' w.yaml; xpflow debug w.yaml train/n=1");
    CHECK_INT(result->status, 1);
    CHECK_CONTAINS(result->err, "FAILED prepare/n=1");
}

TEST(the_shell_has_the_inputs_the_config_the_side_outputs_and_the_command)
{
    TestProject *project = create_workflow_project(
        "params: {n: [1, 2]}\ntasks:\n"
        "- {id: fit, command: 'echo model{n} > model; echo {n} > {out.o}', outputs: {o: o}, publish: false}\n"
        "- {id: use, command: 'cat {in.o} model {in.config}', inputs: {o: fit.o, config: {file: p.yaml, "
        "keys: [lr]}}}\n");
    write_project_file(project, "p.yaml", "lr: 0.5\nother: 1\n");
    run_workflow(project, "-j1 fit");
    const CommandResult *result =
        run_shell(project, "echo 'eval \"$XPFLOW_COMMAND\"; exit 4' | xpflow debug w.yaml use/n=1 --shell");
    CHECK_INT(result->status, 4);
    CHECK_CONTAINS(result->out, "1\nmodel1\n");
    CHECK(strstr(result->out, "0.5") && !strstr(result->out, "other"));
}

TEST(debugging_uses_a_copy_of_the_checkpoint)
{
    TestProject *project =
        create_workflow_project("tasks: [{id: t, checkpoint: true, command: sh t.sh, outputs: {o: o}}]");
    write_project_file(project, "t.sh",
                       "cd $XPFLOW_CHECKPOINT_DIR; echo step >> steps; wc -l < steps; exit 1\n");
    CHECK_INT(run_workflow_unchecked(project, "")->status, 1);
    CHECK_STR(run_shell(project, "xpflow debug w.yaml t; xpflow debug w.yaml t")->out, "2\n2\n");
    CHECK_STR(
        run_shell(project, "cp t.sh old; echo >> t.sh; xpflow debug w.yaml t; xpflow debug w.yaml t --resume")
            ->out,
        "1\n2\n");
    CHECK_CONTAINS(run_shell(project, "cp old t.sh; xpflow run w.yaml")->err, "| 2\n");
}

TEST(an_instance_that_exists_only_at_run_time_can_be_debugged)
{
    TestProject *project = create_workflow_project(
        "params: {shard: {from: list.o}}\ntasks:\n"
        "- {id: list, command: 'printf \"x\\ny\\n\" > {out.o}', outputs: {o: o.txt}}\n"
        "- {id: cut, command: 'echo {shard}{shard} > {out.o}', outputs: {o: o}}\n"
        "- {id: use, command: 'cat {in.o}', inputs: {o: cut.o}}\n");
    CHECK_STR(run_shell_checked(project, "xpflow debug w.yaml use/shard=y")->out, "yy\n");
    CHECK_STR(run_shell_checked(project, "xpflow debug w.yaml use/shard=x")->out, "xx\n");
    CHECK_CONTAINS(run_shell(project, "xpflow debug w.yaml use")->err, "has 2 instances");
    CHECK_INT(run_shell(project, "xpflow debug w.yaml use/shard=z")->status, 2);
    CHECK_STR(run_workflow(project, ""), "use/x use/y");
}

TEST(an_instance_is_debugged_while_a_run_executes_it_and_on_another_gpu)
{
    TestProject *project = create_workflow_project("ignore: [started]\n"
                                                   "tasks: [{id: t, gpus: 1, outputs: {o: o}, command: 'echo "
                                                   "$CUDA_VISIBLE_DEVICES > {out.o}; touch started;"
                                                   " read line || cat gate'}]");
    run_shell_checked(project, "mkfifo gate");
    Process *run = start_shell(project, "exec xpflow run w.yaml --gpus 2");
    WAIT_UNTIL(project_has_file(project, "started"));
    run_shell_checked(project, "echo | xpflow debug w.yaml t --gpus 2 && echo > gate");
    CHECK_INT(process_wait(run)->status, 0);
    CHECK_STR(read_project_file(project, ".xpflow/logs/debug/w/t.files/o"), "1\n");
    CHECK_STR(read_result_file(project, "t/o"), "0\n");
}

TEST(the_log_directory_of_a_debug_session_does_not_outdate_the_checkpoint)
{
    TestProject *project =
        create_workflow_project("tasks: [{id: t, checkpoint: true, command: sh t.sh, outputs: {o: o}}]");
    write_project_file(project, "data/part1", "");
    write_project_file(project, "t.sh",
                       "mkdir -p runs; mkdir runs/$(ls runs | wc -l); ls data > /dev/null; : > data/cache\n"
                       "cd $XPFLOW_CHECKPOINT_DIR; echo step >> steps; wc -l < steps; exit 1\n");
    CHECK_CONTAINS(run_shell(project, "xpflow run w.yaml; xpflow debug w.yaml t; xpflow run w.yaml")->err,
                   "| 2\n");
    CHECK_CONTAINS(
        run_shell(project, "echo touch data/part2 | xpflow debug w.yaml t --shell; xpflow run w.yaml")->err,
        "the list of files in data/ changed");
}

TEST(a_trial_of_a_search_can_be_debugged)
{
    TestProject *project = create_workflow_project(
        "params: {hp: {search: {space: {x: 1..99}, minimize: 'v.m:loss', trials: 4, parallel: 1}}}\n"
        "tasks: [{id: v, command: 'echo {hp.x}; (echo loss; echo {hp.x}) > {out.m}', outputs: {m: "
        "m.csv}}]\n");
    const char *value = run_shell_checked(project, "xpflow debug w.yaml v/hp=3")->out;
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "v/hp=3/m.csv"), test_format_string("loss\n%s", value));
    CHECK_STR(run_shell_checked(project, "xpflow debug w.yaml v/hp=3")->out, value);
}
