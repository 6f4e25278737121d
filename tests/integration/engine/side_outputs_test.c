/* A task that reads a side output gets the bytes of the writer's current result. */
#include "tests/integration/engine_support.h"

static TestProject *create_training_project(const char *learning_rates, const char *train,
                                            const char *evaluate)
{
    g_autofree char *workflow =
        g_strdup_printf("params: {lr: %s}\n"
                        "tasks:\n"
                        "  - {id: train, command: '%s; echo {lr} > {out.o}', outputs: {o: o}}\n"
                        "  - {id: eval, command: '%s > {out.o}', deps: [train], outputs: {o: o}}\n",
                        learning_rates, train, evaluate);
    return create_workflow_project(workflow);
}

static TestProject *create_model_project(void)
{
    TestProject *project = create_training_project("1", "echo model-{lr} > model.pt", "cat model.pt");
    CHECK_STR(run_workflow(project, ""), "train/1 eval");
    return project;
}

static void check_nothing_to_run(const TestProject *project)
{
    const char *status = get_workflow_status(project);
    CHECK_THAT(strstr(status, "Nothing to run"), "%s", status);
    CHECK_STR(run_workflow(project, ""), "");
}

static void delete_file_blob(const TestProject *project, const char *text)
{
    run_shell_checked(project, "rm -f $(grep -rlx %s .xpflow/store)", text);
}

TEST(returning_to_a_param_value_restores_its_side_output)
{
    TestProject *project = create_model_project();
    CHECK_STR(run_workflow(project, "--set lr=2"), "train/2 eval");
    CHECK_STR(read_result_file(project, "eval/o"), "model-2\n");
    CHECK(strstr(get_workflow_status(project), "Nothing to run"));
    CHECK_STR(read_project_file(project, "model.pt"), "model-2\n");
    run_shell_checked(project, "rm -r results");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(read_result_file(project, "eval/o"), "model-1\n");
    CHECK_STR(read_project_file(project, "model.pt"), "model-1\n");
    CHECK(!project_has_file(project, ".xpflow/edited"));
}

TEST(returning_to_a_param_value_rewrites_an_overwritten_file_outside_the_project)
{
    const char *scratch = test_project_new()->root;
    TestProject *project =
        create_training_project("1", test_format_string("echo model-{lr} > %s/model", scratch),
                                test_format_string("cat %s/model", scratch));
    run_workflow(project, "");
    run_workflow(project, "--set lr=2");
    CHECK_STR(read_result_file(project, "eval/o"), "model-2\n");
    CHECK_STR(run_workflow(project, "train"), "train/1");
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "eval/o"), "model-1\n");
    run_shell_checked(project, "rm -r results");
    CHECK_STR(run_workflow(project, ""), "");
}

TEST(a_copied_side_output_and_a_symlink_follow_the_param_value)
{
    TestProject *project =
        create_training_project("1",
                                "echo model-{lr} > m{lr}; ln -sf m{lr} last; python3 -c \"import "
                                "shutil; shutil.copy(\\\"last\\\", \\\"best\\\")\"",
                                "cat last best");
    run_workflow(project, "");
    run_workflow(project, "--set lr=2");
    CHECK_STR(read_result_file(project, "eval/o"), "model-2\nmodel-2\n");
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "eval/o"), "model-1\nmodel-1\n");
    check_nothing_to_run(project);
}

TEST(a_side_output_that_is_a_declared_input_follows_the_param_value)
{
    TestProject *project = create_workflow_project(
        "params: {lr: 1}\n"
        "tasks:\n"
        "  - {id: train, command: 'echo model-{lr} > model.pt; echo > {out.o}', outputs: {o: o}}\n"
        "  - {id: eval, command: 'cat {in.m} > {out.o}', inputs: {m: ./model.pt}, deps: [train], outputs: "
        "{o: o}}\n");
    run_workflow(project, "");
    run_workflow(project, "--set lr=2");
    run_shell_checked(project, "rm model.pt");
    check_nothing_to_run(project);
    CHECK_STR(read_result_file(project, "eval/o"), "model-1\n");
}

TEST(a_new_reader_gets_deleted_side_outputs_without_rerunning_their_writer)
{
    TestProject *project =
        create_training_project("1", "mkdir -p m; echo a > m/a; echo b > m/b; echo c > c", "cat m/* c");
    CHECK_STR(run_workflow(project, "train"), "train/1");
    run_shell_checked(project, "rm -r m c");
    CHECK_STR(run_workflow(project, "train"), "");
    CHECK(!project_has_file(project, "m"));
    CHECK_STR(run_workflow(project, ""), "eval");
    CHECK_STR(read_result_file(project, "eval/o"), "a\nb\nc\n");
}

TEST(a_side_output_of_a_superseded_result_is_hidden_from_readers)
{
    TestProject *project = create_training_project("1", "if [ {lr} = 2 ]; then echo extra > extra; fi",
                                                   "(cat extra || echo none)");
    run_workflow(project, "");
    run_workflow(project, "--set lr=2");
    CHECK_STR(read_result_file(project, "eval/o"), "extra\n");
    check_nothing_to_run(project);
    CHECK_STR(read_result_file(project, "eval/o"), "none\n");
    run_workflow(project, "--force eval");
    CHECK_STR(read_result_file(project, "eval/o"), "none\n");
    CHECK_STR(run_shell_checked(project, "cat .xpflow/edited/*/extra")->out, "extra\n");
}

TEST(a_side_output_of_a_superseded_result_is_absent_from_listings)
{
    TestProject *project = create_training_project("1", "mkdir -p m; echo {lr} > m/v{lr}", "ls m");
    run_workflow(project, "");
    run_workflow(project, "--set lr=2");
    CHECK_STR(read_result_file(project, "eval/o"), "v2\n");
    check_nothing_to_run(project);
    CHECK_STR(read_result_file(project, "eval/o"), "v1\n");
    run_workflow(project, "--force eval");
    CHECK_STR(read_result_file(project, "eval/o"), "v1\n");
}

TEST(a_file_that_a_second_task_rewrites_follows_the_param_value)
{
    TestProject *project = create_workflow_project(
        "params: {lr: 1}\n"
        "tasks:\n"
        "  - {id: train, command: 'echo model-{lr} > model.pt; echo > {out.o}', outputs: {o: o}}\n"
        "  - {id: tune, command: 'sed -i s/^/tuned-/ model.pt; echo > {out.o}', deps: [train], outputs: {o: "
        "o}}\n"
        "  - {id: eval, command: 'cat model.pt > {out.o}', deps: [tune], outputs: {o: o}}\n");
    run_workflow(project, "");
    check_nothing_to_run(project);
    run_workflow(project, "--set lr=2");
    CHECK_STR(read_result_file(project, "eval/o"), "tuned-model-2\n");
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "eval/o"), "tuned-model-1\n");
    check_nothing_to_run(project);
}

TEST(instances_that_overwrite_one_file_each_pass_their_own_version_on)
{
    for (int jobs = 1; jobs <= 3; jobs += 2) {
        TestProject *project =
            create_training_project("[1, 2, 3]", "echo model-{lr} > model.pt", ": {lr}; cat model.pt");
        run_shell_checked(project, "xpflow run w.yaml -j %d", jobs);
        CHECK_STR(run_shell_checked(project, "cat results/w/eval/*/o")->out, "model-1\nmodel-2\nmodel-3\n");
        check_nothing_to_run(project);
    }
}

TEST(another_workflow_reads_the_current_version_of_a_side_output)
{
    TestProject *project = create_model_project();
    write_project_file(project, "other.yaml",
                       "tasks: [{id: use, command: 'cat model.pt > {out.o}', outputs: {o: o}}]\n");
    run_shell_checked(project,
                      "xpflow run w.yaml --set lr=2 && xpflow run other.yaml && xpflow run w.yaml train");
    run_shell_checked(project, "xpflow run other.yaml");
    CHECK_STR(read_project_file(project, "results/other/use/o"), "model-1\n");
    run_shell_checked(project, "rm model.pt && xpflow run other.yaml --force use");
    CHECK_STR(read_project_file(project, "results/other/use/o"), "model-1\n");
}

TEST(an_edited_side_output_is_set_aside_before_it_is_restored)
{
    TestProject *project = create_model_project();
    write_project_file(project, "model.pt", "edited\n");
    CHECK_STR(run_workflow(project, "--force eval"), "eval");
    CHECK_STR(read_result_file(project, "eval/o"), "model-1\n");
    CHECK_STR(run_shell_checked(project, "cat .xpflow/edited/*/model.pt")->out, "edited\n");
}

TEST(gc_keeps_current_side_outputs_and_a_lost_one_reruns_its_writer)
{
    TestProject *project = create_training_project("1", "echo model-{lr} > model.pt", "wc -c < model.pt");
    run_shell_checked(
        project,
        "xpflow run w.yaml --set lr=22 && xpflow run w.yaml && xpflow gc --older-than 0s && xpflow verify");
    CHECK_STR(run_shell(project, "grep -rhx 'model-[0-9]*' .xpflow/store")->out, "model-1\n");
    run_shell_checked(project, "rm model.pt");
    check_nothing_to_run(project);
    run_shell_checked(project, "rm model.pt");
    delete_file_blob(project, "model-1");
    CHECK_CONTAINS(run_shell(project, "xpflow verify")->out, "model.pt");
    run_shell_checked(project, "xpflow verify --repair; xpflow verify");
    CHECK(strstr(get_workflow_status(project), "the side output model.pt"));
    CHECK_STR(run_workflow(project, ""), "train/1");
}

TEST(a_first_reader_of_a_lost_side_output_makes_its_writer_run_again)
{
    TestProject *project = create_training_project("1", "echo model-{lr} > model.pt", "cat model.pt");
    run_shell_checked(project, "xpflow run w.yaml train && rm model.pt");
    delete_file_blob(project, "model-1");
    CHECK_STR(run_workflow(project, ""), "train/1 eval");
    CHECK_STR(read_result_file(project, "eval/o"), "model-1\n");
}

TEST(a_deleted_file_that_a_sweep_appends_to_is_rebuilt_for_its_reader)
{
    TestProject *project = create_workflow_project(
        "params: {n: [1, 2, 3]}\n"
        "tasks:\n"
        "  - {id: train, command: 'echo {n} >> rows; echo > {out.o}', outputs: {o: o}}\n"
        "  - {id: sum, command: 'sort rows > {out.o}', deps: [train], gather: [n], outputs: {o: o}}\n");
    run_workflow(project, "-j 3");
    check_nothing_to_run(project);
    run_shell_checked(project, "rm rows");
    run_workflow(project, "-j 3");
    CHECK_STR(run_shell_checked(project, "sort rows")->out, "1\n2\n3\n");
    CHECK_STR(read_result_file(project, "sum/o"), "1\n2\n3\n");
    check_nothing_to_run(project);
}

TEST(a_private_side_output_stays_private_in_the_store_and_when_restored)
{
    TestProject *project =
        create_training_project("1", "mkdir -p -m 700 keys; echo token-{lr} > keys/k", "wc -c < keys/k");
    run_shell_checked(project, "umask 022; xpflow run w.yaml && rm -r keys && xpflow run w.yaml");
    CHECK_STR(run_shell_checked(project, "stat -c %%a keys $(grep -rlx token-1 .xpflow/store)")->out,
              "700\n400\n");
    CHECK_STR(read_project_file(project, "keys/k"), "token-1\n");
}

TEST(a_side_output_that_contains_a_secret_is_not_stored)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, command: 'printenv TOKEN > netrc; echo > {out.o}', outputs: {o: o},"
        " secrets: [TOKEN]}]\n");
    run_shell_checked(project,
                      "TOKEN=marked-secret-value xpflow run w.yaml && grep -q marked-secret-value netrc");
    CHECK_STR(run_shell(project, "grep -rl marked-secret-value .xpflow")->out, "");
}

TEST(a_downstream_task_may_make_a_side_output_executable)
{
    TestProject *project =
        create_training_project("1", "echo echo {lr} > script", "chmod +x script; ./script");
    CHECK_STR(run_workflow(project, ""), "train/1 eval");
    check_nothing_to_run(project);
    run_shell_checked(project, "rm script");
    check_nothing_to_run(project);
    CHECK_STR(run_shell_checked(project, "./script")->out, "1\n");
    CHECK(!project_has_file(project, ".xpflow/edited"));
}

TEST(a_side_output_that_a_task_removes_or_renames_stays_gone_for_its_dependants)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: a, command: 'mkdir d e; echo 1 > d/x; echo 2 > e/x; echo > {out.o}', outputs: {o: o}}\n"
        "  - {id: b, command: 'rm -r d; mv e f; echo > {out.o}', deps: [a], outputs: {o: o}}\n"
        "  - {id: c, command: 'cat d/x e/x f/x > {out.o} || true', deps: [b], outputs: {o: o}}\n");
    const CommandResult *command_result = run_workflow_unchecked(project, "");
    CHECK_STR(get_instances_by_state(command_result, "ran"), "a b c");
    CHECK(!strstr(command_result->err, "again"));
    CHECK_STR(read_result_file(project, "c/o"), "2\n");
}

TEST(writers_that_overlapped_run_again_although_their_copies_match_the_disk)
{
    /* Both write before either completes, so both copies hold the same bytes. */
    TestProject *project = create_workflow_project(
        "params: {lr: [1, 2]}\n"
        "ignore: ['written-*']\n"
        "tasks:\n"
        "  - {id: train, outputs: {o: o}, command: 'echo model-{lr} > model.pt; touch written-{lr} {out.o};"
        " until [ -e written-1 -a -e written-2 ]; do sleep 0.02; done'}\n"
        "  - {id: eval, command: ': {lr}; cat model.pt > {out.o}', deps: [train], outputs: {o: o}}\n");
    run_shell_checked(project, "xpflow run w.yaml -j 2 train && xpflow run w.yaml -j 2");
    CHECK_STR(run_shell_checked(project, "cat results/w/eval/*/o")->out, "model-1\nmodel-2\n");
}

TEST(a_file_that_a_task_moved_into_place_is_not_overwritten_by_an_earlier_result)
{
    TestProject *project = create_training_project(
        "1", "if [ {lr} = 2 ]; then mv upload data; else echo old > data; fi", "true");
    run_shell_checked(project, "echo only-copy > upload; xpflow run w.yaml && xpflow run w.yaml --set lr=2");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(read_project_file(project, "data"), "only-copy\n");
}

TEST(an_edited_side_output_is_backed_up_before_its_writer_overwrites_it)
{
    TestProject *project = create_training_project("1", "echo report-{lr} > report.md", "echo");
    run_workflow(project, "");
    run_shell_checked(project, "echo edit >> report.md && chmod 600 report.md");
    run_workflow(project, "--set lr=2");
    CHECK_STR(read_project_file(project, "report.md"), "report-2\n");
    CHECK_STR(read_project_file(project, ".xpflow/edited/2/report.md"), "report-1\nedit\n");
    CHECK_STR(run_shell_checked(project, "find .xpflow/edited -type f -perm /077")->out, "");
    run_workflow(project, "--set lr=3");
    CHECK(!project_has_file(project, ".xpflow/edited/3"));
}

TEST(an_edited_file_of_a_task_without_outputs_is_backed_up)
{
    TestProject *project = create_workflow_project("tasks: [{id: t, command: 'echo report > report.md'}]\n");
    run_workflow(project, "");
    write_project_file(project, "report.md", "edit\n");
    run_workflow(project, "");
    CHECK_STR(read_project_file(project, "report.md"), "report\n");
    CHECK_STR(read_project_file(project, ".xpflow/edited/2/report.md"), "edit\n");
}
