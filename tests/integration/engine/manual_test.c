#include "tests/integration/engine_support.h"

TEST(the_schema_accepts_every_shipped_workflow_and_finds_misspellings)
{
    TestProject *project = test_project_new();
    write_project_file(project, "check.py",
                       "import json, sys, jsonschema, yaml\n"
                       "schema = json.load(open('schema.json'))\n"
                       "jsonschema.Draft7Validator.check_schema(schema)\n"
                       "for file in sys.argv[1:]:\n"
                       "    print(file, *(e.message for e in "
                       "jsonschema.Draft7Validator(schema).iter_errors(yaml.safe_load(open(file)))))\n");
    write_project_file(project, "key.yaml", "tasks: [{id: a, command: x, retrys: 1}]");
    write_project_file(project, "setting.yaml", "tasks: [{id: a, builtin: folds, with: {kk: 1}}]");
    run_shell_checked(project, "xpflow manual schema > schema.json");
    const char *shipped = test_format_string("find %s %s -name '*.yaml' | sort", get_source_path("workflows"),
                                             get_source_path("examples"));
    CHECK_STR(run_shell_checked(project, PYTHON " check.py $(%s)", shipped)->out,
              run_shell_checked(project, "%s", shipped)->out);
    const char *found = run_shell_checked(project, PYTHON " check.py key.yaml setting.yaml")->out;
    CHECK_CONTAINS(found, "'retrys'");
    CHECK_CONTAINS(found, "'kk'");
}

TEST(bash_completes_commands_options_tasks_and_settings)
{
    static const char *const cases[][2] = {
        {"sta", "status"},     {"run w.yaml --keep", "--keep-going"}, {"run w.yaml tr", "train"},
        {"task fol", "folds"}, {"task folds strat", "strategy="},
    };
    TestProject *project = create_workflow_project("tasks: [{id: train, command: x}]");
    run_shell_checked(project, "xpflow manual bash > completion");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        CHECK_STR(
            run_shell_checked(
                project,
                "bash -c '. ./completion; COMP_WORDS=(xpflow %s); COMP_CWORD=$((${#COMP_WORDS[@]} - 1));"
                " _xpflow xpflow \"${COMP_WORDS[-1]}\" \"${COMP_WORDS[-2]}\"; printf %%s "
                "\"${COMPREPLY[*]}\"'",
                cases[i][0])
                ->out,
            cases[i][1]);
}

TEST(the_man_page_has_commands_keys_and_tasks)
{
    const char *page = run_shell_checked(test_project_new(), "xpflow manual man")->out;
    CHECK_CONTAINS(page, "\\-\\-keep\\-going");
    CHECK_CONTAINS(page, ".B \\&gather");
    CHECK_CONTAINS(page, ".B \\&folds");
}

TEST(the_reference_pages_match_the_tables)
{
    const CommandResult *command_result =
        run_shell(test_project_new(), "xpflow manual commands | diff - %s && xpflow manual tasks | diff - %s",
                  get_source_path("docs/command-line.md"), get_source_path("docs/tasks.md"));
    CHECK_THAT(command_result->status == 0, "run ./dev docs:\n%s%s", command_result->out,
               command_result->err);
}
