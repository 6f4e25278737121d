#include "tests/support/test_project.h"

/* The names of the tasks whose version changes when `file` does. */
static const char *list_affected_tasks(const TestProject *project, const char *file)
{
    return run_shell_checked(
               project,
               "cp after.c before.c && echo >> %s && sh generate.sh && "
               "diff before.c after.c | sed -n 's/^> *{&task_\\([a-z_]*\\).*/\\1/p' | sort | xargs",
               file)
        ->out;
}

TEST(a_builtin_version_covers_only_the_sources_that_it_uses)
{
    TestProject *project = test_project_new();
    write_project_file(project, "generate.sh",
                       test_format_string("cmake -DROOT=$PWD -DOUTPUT=after.c -P '%s'",
                                          get_source_path("cmake/SourceDigest.cmake")));
    run_shell_checked(project, "cp -r '%s' '%s' . && sh generate.sh", get_source_path("tasks"),
                      get_source_path("support"));
    CHECK_STR(list_affected_tasks(project, "tasks/plots/draw/svg.c"), "report visualize\n");
    CHECK_STR(list_affected_tasks(project, "support/shell_scanner.c"), "\n");
    const char *after_model_edit = list_affected_tasks(project, "tasks/models/linear/ease.c");
    CHECK_CONTAINS(after_model_edit, "recommend");
    CHECK(!strstr(after_model_edit, "folds"));
    CHECK_CONTAINS(list_affected_tasks(project, "support/error.c"), "folds");
}
