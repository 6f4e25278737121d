/* Which project a command works on, and which workflow a file is. */
#include "tests/integration/web/web_fixture.h"

#define ECHO_WORKFLOW(text) "tasks: [{id: t, command: 'echo " text " > {out.o}', outputs: {o: o}}]"

TEST(commands_find_the_project_from_a_subdirectory)
{
    TestProject *project =
        create_workflow_project("tasks: [{id: t, command: 'cp data {out.o}', outputs: {o: o}}]");
    run_shell_checked(project, "mkdir -p a/b; echo 1 > data; xpflow run w.yaml; echo 2 > data");
    CHECK_CONTAINS(run_shell_checked(project, "cd a/b && xpflow run ../../w.yaml")->err, project->root);
    CHECK_STR(read_result_file(project, "t/o"), "2\n");
    CHECK_STR(run_workflow(project, ""), "");
    run_shell_checked(project, "cd results/w/t && xpflow why o && xpflow pin o");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow pin")->out, "results/w/t/o");
    run_shell_checked(project,
                      "cd a && xpflow runs ../w.yaml && xpflow log t && xpflow verify && xpflow gc &&"
                      " xpflow export last -o crate && xpflow reproduce last -o again");
    CHECK(project_has_file(project, "a/crate/ro-crate-metadata.json"));
    CHECK(project_has_file(project, "a/again"));
    CHECK(!project_has_file(project, "a/.xpflow") && !project_has_file(project, "a/b/.xpflow"));
    CHECK_CONTAINS(run_shell(project, "cd a && xpflow run w.yaml")->err, get_project_path(project, "w.yaml"));
}

TEST(a_path_in_an_override_means_what_was_typed)
{
    TestProject *project =
        create_workflow_project("params: {data: [x.csv], rate: ['0.5']}\n"
                                "tasks: [{id: t, inputs: {i: '{data}'}, outputs: {o: o},\n"
                                "         command: 'echo {rate} | cat {in.i} - > {out.o}'}]");
    run_shell_checked(project, "mkdir sub; echo top > x.csv; echo inner > sub/x.csv; xpflow run w.yaml");
    run_shell_checked(project, "cd sub; xpflow run ../w.yaml --set data=x.csv --set rate=0.25");
    CHECK_STR(read_result_file(project, "t/o"), "inner\n0.25\n");
    run_shell_checked(project, "cd sub; xpflow run ../w.yaml --set data=../x.csv");
    CHECK_STR(read_result_file(project, "t/o"), "top\n0.5\n");
}

TEST(a_git_work_tree_or_an_initialized_directory_is_a_project_of_its_own)
{
    TestProject *project = create_workflow_project(ECHO_WORKFLOW("a"));
    run_shell_checked(
        project, "xpflow run w.yaml; mkdir clone new; git init -q clone; cp w.yaml clone; cp w.yaml new");
    run_shell_checked(project,
                      "cd clone && xpflow run w.yaml && cd ../new && xpflow init && xpflow run w.yaml");
    CHECK(project_has_file(project, "clone/results/w/t/o") && project_has_file(project, "new/results/w/t/o"));
}

TEST(a_run_inside_one_of_its_own_tasks_fails_at_once)
{
    for (int clears_environment = 0; clears_environment < 2; clears_environment++) {
        TestProject *project = create_workflow_project(test_format_string(
            "tasks: [{id: t, command: '%s %s run other.yaml'}]",
            clears_environment ? "env -u XPFLOW_PROJECT" : "", get_build_path("bin/xpflow")));
        write_project_file(project, "other.yaml", ECHO_WORKFLOW("a"));
        const CommandResult *command_result = run_shell(project, "timeout 60 xpflow run w.yaml");
        CHECK_INT(command_result->status, 1);
        CHECK_CONTAINS(command_result->err, "from inside one of its own tasks");
    }
}

static TestProject *create_two_studies(void)
{
    TestProject *project = test_project_new();
    write_project_file(project, "a/study.yaml", ECHO_WORKFLOW("a"));
    write_project_file(project, "b/study.yaml", ECHO_WORKFLOW("b"));
    return project;
}

TEST(files_with_one_base_name_are_two_workflows)
{
    TestProject *project = create_two_studies();
    run_shell_checked(project,
                      "xpflow run ./a/study.yaml && xpflow run $PWD/b/study.yaml && xpflow gc --all");
    CHECK_STR(read_project_file(project, "results/study/t/o"), "a\n");
    CHECK_STR(read_project_file(project, "results/b-study/t/o"), "b\n");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow status a/study.yaml")->out, "Nothing to run");
    CHECK_CONTAINS(run_shell_checked(project, "cd b; xpflow status study.yaml")->out, "Nothing to run");
    CHECK_STR(format_json_path_value(run_shell_checked(project, "xpflow runs b/study.yaml --json")->json,
                                     "runs.0.workflow"),
              "b-study");
    run_shell_checked(project, "mv a moved; xpflow run b/study.yaml && xpflow run moved/study.yaml");
    CHECK_STR(run_shell_checked(project, "ls results; cat results/study/t/o")->out, "b-study\nstudy\na\n");
}

TEST(the_web_ui_tells_files_with_one_base_name_apart)
{
    TestProject *project = create_two_studies();
    ServeProcess *served = serve_start_process(project, "b/study.yaml");
    CHECK_STR(format_json_path_value(serve_wait_until_idle(served), "workflow"), "study");
    run_shell_checked(project, "xpflow run a/study.yaml");
    CHECK_STR(format_json_path_value(serve_wait_until_idle(served), "workflow"), "b-study");
    run_shell_checked(project, "xpflow run b/study.yaml");
    CHECK_CONTAINS(format_json_path_value(serve_wait_until_idle(served), "last_run"), "b/study.yaml");
    CHECK_CONTAINS(format_json_path_value(serve_get_json(served, "instance?instance=t"), "outputs"),
                   "results/b-study/t/o");
    serve_stop_process(served);
}
