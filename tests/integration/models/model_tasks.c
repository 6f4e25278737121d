#include "tests/integration/models/model_tasks.h"

const TestProject *models_create_project(void)
{
    const TestProject *project = test_project_new();
    run_shell_checked(project, "xpflow-task synthesize users=150 items=120 ratings=4000 -o . && "
                               "xpflow-task folds ratings=ratings.csv -o .");
    return project;
}

const char *models_run_task(const TestProject *project, const char *arguments, const char *file)
{
    run_shell_checked(project, "xpflow-task %s -o out", arguments);
    return read_project_file(project, test_format_string("out/%s", file));
}

void models_check_rejected(const TestProject *project, const char *arguments, const char *expected_message)
{
    const CommandResult *result = run_shell(project, "xpflow-task %s -o refused", arguments);
    CHECK_CONTAINS(result->err, expected_message);
    CHECK_INT(result->status, EXIT_BAD_INPUT);
}

double models_evaluate_metric(const TestProject *project, const char *arguments)
{
    run_shell_checked(project, "xpflow-task evaluate %s -o measured", arguments);
    return csv_get_number(csv_load_file(get_project_path(project, "measured/summary.csv")), 0, "value");
}
