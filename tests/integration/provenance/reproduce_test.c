#include "tests/integration/provenance/provenance_fixture.h"

/* Every file's name, time and bytes, those of git included. Reading the index leaves no trace but in its
 * directory. */
static const char *get_file_state(const TestProject *project)
{
    return run_shell_checked(
               project,
               "find . -path ./.xpflow -prune -o -printf '%%p %%T@ %%s\\n' -type f -exec cksum {} + | sort")
        ->out;
}

static json_t *reproduce_run(const TestProject *project, const char *directory, const char *run,
                             const TestProject *scratch)
{
    return run_shell(project, "cd %s && TMPDIR=%s xpflow reproduce %s --json", directory, scratch->root, run)
        ->json;
}

TEST(uncommitted_edits_are_reproduced_without_touching_the_checkout)
{
    TestProject *project = create_study_in_git(), *scratch = test_project_new();
    write_project_file(project, "unused.txt", "committed\n");
    commit_study(project);
    write_project_file(project, "factor.sh", "factor=7\n");
    run_workflow(project, "--set k=3");
    run_shell_checked(project, "git checkout -q factor.sh && echo later > data.txt && rm w.yaml");
    const char *before = get_file_state(project);
    json_t *found = query_study(project, test_format_string("reproduce 1 -o %s/again", scratch->root));
    CHECK_STR(join_json_fields(found, "outputs", "state"), "same same same same same");
    CHECK_STR(read_project_file(scratch, "again/factor.sh"), "factor=7\n");
    CHECK_STR(read_project_file(scratch, "again/unused.txt"), "committed\n");
    CHECK_CONTAINS(read_project_file(scratch, "again/results/w/table/table.txt"), "gain,42");
    CHECK_STR(get_file_state(project), before);
    CHECK_INT(run_shell(project, "xpflow reproduce 1 -o %s/again", scratch->root)->status, 2);
}

TEST(a_run_of_cache_hits_is_reproduced_outside_git_and_only_for_its_targets)
{
    TestProject *project = create_study(), *scratch = test_project_new();
    run_workflow(project, "");
    run_workflow(project, "score/l2=1");
    run_shell_checked(project, "rm -r *");
    json_t *found = reproduce_run(project, ".", "last", scratch);
    CHECK_STR(join_json_fields(found, "outputs", "instance"), "prepare prepare score/l2=1");
    CHECK_STR(get_json_path(found, "reproduced"), "true");
    CHECK_STR(run_shell_checked(scratch, "ls")->out, "");
}

TEST(outputs_that_differ_are_named)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: steady, command: mkdir made; echo 1 > made/one; echo 2 > there/two}\n"
        "  - {id: noisy, command: 'head -c 16 /dev/urandom > {out.o}', outputs: {o: o}}\n");
    TestProject *scratch = test_project_new();
    run_shell_checked(project, "mkdir there");
    run_workflow(project, "");
    const CommandResult *command_result = run_shell(project, "TMPDIR=%s xpflow reproduce 1", scratch->root);
    CHECK_INT(command_result->status, 1);
    CHECK_CONTAINS(command_result->out, "different  noisy: o");
    CHECK_CONTAINS(command_result->out, "2 of 3 files came out the same");
}

TEST(a_sub_directory_project_in_a_work_tree_with_a_submodule_is_reproduced)
{
    TestProject *project = test_project_new(), *scratch = test_project_new();
    /* libgit2 1.5 leaks what it matches a submodule's settings with. */
    write_project_file(project, "leaks", "leak:libpcre2\n");
    write_project_file(project, "tool/tool.sh", "echo tool 1\n");
    write_project_file(project, "tool/unused.txt", "in the submodule\n");
    write_project_file(project, "main/common/util.sh", "echo util 1\n");
    write_project_file(project, "main/study/data/kept.csv", "1\n");
    write_project_file(project, "main/study/data/dropped.csv", "2\n");
    write_project_file(project, "main/study/w.yaml",
                       "tasks:\n"
                       "  - id: t\n"
                       "    command: (sh ../tool/tool.sh; sh $(dirname $PWD)/common/util.sh; cat {in.rows} "
                       "{in.far}) > {out.o}\n"
                       "    inputs: {rows: data/*.csv, far: ../../far}\n"
                       "    outputs: {o: o}\n");
    run_shell_checked(
        project,
        "sed -i 's|{in.far}|{in.far}/*|' main/study/w.yaml && mkdir far && echo far > far/a && cd "
        "tool && git init -q . &&"
        " git add . && " GIT "commit -qm one && cd ../main && git init -q . && " GIT
        "submodule -q add ../tool && git add . && " GIT
        "commit -qm one && git worktree add -q ../tree && cd ../tree && " GIT "submodule -q update --init &&"
        " echo 'echo tool 2' > tool/tool.sh && echo 'echo util 2' > common/util.sh && rm "
        "study/data/dropped.csv &&"
        " cd study && LSAN_OPTIONS=suppressions=$PWD/../../leaks xpflow run w.yaml && git checkout "
        "-q .. && git -C ../tool checkout -q . && "
        "rm -r ../../far");
    json_t *found =
        reproduce_run(project, "tree/study", test_format_string("1 -o %s", scratch->root), scratch);
    CHECK_STR(get_json_path(found, "reproduced"), "true");
    CHECK_STR(read_project_file(scratch, "tree/study/results/w/t/o"), "tool 2\nutil 2\n1\nfar\n");
    CHECK(project_has_file(scratch, "tree/tool/unused.txt"));
}

TEST(absolute_paths_resolve_to_the_old_inputs_and_never_into_the_checkout)
{
    TestProject *far = test_project_new(), *scratch = test_project_new(), *project = test_project_new();
    write_project_file(far, "data.txt", "old\n");
    write_project_file(
        project, "w.yaml",
        test_format_string(
            "tasks:\n"
            "  - {id: t, command: 'cat {in.d} > {out.o}', inputs: {d: %s/data.txt}, outputs: {o: o}}\n"
            "  - {id: u, command: sh write.sh}\n",
            far->root));
    write_project_file(project, "write.sh", test_format_string("echo made > %s/side.txt\n", project->root));
    run_workflow(project, "");
    write_project_file(far, "data.txt", "new\n");
    const char *before = get_file_state(project);
    CHECK_STR(join_json_fields(reproduce_run(project, ".", "1", scratch), "outputs", "state"), "same same");
    CHECK_STR(get_file_state(project), before);
}

TEST(ignored_and_large_files_are_used_unchanged_and_a_change_is_reported)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, command: 'cat key large | cksum > {out.o}', outputs: {o: o}}]\n");
    TestProject *scratch = test_project_new();
    run_shell_checked(project,
                      "echo key > .gitignore && echo 1 > key && git init -q . && truncate -s 9M large");
    run_workflow(project, "");
    CHECK_STR(get_json_path(reproduce_run(project, ".", "1", scratch), "reproduced"), "true");
    write_project_file(project, "key", "2\n");
    json_t *found = reproduce_run(project, ".", "1", scratch);
    CHECK_STR(get_json_path(found, "reproduced"), "false");
    CHECK_CONTAINS(get_json_path(found, "notes"), "key has changed, and no copy is stored");
}

TEST(an_environment_in_the_project_is_linked_to)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, command: 'test -d env/bin && env/bin/tool > {out.o}', outputs: {o: o}}]\n");
    TestProject *scratch = test_project_new();
    write_project_file(project, "env/pyvenv.cfg", "");
    write_project_file(project, "env/bin/tool", "#!/bin/sh\ncat env/lib/site-packages/part\n");
    write_project_file(project, "env/lib/site-packages/part", "1\n");
    run_shell_checked(project, "chmod +x env/bin/tool && xpflow run w.yaml && xpflow reproduce 1 -o %s",
                      scratch->root);
    run_shell_checked(scratch, "test -L env");
}
