/* What a task really touches decides whether its result is current. */
#include "tests/integration/engine_support.h"

#include <unistd.h>

static TestProject *create_task_project(const char *command)
{
    return create_workflow_project(test_format_string(
        "tasks:\n  - id: t\n    outputs: {x: x}\n    command: |\n      (%s) > {out.x}\n", command));
}

static void check_becomes_cached(const TestProject *project)
{
    CHECK_STR(run_workflow(project, ""), "t");
    CHECK_STR(get_workflow_status(project), "Nothing to run: 1 cached.\n");
}

static void check_rerun(const TestProject *project, const char *change, const char *reason)
{
    run_shell_checked(project, "%s", change);
    CHECK_CONTAINS(get_workflow_status(project), reason);
    check_becomes_cached(project);
}

static void check_no_rerun(const TestProject *project, const char *change)
{
    run_shell_checked(project, "%s", change);
    CHECK_STR(get_workflow_status(project), "Nothing to run: 1 cached.\n");
}

TEST(an_undeclared_script_its_interpreter_and_its_config_are_dependencies)
{
    TestProject *elsewhere = test_project_new();
    run_shell_checked(elsewhere, "cp /bin/sh shell; echo 1 > data");
    TestProject *project = create_task_project("./run.sh");
    write_project_file(project, "run.sh",
                       test_format_string("#!%s/shell\ncd conf && cat settings %s/data | sort\n",
                                          elsewhere->root, elsewhere->root));
    run_shell_checked(project, "chmod +x run.sh; mkdir conf; echo a > conf/settings");
    check_becomes_cached(project);
    check_rerun(project, "echo '# edited' >> run.sh", "run.sh changed");
    check_rerun(project, "echo b > conf/settings", "conf/settings changed");
    check_rerun(project, test_format_string("echo 2 > %s/data", elsewhere->root), "/data changed");
    check_rerun(project, test_format_string("echo >> %s/shell", elsewhere->root), "/shell changed");
    check_no_rerun(project, "echo hello > README.md; echo x > conf/other; touch run.sh");
    CHECK_STR(read_result_file(project, "t/x"), "2\nb\n");
}

TEST(creating_a_path_that_the_task_found_missing_reruns_it)
{
    TestProject *project = create_task_project("cat local.cfg 2>/dev/null || true; cat data/*.txt");
    write_project_file(project, "data/a.txt", "a");
    check_becomes_cached(project);
    check_rerun(project, "printf b > data/b.txt", "the list of files in data/ changed");
    check_rerun(project, "printf c > local.cfg", "local.cfg was created");
    check_rerun(project, "rm data/a.txt", "data/a.txt was deleted");
    CHECK_STR(read_result_file(project, "t/x"), "cb");
}

TEST(a_listing_of_the_project_excludes_results_and_state)
{
    TestProject *project = create_task_project("echo *; echo left > scratch");
    check_becomes_cached(project);
    check_no_rerun(project, "mkdir -p results/other .git");
    check_rerun(project, "touch new", "the list of files in the project directory changed");
}

TEST(a_walk_of_the_whole_project_does_not_depend_on_results)
{
    TestProject *project = create_task_project("find . -name '*.txt' -size +0");
    write_project_file(project, "deep/er/a.txt", "a");
    check_becomes_cached(project);
    check_rerun(project, "echo b > deep/b.txt", "the list of files in deep/ changed");
    project = create_task_project("ls; cat results/*.csv");
    write_project_file(project, "results/a.csv", "a");
    run_workflow(project, "");
    check_rerun(project, "echo b > results/b.csv", "the list of files in results/ changed");
}

TEST(a_retargeted_symlink_reruns_the_task)
{
    TestProject *project = create_task_project("cd current && grep -r . .");
    run_shell_checked(project, "mkdir v1 v2; echo 1 > v1/f; echo 2 > v2/f; ln -s v1 current");
    check_becomes_cached(project);
    check_rerun(project, "ln -sfn v2 current", "current has a different symlink target");
    CHECK_STR(read_result_file(project, "t/x"), "./f:2\n");
}

TEST(another_executable_on_path_reruns_the_task_and_an_equivalent_path_does_not)
{
    TestProject *tools = test_project_new();
    run_shell_checked(tools, "mkdir one two none; for d in one two; do printf '#!/bin/sh\\necho %%s\\n' $d > "
                             "$d/tool; chmod +x $d/tool; done");
    TestProject *project = create_task_project("tool");
    const char *run = "PATH=%s/%s:%s/one:$PATH xpflow run w.yaml --json";
    CHECK_STR(get_instances_by_state(run_shell_checked(project, run, tools->root, "one", tools->root), "ran"),
              "t");
    CHECK_STR(
        get_instances_by_state(run_shell_checked(project, run, tools->root, "none", tools->root), "ran"), "");
    CHECK_STR(
        get_instance_field(run_shell_checked(project, run, tools->root, "two", tools->root), "t", "reason"),
        "tool resolves to a different directory on PATH");
    CHECK_STR(read_result_file(project, "t/x"), "two\n");
}

TEST(editing_a_python_module_reruns_only_the_task_that_imports_it)
{
    TestProject *project =
        create_workflow_project("tasks:\n"
                                "  - {id: a, command: '" PYTHON " a.py > {out.x}', outputs: {x: x}}\n"
                                "  - {id: b, command: '" PYTHON " b.py > {out.x}', outputs: {x: x}}\n");
    write_project_file(project, "a.py", "import json\nfrom pkg import helper\nprint(helper.VALUE)\n");
    write_project_file(project, "b.py", "import json\nprint(2)\n");
    write_project_file(project, "pkg/__init__.py", "");
    write_project_file(project, "pkg/helper.py", "VALUE = 1\n");
    CHECK_STR(run_workflow(project, ""), "a b");
    CHECK_STR(run_workflow(project, ""), "");
    /* The same size and mtime, so Python by itself would go on using its byte code. */
    run_shell_checked(
        project, "cp -p pkg/helper.py old; echo 'VALUE = 7' > pkg/helper.py; touch -r old pkg/helper.py");
    CHECK_CONTAINS(get_workflow_status(project), "pkg/helper.py changed");
    CHECK_STR(run_workflow(project, ""), "a");
    CHECK_STR(read_result_file(project, "a/x"), "7\n");
}

TEST(a_new_sibling_of_a_python_script_reruns_it_only_if_an_import_would_find_it)
{
    TestProject *project = create_task_project(PYTHON " src/main.py");
    write_project_file(project, "src/main.py",
                       "import importlib.metadata, json\n"
                       "try:\n    import extra\nexcept ImportError:\n    print('no extra')\n"
                       "open('src/scratch.tmp', 'w').close()\n"
                       "import csv\nlist(importlib.metadata.distributions(name='nothing'))\n");
    check_becomes_cached(project);
    check_no_rerun(project, "echo note > src/notes.txt; echo 'print(1)' > src/plot.py; mkdir src/figures");
    check_rerun(project, "touch src/extra.py", "src/extra.py was created");
    check_rerun(project, "touch src/csv.py", "src/csv.py was created");
    run_shell_checked(project, "touch src/textwrap.py"); /* which only the standard library imports */
    CHECK_CONTAINS(get_workflow_status(project), "src/textwrap.py was created");
}

TEST(a_python_script_that_lists_its_own_directory_depends_on_the_listing)
{
    static const char *const listings[] = {
        "print(sorted(os.listdir(here)))",
        "import json\nnames = os.listdir(here)\nimport json.tool\nprint(names)",
        "names = os.listdir('.')\nimport csv\nprint(names)",
        "print(sorted(p.name for p in here.glob('*.csv')))",
        ("assert here.exists() and here.is_dir()\n"
         "print(sorted(p.name for p in here.glob('*.csv')))\nimport csv"),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(listings); i++) {
        TestProject *project = create_task_project(PYTHON " main.py");
        write_project_file(
            project, "main.py",
            test_format_string("import os, pathlib\nhere = pathlib.Path(__file__).resolve().parent\n%s\n",
                               listings[i]));
        check_becomes_cached(project);
        check_rerun(project, "touch new.csv", "the list of files");
        CHECK_CONTAINS(read_result_file(project, "t/x"), "new.csv");
    }
}

TEST(an_upgraded_package_or_another_environment_reruns_the_task)
{
    TestProject *homes = test_project_new();
    run_shell_checked(
        homes,
        "for e in one two; do " PYTHON
        " -m venv --without-pip $e && echo \"V = '$e'\" > $(echo $e/lib/*/site-packages)/lib.py; done");
    TestProject *project = create_task_project("python3 -c 'import lib; print(lib.V)'");
    const char *run = ". %s/%s/bin/activate; xpflow run w.yaml --json";
    run_shell_checked(project, run, homes->root, "one");
    run_shell_checked(homes, "touch $(echo one/lib/*/site-packages)/unrelated.py");
    CHECK_STR(get_instances_by_state(run_shell_checked(project, run, homes->root, "one"), "ran"), "");
    run_shell_checked(homes, "echo \"V = 'newer'\" > $(echo one/lib/*/site-packages)/lib.py");
    CHECK_CONTAINS(get_instance_field(run_shell_checked(project, run, homes->root, "one"), "t", "reason"),
                   "site-packages/lib.py changed");
    CHECK_STR(read_result_file(project, "t/x"), "newer\n");
    CHECK_CONTAINS(get_instance_field(run_shell_checked(project, run, homes->root, "two"), "t", "reason"),
                   "two/lib/python3");
    CHECK_STR(read_result_file(project, "t/x"), "two\n");
    write_project_file(homes, "first/lib.py", "V = 'first'\n");
    run_shell_checked(project, test_format_string("export PYTHONPATH=%s/first; %s", homes->root, run),
                      homes->root, "two");
    CHECK_STR(read_result_file(project, "t/x"), "first\n");
}

TEST(numpy_and_scikit_learn_are_cached_after_one_run)
{
    TestProject *project = create_task_project(PYTHON " fit.py");
    write_project_file(
        project, "fit.py",
        "import numpy\nfrom sklearn.linear_model import Ridge\nfrom sklearn.model_selection import "
        "cross_val_score\n"
        "d = numpy.loadtxt('data.txt')\nprint(cross_val_score(Ridge(), d[:, :1], d[:, 1], cv=2, "
        "n_jobs=2))\n");
    write_project_file(project, "data.txt", "1 2\n2 4\n3 6\n4 9\n");
    check_becomes_cached(project);
    check_no_rerun(project, "echo 'print(1)' > explore.py");
    run_shell_checked(project, "echo 5 10 >> data.txt");
    CHECK_CONTAINS(get_workflow_status(project), "data.txt changed");
}

TEST(gcc_and_a_static_threaded_program_are_traced)
{
    TestProject *project =
        create_workflow_project("tasks:\n"
                                "  - {id: build, command: 'gcc -static -pthread -Iinclude main.c -o "
                                "{out.program}', outputs: {program: main}}\n"
                                "  - {id: use, command: '{in.program} > {out.x}', inputs: {program: "
                                "build.program}, outputs: {x: x}}\n");
    write_project_file(project, "include/name.h", "#define NAME \"word\"\n");
    write_project_file(
        project, "main.c",
        "#include \"name.h\"\n#include <pthread.h>\n#include <stdio.h>\n#include <unistd.h>\n"
        "void *work(void *a) { if (!chdir(\"sub\")) putchar(getc(fopen(NAME, \"r\"))); return a; }\n"
        "int main(void) { pthread_t t; pthread_create(&t, 0, work, 0); return pthread_join(t, 0); }\n");
    write_project_file(project, "sub/word", "a");
    CHECK_STR(run_workflow(project, ""), "build use");
    CHECK_STR(run_workflow(project, ""), "");
    write_project_file(project, "sub/word", "b");
    CHECK_STR(run_workflow(project, ""), "use");
    CHECK_STR(read_result_file(project, "use/x"), "b");
    write_project_file(project, "name.h", "#define NAME \"../main.c\"\n");
    CHECK_STR(run_workflow(project, ""), "build use");
    CHECK_STR(read_result_file(project, "use/x"), "#");
}

TEST(java_is_cached_after_one_run)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: build, command: 'javac -d {out.classes} Main.java', outputs: {classes: classes/}}\n"
        "  - {id: use, command: 'java -cp {in.classes} Main > {out.x}', inputs: {classes: build.classes}, "
        "outputs: {x: x}}\n");
    write_project_file(
        project, "Main.java",
        "class Main { public static void main(String[] a) throws Exception {\n"
        "  System.out.print(java.nio.file.Files.readString(java.nio.file.Path.of(\"word\"))); } }\n");
    write_project_file(project, "word", "a");
    CHECK_STR(run_workflow(project, ""), "build use");
    CHECK_STR(run_workflow(project, ""), "");
    run_shell_checked(project, "printf b > word; touch README.md");
    CHECK_STR(run_workflow(project, ""), "use");
    write_project_file(project, "Exception.java", "class Exception extends java.lang.Exception {}");
    CHECK_CONTAINS(get_workflow_status(project), "run    build");
}

TEST(tasks_with_no_declarations_are_incremental)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: first, command: 'mkdir -p out; cut -c1 in.txt > out/.tmp; mv out/.tmp out/first'}\n"
        "  - {id: second, command: 'sort out/first | uniq -c > out/second', deps: first}\n");
    write_project_file(project, "in.txt", "ab\n");
    CHECK_STR(run_workflow(project, ""), "first second");
    CHECK_STR(run_workflow(project, ""), "");
    write_project_file(project, "in.txt", "ac\n");
    CHECK_STR(run_workflow(project, ""), "first");
    write_project_file(project, "in.txt", "b\n");
    CHECK_STR(run_workflow(project, ""), "first second");
    run_shell_checked(project, "rm out/second");
    CHECK_CONTAINS(get_workflow_status(project), "out/second, which the task wrote, was deleted");
    CHECK_STR(run_workflow(project, ""), "second");
    CHECK_STR(run_workflow(project, ""), "");
}

TEST(a_copy_over_its_own_earlier_result_is_cached)
{
    TestProject *project = create_workflow_project("tasks: [{id: t, command: cp a b}]");
    write_project_file(project, "a", "1");
    check_becomes_cached(project);
    check_rerun(project, "echo 2 > a", "a changed");
}

TEST(tasks_that_write_nothing_or_modify_existing_files_always_run)
{
    TestProject *project =
        create_workflow_project("tasks:\n"
                                "  - {id: prints, command: 'cat log > /dev/null'}\n"
                                "  - {id: appends, command: 'echo line >> log', deps: prints}\n"
                                "  - {id: edits, command: 'sed -i s/^/x/ text'}\n"
                                "  - {id: deletes, command: 'rm -f victim; echo done > flag'}\n"
                                "  - {id: touches, command: 'touch stamp'}\n");
    run_shell_checked(project, "echo 1 | tee log text victim");
    CHECK_STR(run_workflow(project, ""), "prints appends edits deletes touches");
    const char *status = get_workflow_status(project);
    CHECK_CONTAINS(status, "the task declares no outputs and writes no file");
    CHECK_CONTAINS(status, "the task modifies log, which it did not create");
    CHECK_CONTAINS(status, "the task deletes victim, which it did not create");
    CHECK_STR(run_workflow(project, ""), "prints appends edits deletes");
}

static void check_untraced(const TestProject *project, const char *prefix)
{
    const char *run = test_format_string("%s xpflow run w.yaml --json", prefix);
    write_project_file(project, "lib/data", "1");
    CHECK_STR(get_instances_by_state(run_shell_checked(project, "%s", run), "ran"), "t");
    CHECK_STR(
        get_instances_by_state(run_shell_checked(project, "echo '# a comment' >> w.yaml; %s", run), "ran"),
        "");
    CHECK_CONTAINS(
        get_instance_field(run_shell_checked(project, "printf 2 > lib/data; %s", run), "t", "reason"),
        "lib/data changed");
    CHECK_CONTAINS(read_result_file(project, "t/x"), "2");
    CHECK_STR(get_instances_by_state(run_shell_checked(project, "touch lib/unrelated; %s", run), "ran"), "t");
}

TEST(without_tracing_every_project_file_is_a_dependency)
{
    TestProject *tools = test_project_new();
    write_project_file(
        tools, "forbid.c",
        "#include <errno.h>\n#include <linux/filter.h>\n#include <linux/seccomp.h>\n#include <sys/prctl.h>\n"
        "#include <sys/syscall.h>\n#include <unistd.h>\n"
        "int main(int c, char **v) {\n"
        "  struct sock_filter f[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, "
        "SYS_seccomp, 0, 1),\n"
        "    BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | ENOSYS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};\n"
        "  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);\n"
        "  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, f}) || execvp(v[1], v + "
        "1); }\n");
    run_shell_checked(tools, "gcc forbid.c -o old-kernel");
    check_untraced(create_task_project("cat lib/data"), get_project_path(tools, "old-kernel"));
    check_untraced(
        create_workflow_project(
            "tasks:\n- {id: t, command: 'cat lib/data > {out.x}', outputs: {x: x}, observe: false}\n"),
        "");
}

TEST(a_setuid_program_keeps_its_privileges_when_untraced)
{
    if (geteuid() != 0)
        test_skip("only root can make a setuid program");
    TestProject *tools = test_project_new();
    run_shell_checked(tools, "cp /usr/bin/id launcher && chown 65534 launcher && chmod 4755 launcher");
    if (!g_str_equal(run_shell_checked(tools, "./launcher -u")->out, "65534\n"))
        test_skip("the temporary directory ignores setuid");
    TestProject *project =
        create_task_project(test_format_string("%s/launcher -u; cat lib/data", tools->root));
    check_untraced(project, "");
    CHECK_STR(read_result_file(project, "t/x"), "65534\n2");
}

TEST(tracing_needs_no_privileges)
{
    const char *as_user = geteuid() == 0 ? "setpriv --reuid 65534 --regid 65534 --clear-groups" : "";
    TestProject *project = create_task_project("cat data");
    run_shell_checked(project,
                      "mkdir -p x/bin && cp %s x/bin && cp -r %s x && echo 1 > data && chmod -R a+rwX .",
                      get_build_path("bin/xpflow"), get_build_path("lib"));
    const char *run = "%s; %s x/bin/xpflow run w.yaml --json";
    CHECK_STR(get_instances_by_state(run_shell_checked(project, run, "true", as_user), "ran"), "t");
    CHECK_STR(get_instances_by_state(run_shell_checked(project, run, "touch unrelated", as_user), "ran"), "");
    CHECK_STR(get_instances_by_state(run_shell_checked(project, run, "echo 2 > data", as_user), "ran"), "t");
}

TEST(background_jobs_ending_do_not_make_a_shell_miss_files)
{
    TestProject *project =
        create_task_project("for i in $(seq 300); do true & for k in 1 2 3 4 5 6 7 8 9; do [ -f w.yaml ] "
                            "|| echo missed; done; done; wait");
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "t/x"), "");
}

TEST(instances_that_write_one_file_cause_a_warning)
{
    TestProject *project = create_workflow_project(
        "params: {k: [1, 2, 3]}\n"
        "tasks:\n"
        "  - {id: apart, command: 'mkdir -p out; echo {k} > out/{k}; echo {k} >> all'}\n"
        "  - {id: clash, command: 'echo {k} > scratch; mv scratch {out.x}', outputs: {x: x}}\n");
    CHECK(!strstr(run_workflow_unchecked(project, "apart")->err, "both write"));
    const char *said = strstr(run_workflow_unchecked(project, "clash -j 1")->err,
                              "clash/k=1 and clash/k=2 both write scratch");
    CHECK(said && !strstr(strchr(said, '\n'), "both write"));
}
