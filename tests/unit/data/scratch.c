#include "tests/unit/data/scratch.h"

const char *scratch_create_file(const char *text)
{
    TestProject *project = test_project_new();
    write_project_file(project, "in.txt", text);
    return get_project_path(project, "in.txt");
}

const char *scratch_create_filtered_file(const char *text, const char *filter)
{
    TestProject *project = test_project_new();
    write_project_file(project, "plain", text);
    run_shell_checked(project, "(%s) < plain > in.txt", filter);
    return get_project_path(project, "in.txt");
}
