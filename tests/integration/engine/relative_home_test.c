/* A $HOME that is reached from the project directory. */
#include "tests/integration/engine_support.h"

static const char *run_with_home_value(const TestProject *project, const char *home)
{
    return get_instances_by_state(run_shell_checked(project, "HOME=%s xpflow run w.yaml --json", home),
                                  "ran");
}

TEST(a_home_that_is_relative_to_the_project_reruns_when_it_changes)
{
    TestProject *homes = test_project_new();
    run_shell_checked(homes, "mkdir a b empty; echo 1 > a/rc; echo 2 > b/rc");
    const char *const prefixes[] = {"$PWD/", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        TestProject *project = create_workflow_project(
            "tasks:\n  - {id: t, command: 'cat ~/rc > {out.o} || echo none > {out.o}', outputs: {o: o}}\n");
        const char *parent = test_format_string("%s$(realpath --relative-to=. %s)", prefixes[i], homes->root);
        run_with_home_value(project, test_format_string("%s/empty", homes->root));
        CHECK_STR(read_result_file(project, "t/o"), "none\n");
        run_with_home_value(project, test_format_string("%s/a", parent));
        CHECK_STR(read_result_file(project, "t/o"), "1\n");
        run_with_home_value(project, test_format_string("%s/b", parent));
        CHECK_STR(read_result_file(project, "t/o"), "2\n");
        CHECK_STR(run_with_home_value(project, test_format_string("%s/b", parent)), "");
        run_with_home_value(project, test_format_string("%s/a", homes->root));
        CHECK_STR(read_result_file(project, "t/o"), "1\n");
    }
}
