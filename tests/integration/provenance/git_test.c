#include "tests/integration/provenance/repository_fixture.h"

/* Goes before a command, so that `git` fails as if it were not installed. */
#define WITHOUT_GIT "PATH=$PWD/.stubs:$PATH "

static TestProject *create_project_with_ignored_file(void)
{
    TestProject *project =
        create_workflow_project("tasks: [{id: t, command: 'cat local.cfg src/run.sh | cksum > {out.o}',"
                                " outputs: {o: o}}]\n");
    write_project_file(project, ".gitignore", "local.cfg\n.stubs\n");
    write_project_file(project, "local.cfg", "MARKED\n");
    write_project_file(project, "src/run.sh", "echo public-source\n");
    write_project_file(project, ".stubs/git", "#!/bin/sh\nexit 127\n");
    run_shell_checked(project, "chmod +x .stubs/git");
    return project;
}

static const char *summarize_checkout(const TestProject *project, const char *prefix)
{
    json_t *why = run_shell_checked(project, "%s xpflow why results/w/t/o --json", prefix)->json;
    return test_format_string("%s %s %s", get_json_path(why, "commit"), get_json_path(why, "dirty"),
                              join_json_fields(why, "sources", "kept"));
}

TEST(every_kind_of_repository_gives_its_commit_and_dirty_state)
{
    for (const RepositoryKind *kind = repository_kinds; kind->name; kind++) {
        TestProject *project = create_project_with_ignored_file();
        if (!create_repository(project, kind))
            continue;
        const char *head =
            run_shell_checked(project, "printf %%s $(" TRUST_ALL_OWNERS "git rev-parse HEAD)")->out;
        run_shell_checked(project, TRUST_ALL_OWNERS "xpflow run w.yaml");
        CHECK_STR(test_format_string("%s: %s", kind->name, summarize_checkout(project, TRUST_ALL_OWNERS)),
                  test_format_string("%s: %s false null commit", kind->name, head));
        run_shell_checked(project, "echo edit >> src/run.sh && " TRUST_ALL_OWNERS "xpflow run w.yaml");
        CHECK_STR(test_format_string("%s: %s", kind->name, summarize_checkout(project, TRUST_ALL_OWNERS)),
                  test_format_string("%s: %s true null copy", kind->name, head));
    }
}

TEST(libgit2_reads_a_sparse_checkout_when_git_is_missing)
{
    TestProject *project = create_project_with_ignored_file();
    create_repository(
        project, &(RepositoryKind){"sparse", "", "git update-index --skip-worktree other/* && rm -r other"});
    run_shell_checked(project, WITHOUT_GIT "xpflow run w.yaml");
    CHECK_STR(summarize_checkout(project, WITHOUT_GIT),
              test_format_string("%s false null commit", get_head_commit(project)));
}

TEST(an_unreadable_repository_is_reported_and_nothing_is_copied)
{
    TestProject *project = create_project_with_ignored_file();
    create_repository(project, &(RepositoryKind){"damaged", "", "echo garbage > .git/HEAD"});
    CHECK_CONTAINS(run_shell_checked(project, "xpflow run w.yaml")->err,
                   "records no commit and copies no source files");
    CHECK_STR(summarize_checkout(project, ""), "null true null null");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow why results/w/t/o")->out,
                   "in a git repository that could not be read");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow export last -o crate")->out,
                   "could not read its git repository");
    CHECK_STR(run_shell(project, "grep -rl -e MARKED -e public-source .xpflow; grep -rl MARKED crate")->out,
              "");
}

TEST(a_touched_file_under_a_clean_filter_is_not_dirty)
{
    TestProject *project =
        create_workflow_project("tasks: [{id: t, command: 'cat large.bin > {out.o}', outputs: {o: o}}]\n");
    /* As with LFS, the commit has a digest in place of the contents. */
    run_shell_checked(
        project, "git init -q . && git config filter.pointer.clean cksum && echo '*.bin filter=pointer' > "
                 ".gitattributes && echo data > large.bin && git add . && " GIT "commit -qm one");
    run_shell_checked(project, "touch -d tomorrow large.bin && xpflow run w.yaml");
    CHECK_STR(get_json_path(query_study(project, "why results/w/t/o"), "dirty"), "false");
}

TEST(an_old_version_of_an_lfs_file_is_reproduced_in_a_clean_checkout)
{
    TestProject *project =
        create_workflow_project("tasks: [{id: t, outputs: {o: o}, command: '(cksum data.bin; git describe "
                                "--always --dirty) > {out.o}'}]\n");
    TestProject *scratch = test_project_new();
    run_shell_checked(project,
                      "git init -q . && git lfs install --local && git lfs track '*.bin' && truncate -s 9M "
                      "data.bin && git add . && " GIT
                      "commit -qm one && touch data.bin && xpflow run w.yaml && echo new > data.bin");
    json_t *why = query_study(project, "why results/w/t/o");
    CHECK_STR(get_json_path(why, "dirty"), "false");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow why results/w/t/o")->out,
                   "data.bin (committed; changed since)");
    run_shell_checked(project, "xpflow reproduce 1 -o %s", scratch->root);
}

TEST(files_that_other_repositories_or_symlinks_ignore_are_not_copied)
{
    TestProject *project = test_project_new();
    write_project_file(
        project, "main/w.yaml",
        "tasks: [{id: t, command: 'cat {in.a} inner/b clone/c linked/d.py alias shown | cksum > {out.o}',"
        " inputs: {a: ../sibling/a}, outputs: {o: o}}]\n");
    run_shell_checked(
        project,
        "for d in main sibling main/inner main/clone; do git init -q $d; done && mkdir main/target && "
        "echo a > sibling/.gitignore && echo b > main/inner/.git/info/exclude && "
        "printf 'clone\\nlinked\\ne\\n' > main/.gitignore && ln -s target main/linked && "
        "ln -s e main/alias && echo copied-file > main/shown && "
        "for f in sibling/a main/inner/b main/clone/c main/target/d.py main/e; do echo MARKED-$f > $f; done");
    run_shell_checked(
        project,
        "cd main && xpflow run w.yaml && xpflow export last -o ../crate && grep -rq copied-file .xpflow");
    CHECK_STR(run_shell(project, "grep -rl MARKED main/.xpflow crate")->out, "");
}

TEST(reproduce_gives_tasks_a_working_checkout_of_the_old_commit)
{
    for (const RepositoryKind *kind = repository_kinds; kind->name; kind++) {
        TestProject *project = create_workflow_project(
            "tasks: [{id: t, outputs: {o: o}, command: '(git rev-parse HEAD; git branch "
            "--show-current; git describe --tags --dirty; git log --oneline) > {out.o}'}]\n");
        TestProject *scratch = test_project_new();
        if (g_str_equal(kind->name, "other owner") || !create_repository(project, kind))
            continue;
        run_shell_checked(project, "xpflow run w.yaml && " GIT "commit -q --allow-empty -m two");
        const char *head = get_head_commit(project);
        const CommandResult *command_result =
            run_shell(project, "GIT_DIR=$PWD/.git xpflow reproduce 1 -o %s/again --json", scratch->root);
        CHECK_THAT(command_result->status == 0, "%s: %s%s", kind->name, command_result->out,
                   command_result->err);
        CHECK_STR(get_json_path(command_result->json, "notes"), "[]");
        CHECK_STR(get_head_commit(project), head);
        CHECK_STR(run_shell_checked(scratch, "stat -c %%a again")->out, "700\n");
    }
}
