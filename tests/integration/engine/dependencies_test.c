/* Each way of reaching a file, with real programs: an unchanged project runs nothing, and after an edit the
 * result is that of a forced run. */
#include "tests/integration/engine_support.h"

#include <unistd.h>

#define UP_TO_DATE "Nothing to run: 1 cached.\n"
#define EDIT "echo new > data/a"
#define AS_NOBODY "setpriv --reuid 65534 --regid 65534 --clear-groups"

typedef struct {
    const char *setup, *command, *edit;
    const char *expected; /* the output after the edit; NULL if nothing must run */
} EditCase;

static TestProject *create_project(const char *command, const char *extra_keys)
{
    TestProject *project = create_workflow_project(test_format_string(
        "tasks:\n  - id: t\n    outputs: {x: x}\n    %s\n    command: |\n      exec > {out.x}; %s\n",
        extra_keys, command));
    write_project_file(project, "data/a", "old\n");
    return project;
}

static void check_edit_cases(const EditCase *cases, size_t case_count)
{
    for (const EditCase *row = cases; row < cases + case_count; row++) {
        TestProject *project = create_project(row->command, "");
        const char *status =
            run_shell_checked(project, "%s\nxpflow run w.yaml -q >&2 && xpflow status w.yaml", row->setup)
                ->out;
        CHECK_THAT(g_str_equal(status, UP_TO_DATE), "`%s` is not cached: %s", row->command, status);
        const char *command_result = get_instances_by_state(
            run_shell_checked(project, "%s\nxpflow run w.yaml --json", row->edit), "ran");
        const char *output = read_result_file(project, "t/x");
        CHECK_THAT(row->expected ? g_str_equal(output, row->expected) : !*command_result,
                   "after `%s`, `%s` gives '%s' and runs '%s'", row->edit, row->command, output,
                   command_result);
    }
}

TEST(paths_are_resolved_as_the_kernel_resolves_them)
{
    static const EditCase cases[] = {
        {"mkdir -p data/s v2/s; echo new > v2/a; ln -s data/s l", "cat l/../a", "ln -sfn v2/s l", "new\n"},
        {"mkdir -p d v2/s v2/data; echo new > v2/data/a", "cat d/../data/a", "rmdir d; ln -s v2/s d",
         "new\n"},
        {"ln -s data l; ln -s l/a m", "cat m", EDIT, "new\n"},
        {"ln -s b l", "cat l || echo none", "echo new > b", "new\n"},
        {"", "cat d/../data/a || echo none", "mkdir d", "old\n"},
        {"", "t=$(mktemp -d); ln -s $PWD/data $t/l; cat $t/l/a; rm -r $t", EDIT, "new\n"},
        {"", "ln -s $PWD/data {out.x}.l; cat {out.x}.l/a; rm {out.x}.l", EDIT, "new\n"},
        {"", "ln -sfn data l; cat l/a", EDIT, "new\n"},
        {"", "ln -sf $PWD/data/a {out.x}", EDIT, "new\n"},
        {"", "cd data; cat /proc/self/cwd/a", EDIT, "new\n"},
        {"", "exec 5< data; cat /dev/fd/5/a", EDIT, "new\n"},
        {"", "cat <(echo x) /dev/stdin < data/a", EDIT, "x\nnew\n"},
        {"", "test -L data/a && echo link || echo file", "mv data/a b; ln -s ../b data/a", "link\n"},
        {"", "find data -type d", "rm data/a; mkdir data/a", "data\ndata/a\n"},
        {"echo '#!./two' > one; printf '#!/bin/sh\\necho 1\\n' > two; echo '#!./one' > run; chmod +x one two "
         "run",
         "./run", "echo 'echo 2' >> two", "1\n2\n"},
    };
    check_edit_cases(cases, G_N_ELEMENTS(cases));
}

TEST(a_tasks_own_writes_hide_no_edit_and_cause_no_rerun)
{
    static const EditCase cases[] = {
        {"", "touch data/a; cat data/a", EDIT, "new\n"},
        {"", ": >> b; cat b", "echo new > b", "new\n"},
        {"", "test -e b || echo default > b; cat b", "echo new > b", "new\n"},
        {"", "test -e b || echo default > b; cat b", "rm b", NULL},
        {"", "cp -n data/a b || true; cat b", "echo new > b", "new\n"},
        {"echo 1 > b", "cp data/a b; cat b", "echo new > b", NULL},
        {"", "echo 1 > b; cat b", "echo new > b", NULL},
        {"", "mkdir -p d; ls d", "touch d/new", "new\n"},
        {"mkdir d", "mkdir -p d; echo 1 > d/log", "rm -r d", NULL},
        {"", "echo 1 > d/log && echo written || true", "mkdir d", "written\n"},
        {"mkdir d", "echo 1 > d/log || echo failed", "rm -r d", "failed\n"},
        {"mkdir d", "echo 1 > d/log || echo failed; mkdir -p d", "rm -r d", "failed\n"},
        {"", "echo 1 > b || echo failed", "rm b; mkdir b", "failed\n"},
        {"mkdir d", "mkdir d || echo exists; test -d d", "rmdir d", ""},
        {"", "ln -sfT data l || echo failed", "rm l; mkdir l", "failed\n"},
        {"", "rmdir data || echo failed", "rm data/a", ""},
        {"", "test -e l/b && echo found || ln -sfn data l", "touch data/b", "found\n"},
        {"", "mv data/a d/a || echo failed", "mkdir d", ""},
        {"", "mv data busy; cat busy/a; mv busy data", EDIT, "new\n"},
        {"", "mv data/a b; cat b; mv b data/a", EDIT, "new\n"},
        {"", "ln data/a b; cat b; rm b", EDIT, "new\n"},
        {"", "cat data/a; chown -R $(id -u):$(id -g) data; chmod -R g+w data", EDIT, "new\n"},
        {"", "mkfifo p; cat data/a > p & cat p; wait; rm p", EDIT, "new\n"},
        {"chmod 644 data/a", "stat -c %a data/a", "chmod 600 data/a", "600\n"},
        {"truncate -s 1T big", "stat -c %s big", "truncate -s 1G big", "1073741824\n"},
    };
    check_edit_cases(cases, G_N_ELEMENTS(cases));
}

TEST(a_sqlite_database_counts_with_its_write_ahead_log)
{
    /* The writer exits without a checkpoint, so its row is only in the log. */
    const char *insert = PYTHON " -c \"import os, sqlite3; c = sqlite3.connect('db', isolation_level=None); "
                                "c.execute('insert into t values (1)'); os._exit(0)\"";
    const char *create = PYTHON " -c \"import sqlite3; c = sqlite3.connect('db'); "
                                "c.executescript('pragma journal_mode=wal; create table t (x)'); c.close()\"";
    const char *query = PYTHON " -c \"import sqlite3; c = sqlite3.connect('file:db?mode=%s', uri=True); "
                               "print(*c.execute('select count(*) from t')); c.close()\"";
    const EditCase cases[] = {
        {create, test_format_string(query, "rw"), insert, "(1,)\n"},
        {create, test_format_string(query, "ro"), "rm db-wal db-shm", NULL},
        {test_format_string("%s; %s", create, insert), test_format_string(query, "ro"), insert, "(2,)\n"},
    };
    check_edit_cases(cases, G_N_ELEMENTS(cases));
}

TEST(a_scan_for_package_metadata_is_no_listing_of_the_project)
{
#define SCRIPT(code) \
    "mkdir src; touch src/m.py; printf 'import os, sys, importlib.metadata as d\\n" code "\\n' > s.py"
    static const EditCase cases[] = {
        {SCRIPT("d.entry_points(); sys.path.insert(0, os.path.abspath(\"src\")); import m; d.entry_points()"),
         PYTHON " -B s.py", "touch note src/note", NULL},
        {SCRIPT("sys.path.append(os.path.abspath(\"src\")); import m, json; d.entry_points()"),
         PYTHON " -B s.py", "touch note src/note", NULL},
        {SCRIPT("s = os.path.abspath(\"src\"); sys.path.append(s); import m, json; d.entry_points()\\n"
                "print(os.path.isdir(s) and len(os.listdir(s)))"),
         PYTHON " -B s.py", "touch src/note", "2\n"},
        {SCRIPT("n = len(os.listdir(sys.path[0] + \"/src/..\")); d.entry_points(); print(\"note\" in "
                "os.listdir())"),
         PYTHON " -B s.py", "touch note", "True\n"},
        {"touch own.py; " SCRIPT("open(\"log\", \"w\"); d.entry_points(); d.entry_points(); import own"),
         PYTHON " -B s.py", "touch note", NULL},
        {"mkdir -p lib/python3; echo 'v = 1' > lib/python3/m.py; touch -d 2020-01-01 lib/python3/m.py",
         "PYTHONPATH=lib/python3 " PYTHON " -c 'import m; print(m.v)'",
         "echo 'v = 2' > lib/python3/m.py; touch -d 2020-01-01 lib/python3/m.py", "2\n"},
    };
    check_edit_cases(cases, G_N_ELEMENTS(cases));
}

TEST(ignored_paths_are_no_dependencies)
{
    TestProject *project = create_project("cat data/a l/b c", "ignore: [data, 'l/*']");
    run_shell_checked(project,
                      "mkdir d; ln -s d l; touch d/b c; xpflow run w.yaml; echo new | tee data/a d/b");
    CHECK_STR(get_workflow_status(project), UP_TO_DATE);
    write_project_file(project, "c", "new");
    CHECK_CONTAINS(get_workflow_status(project), "c changed");
}

TEST(a_search_of_results_depends_on_upstream_tasks_only)
{
    const char *workflow =
        "params: {k: [1, 2]}\ntasks:\n"
        "- {id: a, command: 'echo {k} > {out.o}', outputs: {o: score}}\n"
        "- {id: other, command: 'echo {k} > {out.o}', outputs: {o: o}}\n"
        "- {id: all, command: 'find %s -name score -size +0 | wc -l > {out.o}', deps: [%s], outputs: {o: "
        "o}}\n"
        "- {id: last, command: 'cp {in.o} {out.o}', inputs: {o: all.o}, outputs: {o: o}}\n%s";
    for (const char *const *top = (const char *const[]){".", "results", NULL}; *top; top++) {
        TestProject *project = create_workflow_project(test_format_string(workflow, *top, "a", ""));
        run_workflow(project, "");
        CHECK_STR(run_workflow(project, ""), "");
        run_workflow(project, "--set k=1,2,3");
        CHECK_STR(read_result_file(project, "all/o"), "3\n");
        CHECK_STR(run_workflow(project, "--set k=1,2,3"), "");
        write_project_file(project, "w.yaml",
                           test_format_string(workflow, *top, "a, b",
                                              "- {id: b, command: 'echo > {out.o}', outputs: {o: score}}\n"));
        run_workflow(project, "--set k=1,2,3");
        CHECK_STR(read_result_file(project, "all/o"), "4\n");
    }
}

static const char *run_with_home(const TestProject *project, const TestProject *homes, const char *home)
{
    return get_instances_by_state(
        run_shell_checked(project, "HOME=%s/%s xpflow run w.yaml --json", homes->root, home), "ran");
}

TEST(paths_under_home_follow_home_unless_the_task_spells_them_out)
{
    TestProject *homes = test_project_new();
    run_shell_checked(homes, "mkdir a b c; echo 1 | tee a/rc b/rc; echo 2 > c/rc; ln -s b linked");
    TestProject *project = create_project("cat ~/rc", "");
    CHECK_STR(run_with_home(project, homes, "linked"), "t");
    CHECK_STR(run_with_home(project, homes, "a"), "");
    CHECK_STR(run_with_home(project, homes, "c"), "t");
    CHECK_STR(read_result_file(project, "t/x"), "2\n");

    run_shell_checked(project, "cp -r %s/a %s/c .", homes->root, homes->root);
    run_shell_checked(project, "rm -r .xpflow; HOME=$PWD/a xpflow run w.yaml; HOME=$PWD/c xpflow run w.yaml");
    CHECK_STR(read_result_file(project, "t/x"), "2\n");

    project = create_project("sh s.sh", "");
    write_project_file(project, "s.sh", test_format_string("cat %s/a/rc\n", homes->root));
    CHECK_STR(run_with_home(project, homes, "a"), "t");
    CHECK_STR(run_with_home(project, homes, "c"), "");
    write_project_file(homes, "a/rc", "3\n");
    CHECK_STR(run_with_home(project, homes, "b"), "t");
}

TEST(an_equal_environment_at_another_prefix_runs_nothing)
{
    TestProject *prefixes = test_project_new();
    write_project_file(prefixes, "a/bin/tool", "#!/bin/sh\ncat \"${0%/*}/../lib/table\"\n");
    run_shell_checked(prefixes,
                      "mkdir a/conda-meta a/lib; echo 1 > a/lib/table; chmod +x a/bin/tool; cp -a a b");
    TestProject *project = create_project("tool", "");
    const char *run = "PATH=%s/%s/bin:$PATH xpflow run w.yaml --json";
    CHECK_STR(get_instances_by_state(run_shell_checked(project, run, prefixes->root, "a"), "ran"), "t");
    CHECK_STR(get_instances_by_state(run_shell_checked(project, run, prefixes->root, "b"), "ran"), "");
    write_project_file(prefixes, "b/lib/table", "2\n");
    run_shell_checked(project, run, prefixes->root, "b");
    CHECK_STR(read_result_file(project, "t/x"), "2\n");
}

TEST(a_change_of_permissions_that_the_task_would_notice_counts)
{
    static const EditCase cases[] = {
        {"chmod 000 data/a", "cat data/a || echo denied", "chmod 644 data/a", "old\n"},
        {"chmod 000 data", "cat data/a || echo denied", "chmod 755 data", "old\n"},
        {"chmod 111 data", "ls data || echo denied", "chmod 755 data", "a\n"},
        {"chmod 555 data", "echo > data/b && echo written || true", "chmod 777 data", "written\n"},
        {"true", "cat data/a || echo denied", "chmod 000 data/a", "denied\n"},
    };
    TestProject *tools = test_project_new();
    run_shell_checked(tools, "mkdir bin && cp %s bin && cp -r %s . && chmod -R a+rX .",
                      get_build_path("bin/xpflow"), get_build_path("lib"));
    const char *run = test_format_string("%s %s/bin/xpflow run w.yaml --json",
                                         geteuid() == 0 ? AS_NOBODY : "", tools->root);
    for (const EditCase *row = cases; row < cases + G_N_ELEMENTS(cases); row++) {
        TestProject *project = create_project(row->command, "");
        run_shell_checked(project, "chmod -R a+rwX . && %s && %s", row->setup, run);
        CHECK_STR(get_instances_by_state(run_shell_checked(project, "%s", run), "ran"), "");
        run_shell_checked(project, "%s && %s", row->edit, run);
        CHECK_STR(read_result_file(project, "t/x"), row->expected);
    }
}
