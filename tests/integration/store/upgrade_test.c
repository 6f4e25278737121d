/* A project that xpflow 0.2.0 made opens with all of its history, and its simple commands stay cached. */
#include "tests/integration/engine_support.h"

static TestProject *create_format_1_project(void)
{
    TestProject *project = test_project_new();
    write_project_file(project, "unpack.py",
                       "import pathlib, sqlite3, sys\n"
                       "pathlib.Path('.xpflow').mkdir()\n"
                       "index = sqlite3.connect('.xpflow/index.sqlite')\n"
                       "index.executescript(pathlib.Path(sys.argv[1]).read_text())\n"
                       "for name, text in index.execute('SELECT * FROM fixture_files').fetchall():\n"
                       "    pathlib.Path(name).parent.mkdir(parents=True, exist_ok=True)\n"
                       "    pathlib.Path(name).write_text(text)\n"
                       "index.executescript('DROP TABLE fixture_files')\n");
    run_shell_checked(project, "python3 unpack.py '%s'",
                      get_source_path("tests/integration/store/project-0.2.0.sql"));
    return project;
}

TEST(only_commands_whose_meaning_changed_run_after_the_upgrade)
{
    TestProject *project = create_format_1_project();
    CHECK_STR(get_instances_by_state(run_shell_checked(project, "xpflow status w.yaml --json"), "run"),
              "count");
    CHECK_STR(run_workflow(project, ""), "count");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(read_result_file(project, "sort/n=1/rows.txt"), "b\nz\n");
    run_shell_checked(project, "xpflow verify");
}

TEST(history_pins_and_earlier_results_survive_the_upgrade)
{
    TestProject *project = create_format_1_project();
    CHECK_INT((long long)json_array_size(
                  json_object_get(run_shell_checked(project, "xpflow runs --json")->json, "runs")),
              2);
    CHECK_CONTAINS(run_shell_checked(project, "xpflow diff first 2")->out, "extra.txt");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow why results/w/sort/n=2/rows.txt")->out, "data-2.txt");
    run_shell_checked(project, "xpflow gc --older-than 0s && rm -r results && echo a > extra.txt");
    CHECK_STR(run_workflow(project, "sort"), "");
    CHECK_STR(read_result_file(project, "sort/n=2/rows.txt"), "a\nc\n");
}

TEST(a_result_without_recorded_side_outputs_reruns_once_they_are_overwritten)
{
    TestProject *project = create_format_1_project();
    CHECK_STR(run_workflow(project, "eval --set lr=2"), "train/2 eval");
    CHECK_STR(run_workflow(project, "eval"), "train/1");
    CHECK_STR(read_result_file(project, "eval/model.txt"), "model-1\n");
}
