/* The small examples and the tutorial do what they say. */
#include "tests/integration/engine_support.h"

#include "support/files.h"

#include <netinet/in.h>
#include <unistd.h>

static TestProject *run_example(const char *name)
{
    TestProject *project = test_project_new();
    run_shell_checked(project, "cp -r %s/. . && xpflow run workflow.yaml",
                      get_source_path(test_format_string("examples/%s", name)));
    CHECK_STR(get_instances_by_state(run_shell_checked(project, "xpflow run workflow.yaml --json"), "ran"),
              "");
    return project;
}

TEST(the_sweep_example_gathers_a_table)
{
    const Csv *table =
        csv_load_file(get_project_path(run_example("sweep"), "results/workflow/table/table.csv"));
    CHECK_INT(table->row_count, 4);
    CHECK_STR(csv_get_cell(table, csv_find_row(table, "tool", "cat"), "bytes"), "3893");
}

TEST(the_per_file_example_runs_only_a_new_file)
{
    TestProject *project = run_example("per-file");
    CHECK_STR(
        get_instances_by_state(
            run_shell_checked(project, "echo ten > texts/new.txt; xpflow run workflow.yaml --json"), "ran"),
        "count/texts/new.txt total");
    CHECK_STR(read_project_file(project, "results/workflow/total/total.txt"), "10\n");
}

TEST(an_included_hybrid_weighs_the_users_own_model)
{
    TestProject *project = run_example("include-hybrid");
    const Csv *table =
        csv_load_file(get_project_path(project, "results/workflow/study:test_features/fold=2/table.csv"));
    CHECK(csv_get_number(table, 0, "own") != csv_get_number(table, 1, "own"));
    CHECK_CONTAINS(read_project_file(project, "results/workflow/study:decide/fold=2/solution.csv"), ",w_own");
    CHECK_CONTAINS(read_project_file(project, "results/workflow/study:report/report.html"), "<svg");
}

TEST(the_undeclared_example_is_incremental)
{
    TestProject *project = run_example("undeclared");
    CHECK_CONTAINS(read_project_file(project, "out/counts"), "4 the");
    CHECK_STR(get_instances_by_state(
                  run_shell_checked(project, "rm out/counts; xpflow run workflow.yaml --json"), "ran"),
              "count");
}

TEST(the_model_settings_example_compares_three_models)
{
    const Csv *intervals = csv_load_file(
        get_project_path(run_example("model-settings"), "results/workflow/intervals/intervals.csv"));
    CHECK_INT(intervals->row_count, 3);
    CHECK_STR(csv_get_cell(intervals, 2, "model"), "ease-200");
}

static const char *find_unused_port(void)
{
    g_auto(Fd) fd = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    CHECK(bind(fd, (struct sockaddr *)&address, size) == 0 &&
          getsockname(fd, (struct sockaddr *)&address, &size) == 0);
    return test_format_string("%u", ntohs(address.sin_port));
}

/* A comment after an xpflow command is text that the command must print. */
TEST(the_tutorial_works_as_written)
{
    g_autofree char *page = files_read(get_source_path("docs/tutorial.md"), NULL, NULL);
    g_auto(GStrv) lines = g_strsplit(page, "\n", -1);
    g_autoptr(GString) script = g_string_new("set -e\ntrap 'kill $! 2>/dev/null || true' EXIT\n");
    bool inside = false;
    int expectations = 0;
    for (char **line = lines; *line; line++) {
        const char *comment = g_str_has_prefix(*line, "xpflow") ? strstr(*line, "  # ") : NULL;
        if (g_str_has_prefix(*line, "```"))
            inside = g_str_equal(*line, "```sh");
        else if (inside && comment)
            g_string_append_printf(script,
                                   "(%.*s) > ../said 2>&1 || true; grep -qF '%s' ../said || { echo 'not "
                                   "%s:'; cat ../said; exit 1; } >&2\n",
                                   (int)(comment - *line), *line, comment + 4, comment + 4);
        else if (inside)
            g_string_append_printf(script, "%s\n", *line);
        expectations += inside && comment;
    }
    g_string_replace(script, "7070", find_unused_port(), 0);
    TestProject *project = test_project_new();
    write_project_file(project, "tutorial.sh", script->str);
    CHECK(expectations > 10);
    CHECK_CONTAINS(
        run_shell_checked(
            project,
            "mkdir study && cd study && PATH=${PATH%%%%:*}:/usr/bin:/bin timeout 200 sh ../tutorial.sh")
            ->out,
        ".svg");
}
