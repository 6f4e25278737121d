#include "tests/integration/provenance/provenance_fixture.h"

#define SITE "env/lib/python3/site-packages/"

/* Installs a Python, a conda and an R package, as their managers would. Version 1 has one more module. */
static void install_packages(const TestProject *project, int version)
{
    run_shell_checked(
        project,
        "v=%d; rm -rf env; s=" SITE "; i=$s/fit_lib-$v.5.dist-info; r=env/lib/R/library/ranger;"
        "mkdir -p $s/fitlib $i env/conda-meta $r/R;"
        "printf 'Metadata-Version: 2.1\\r\\nName: fit-lib\\r\\nVersion: %%s.5\\r\\n' $v > $i/METADATA;"
        "for m in a b c d e $([ $v = 2 ] || echo old); do echo $v > $s/fitlib/$m.py; echo fitlib/$m.py,, >> "
        "$i/RECORD; done;"
        "echo $v > env/lib/libfast.so; echo 1 > env/lib/unused.so;"
        "echo '{\"files\": [\"lib/libfast.so\", \"lib/R/library/ranger/R/ranger\"]}' > "
        "env/conda-meta/lib-fast-$v.0-h1_0.json;"
        "echo '{\"files\": [\"lib/unused.so\"]}' > env/conda-meta/unused-$v.0-h1_0.json;"
        "printf 'Package: ranger\\nVersion: 0.17-1\\n' > $r/DESCRIPTION; echo 1 > $r/R/ranger",
        version);
}

static const char *run_in_project(const TestProject *project, const char *command)
{
    return run_shell(project, "cd p && xpflow %s", command)->out;
}

TEST(upgrade_is_named_by_package_and_the_record_keeps_the_old_version)
{
    TestProject *project = test_project_new();
    write_project_file(project, "p/w.yaml",
                       "tasks: [{id: t, command: 'sh fit.sh > {out.o}', outputs: {o: o}}]\n");
    write_project_file(
        project, "p/fit.sh",
        test_format_string("cd %s; cat " SITE
                           "fitlib/*.py env/lib/libfast.so env/lib/R/library/ranger/R/ranger\n",
                           project->root));
    install_packages(project, 1);
    run_in_project(project, "run w.yaml");
    CHECK_CONTAINS(run_in_project(project, "why results/w/t/o"),
                   "  packages  ranger 0.17-1, fit-lib 1.5, lib-fast 1.0\n");
    install_packages(project, 2);
    const char *status = run_in_project(project, "status w.yaml");
    CHECK_CONTAINS(status, "fit-lib 1.5 -> 2.5");
    CHECK_CONTAINS(status, "lib-fast 1.0 -> 2.0");
    CHECK_THAT(!strstr(status, "env/"), "a file is named: %s", status);
    CHECK_CONTAINS(run_in_project(project, "why results/w/t/o"),
                   "fit-lib 1.5 -> 2.5 since, lib-fast 1.0 -> 2.0 since, ranger 0.17-1\n");
    CHECK_CONTAINS(run_in_project(project, "reproduce 1 -o ../again"), "  fit-lib 1.5 -> 2.5\n");
    CHECK_CONTAINS(run_in_project(project, "export 1 -o ../crate"), "fit-lib 1.5 -> 2.5 since the run");
    CHECK_CONTAINS(read_project_file(project, "crate/ro-crate-metadata.json"), "pkg:pypi/fit-lib@1.5");
    run_in_project(project, "run w.yaml");
    const char *diff = run_in_project(project, "diff 1 2");
    CHECK_CONTAINS(diff, "  fit-lib 1.5 -> 2.5\n  lib-fast 1.0 -> 2.0\n");
    CHECK_THAT(!strstr(diff, "env/"), "a file is named: %s", diff);
}

TEST(edited_file_of_a_package_with_the_same_version_is_named)
{
    TestProject *project = create_workflow_project("tasks: [{id: t, command: 'cat " SITE
                                                   "fitlib/a.py > {out.o}', outputs: {o: o}}]\n");
    install_packages(project, 1);
    run_workflow(project, "");
    write_project_file(project, SITE "fitlib/a.py", "edited\n");
    CHECK_CONTAINS(get_workflow_status(project), "fitlib/a.py changed");
}

TEST(debian_packages_have_the_versions_that_dpkg_reports)
{
    if (!g_file_test("/var/lib/dpkg/status", G_FILE_TEST_EXISTS))
        test_skip("this system has no dpkg");
    TestProject *project =
        create_workflow_project("tasks: [{id: t, command: 'sed q w.yaml > {out.o}', outputs: {o: o}}]\n");
    run_workflow(project, "");
    const char *report = run_shell_checked(project, "xpflow why results/w/t/o --all")->out;
    CHECK_CONTAINS(report, run_shell_checked(project, "dpkg-query -W -f 'sed ${Version}' sed")->out);
    CHECK_CONTAINS(
        report,
        run_shell_checked(project, "dpkg-query -W -f 'libc6 ${Version}\\n' libc6 | head -1 | tr -d '\\n'")
            ->out);
}
