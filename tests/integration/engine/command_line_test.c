#include "tests/integration/engine_support.h"

TEST(init_writes_a_workflow_that_runs_and_overwrites_nothing)
{
    TestProject *project = test_project_new();
    run_shell_checked(project, "xpflow init && xpflow run workflow.yaml");
    const Csv *table = csv_load_file(get_project_path(project, "results/workflow/summary/table.csv"));
    CHECK_INT(table->row_count, 6);
    CHECK_NEAR(csv_get_number(table, 5, "pi"), G_PI, 0.05);
    write_project_file(project, "workflow.yaml", "mine");
    CHECK_INT(run_shell(project, "xpflow init")->status, 2);
    CHECK_STR(read_project_file(project, "workflow.yaml"), "mine");
}

TEST(invalid_usage_exits_with_2_and_suggests_the_fix)
{
    static const char *const cases[][2] = {
        {"rnu w.yaml", "did you mean 'run'?"},
        {"w.yaml", "did you mean `xpflow run w.yaml`?"},
        {"run", "usage: xpflow run FILE"},
        {"run w.yaml --keepgoing", "did you mean '--keep-going'?"},
        {"run w.yaml -j many", "--jobs takes an integer"},
        {"run w.yaml --set", "--set needs a value: --set NAME=V1,V2"},
        {"run w.yaml -j", "-j needs a value: --jobs"},
        {"run w.yaml fold=2", "write --set fold=2"},
        {"run w.yaml --dry-run", "`xpflow status` is the dry run"},
        {"run w.yaml --set 'fold=[1,2]'", "without brackets"},
        {"run w.yaml --set fold=1,2 train/2", "they are named like train/fold=1"},
        {"-j 2 run w.yaml", "the command comes before -j"},
        {"run w.yaml --set fodl=1", "no param named 'fodl'; did you mean 'fold'?"},
        {"run w.yaml --force trian", "did you mean 'train'?"},
        {"run w.yaml --recipe r", "has no recipe 'r'"},
        {"run none.yaml", "there is no workflow none.yaml; choose from w.yaml"},
        {"graph w.yaml --format gif", "there is no format 'gif'"},
        {"task flods", "did you mean 'folds'?"},
        {"log train", "there is no log for train"},
    };
    TestProject *project =
        create_workflow_project("params: {fold: 1}\ntasks: [{id: train, command: 'echo {fold}'}]");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const CommandResult *command_result = run_shell(project, "xpflow %s", cases[i][0]);
        CHECK_CONTAINS(command_result->err, cases[i][1]);
        CHECK_INT(command_result->status, 2);
    }
}

TEST(a_bare_name_resolves_to_the_local_copy_before_the_shipped_workflow)
{
    TestProject *project = test_project_new();
    CHECK_CONTAINS(run_shell_checked(project, "xpflow graph starter")->out, "estimate");
    write_project_file(project, "starter.yaml", "tasks: [{id: mine, command: 'true'}]");
    CHECK_CONTAINS(run_shell_checked(project, "mkdir starter; xpflow graph starter")->out, "mine");
}

TEST(a_missing_input_error_has_a_suggestion)
{
    static const char *const cases[][2] = {
        {"a", "written like a.table"},
        {"a.table.csv", "written like a.table"},
        {"table.csv", "written like a.table"},
        {"'{data}'", "--set data=PATH"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        TestProject *project = create_workflow_project(
            test_format_string("params: {data: data.csv}\n"
                               "tasks:\n"
                               "  - {id: a, command: 'true', outputs: {table: table.csv}}\n"
                               "  - {id: b, command: 'true', inputs: {i: %s}}\n",
                               cases[i][0]));
        CHECK_CONTAINS(run_workflow_unchecked(project, "")->err, cases[i][1]);
    }
}

TEST(tasks_that_an_override_leaves_without_instances_are_named)
{
    TestProject *project = create_workflow_project(
        "params: {k: [1, 2]}\n"
        "tasks:\n"
        "  - {id: a, command: 'echo {k} > {out.o}', outputs: {o: o}, exclude: [{k: 2}]}\n"
        "  - {id: report, command: 'true', inputs: {i: a.o}, gather: k}\n");
    CHECK(!strstr(run_workflow_unchecked(project, "")->err, "exclude"));
    CHECK_CONTAINS(run_workflow_unchecked(project, "--set k=2")->err,
                   "`exclude` leaves nothing to run of a, report");
}

TEST(every_command_in_the_overview_has_help)
{
    TestProject *project = test_project_new();
    g_auto(GStrv) names = g_strsplit(
        run_shell_checked(project, "xpflow --help | awk '/^  [a-z]/ { printf \"%%s \", $1 }'")->out, " ", -1);
    CHECK(g_strv_length(names) > 6);
    for (char **name = names; **name; name++)
        CHECK_CONTAINS(run_shell_checked(project, "xpflow help %s", *name)->out,
                       test_format_string("usage: xpflow %s", *name));
}

TEST(the_graph_is_shown_in_each_format)
{
    TestProject *project =
        create_workflow_project("params: {k: [1, 2]}\n"
                                "tasks:\n"
                                "  - {id: 'a \"<b>', command: 'echo {k} > {out.x}', outputs: {x: x}}\n"
                                "  - {id: c, command: 'cat {in.x}', inputs: {x: 'a \"<b>.x'}, gather: k}\n");
    const json_t *last = json_array_get(
        json_object_get(run_shell_checked(project, "xpflow graph w.yaml --format json")->json, "tasks"), 2);
    CHECK_STR(register_cleanup(json_dumps(last, JSON_COMPACT), free),
              "{\"task\":\"c\",\"recipe\":null,\"params\":{},\"command\":\"cat "
              "results/w/a%20%22%3Cb%3E/k=1/x results/w/a%20%22%3Cb%3E/k=2/x\",\"deps\":[0,1]}");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow graph w.yaml --format dot")->out, "n0 -> n1");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow graph w.yaml --format svg")->out,
                   ">a &quot;&lt;b&gt;</text>");
    CHECK(!project_has_file(project, ".xpflow"));
}

TEST(a_terminal_gets_a_live_display_and_a_pipe_plain_lines)
{
    TestProject *project =
        create_workflow_project("tasks: [{id: nap, command: 'sleep 0.4; printf \"\\033[2Jawake\\n\"'}]");
    const char *screen =
        run_shell_checked(project, "TERM=xterm script -qec 'xpflow run w.yaml' /dev/null")->out;
    CHECK_CONTAINS(screen, "] 0/1, 1 running");
    const CommandResult *piped = run_shell_checked(project, "xpflow run w.yaml");
    CHECK_CONTAINS(piped->err, "[1/1] ran nap");
    CHECK_CONTAINS(piped->err, "    | awake\n");
    CHECK(!strchr(piped->err, '\033') && !*piped->out);
}

TEST(built_ins_are_checked_before_anything_runs)
{
    static const char *const cases[][2] = {
        {"builtin: flods", "w.yaml:4:14: there is no built-in task 'flods'; did you mean 'folds'?"},
        {"builtin: folds", "needs the input 'ratings'"},
        {"builtin: folds\n    inputs: {ratings: w.yaml}\n    with: {k: many}",
         "w.yaml:6:12: setting 'k': 'many' is not a number"},
        {"builtin: folds\n    inputs: {rating: w.yaml}",
         "w.yaml:5:14: 'folds' has no input 'rating'; did you mean 'ratings'?"},
        {"builtin: recommend\n    inputs: {train: w.yaml}\n    with: {model: popular, l2: 5}",
         "w.yaml:6:28: the setting 'l2' has no effect"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        TestProject *project = create_workflow_project(test_format_string(
            "tasks:\n  - {id: first, command: touch began}\n  - id: t\n    %s\n", cases[i][0]));
        const CommandResult *command_result = run_workflow_unchecked(project, "");
        CHECK_CONTAINS(command_result->err, cases[i][1]);
        CHECK(command_result->status == 2 && !project_has_file(project, "began"));
    }
}

TEST(a_built_in_is_keyed_on_its_settings_with_the_defaults_filled_in)
{
    const char *workflow = "tasks: [{id: t, builtin: synthesize, with: {users: %s, items: 30%s}}]";
    TestProject *project = create_workflow_project(test_format_string(workflow, "20", ""));
    CHECK_STR(run_workflow(project, ""), "t");
    write_project_file(project, "w.yaml", test_format_string(workflow, "020", ", seed: 1"));
    CHECK_STR(run_workflow(project, ""), "");
    write_project_file(project, "w.yaml", test_format_string(workflow, "20", ", seed: 2"));
    CHECK_CONTAINS(get_workflow_status(project), "the setting 'seed' changed from 1 to 2");
}

TEST(input_over_the_limits_is_rejected_immediately_in_bounded_memory)
{
    TestProject *project = test_project_new();
    GString *bomb = g_string_new("x-0: &a0 [x, x, x, x, x, x, x, x, x, x]\n");
    for (int i = 1; i < 20; i++)
        g_string_append_printf(bomb, "x-%d: &a%d [*a%d, *a%d, *a%d, *a%d, *a%d]\n", i, i, i - 1, i - 1, i - 1,
                               i - 1, i - 1);
    write_project_file(project, "bomb.yaml", register_cleanup(g_string_free(bomb, FALSE), g_free));
    write_project_file(project, "deep.yaml", register_cleanup(g_strnfill(1000000, '['), g_free));
    write_project_file(
        project, "sweep.yaml",
        "params: {a: &r {range: [1, 1000]}, b: *r, c: *r, d: *r}\ntasks: [{id: t, command: 'echo "
        "{a} {b} {c} {d}'}]");
    write_project_file(project, "range.yaml",
                       "params: {a: {range: [1, 1000000000000]}}\ntasks: [{id: t, command: 'echo {a}'}]");
    write_project_file(
        project, "square.yaml",
        "params: {a: &r {range: [1, 1000000]}, b: *r}\ntasks: [{id: t, command: 'echo {a} {b}'}]");
    static const char *const cases[][2] = {
        {"square.yaml", "the sweep has 1000000000000 instances"},
        {"bomb.yaml", "with its aliases written out, this has over 10000000 values"},
        {"deep.yaml", "nested more than 64 deep"},
        {"sweep.yaml", "the sweep has 1000000000000 instances; the limit is 5000000"},
        {"range.yaml", "this range has 1000000000000 values"},
        {"/dev/zero", "larger than 64 MiB"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const CommandResult *command_result =
            run_shell(project, "%s xpflow run %s", format_memory_limit(400), cases[i][0]);
        CHECK_CONTAINS(command_result->err, cases[i][1]);
        CHECK_INT(command_result->status, 2);
    }
}

TEST(an_unbounded_line_is_rejected_in_bounded_memory)
{
    static const char *const cases[][2] = {
        {"run /dev/stdin", "larger than 64 MiB"},
        {"task preprocess ratings=/dev/stdin -o .", "longer than the limit of 16 MiB"},
        {"task ci per_user=/dev/stdin -o .", "longer than the limit of 16 MiB"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const CommandResult *command_result = run_shell(
            test_project_new(), "yes | tr -d '\\n' | (%s xpflow %s)", format_memory_limit(400), cases[i][0]);
        CHECK_CONTAINS(command_result->err, cases[i][1]);
        CHECK_INT(command_result->status, 2);
    }
}
