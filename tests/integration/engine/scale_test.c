/* Large graphs, directories and files take quicker paths, which must decide as the ordinary ones do. */
#include "tests/integration/engine_support.h"

TEST(a_wide_gather_depends_on_its_producers_and_its_file_inputs)
{
    TestProject *project = create_workflow_project(
        "params: {i: {range: [1, 520]}}\n"
        "tasks:\n"
        "  - {id: one, command: 'cp {in.x} {out.x}', inputs: {x: 'in/{i}'}, outputs: {x: x}}\n"
        "  - id: sum\n"
        "    command: awk '{ s += $1 } END { print s }' {in.x} > {out.x}\n"
        "    inputs: {x: one.x}\n"
        "    outputs: {x: x}\n"
        "    gather: i\n"
        "  - id: tail\n"
        "    command: cat {in.x} {in.last} | tail -n 2 > {out.x}\n"
        "    inputs: {x: one.x, last: last}\n"
        "    outputs: {x: x}\n"
        "    gather: i\n");
    run_shell_checked(project, "mkdir in; for i in $(seq 520); do echo 1 > in/$i; done; echo end > last");
    run_workflow(project, "");
    CHECK_STR(run_workflow(project, ""), "");

    write_project_file(project, "in/7", "11\n");
    CHECK_STR(run_workflow(project, ""), "one/7 sum tail");
    CHECK_STR(read_result_file(project, "sum/x"), "530\n");
    write_project_file(project, "in/7", "1\n");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(read_result_file(project, "sum/x"), "520\n");
    write_project_file(project, "last", "close\n");
    CHECK_STR(run_workflow(project, ""), "tail");

    run_shell_checked(project, "sed -i 's/print s/print -s/' w.yaml");
    CHECK_STR(run_workflow(project, ""), "sum");
    CHECK_STR(read_result_file(project, "sum/x"), "-520\n");
    CHECK_STR(run_workflow(project, "--force sum"), "sum");

    /* The key is hashed in pieces, and must still be the digest of the whole action. */
    CHECK_STR(run_shell_checked(
                  project,
                  "python3 -c \"import hashlib, sqlite3\n"
                  "rows = sqlite3.connect('.xpflow/index.sqlite').execute("
                  "'SELECT key, action FROM results WHERE length(action) > 70000')\n"
                  "print({key == hashlib.sha256(action.encode()).digest() for key, action in rows})\"")
                  ->out,
              "{True}\n");
}

TEST(a_directory_of_many_files_is_hashed_stored_and_restored)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: copy, command: 'cp -r {in.d}/. {out.d}', inputs: {d: data}, outputs: {d: d/}}\n");
    run_shell_checked(
        project, "mkdir -p data/empty; cd data; seq 1200 | split -l 1 -a 3; chmod +x xaab; ln -s xaaa link");
    CHECK_STR(run_workflow(project, ""), "copy");
    CHECK_STR(run_workflow(project, ""), "");
    write_project_file(project, "data/xbtd", "changed\n");
    CHECK_STR(run_workflow(project, ""), "copy");
    run_shell_checked(project, "rm -r results");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(
        run_shell_checked(project, "diff -r data results/w/copy/d; find results -type f -perm -100")->out,
        "results/w/copy/d/xaab\n");
}

TEST(a_hard_link_in_a_directory_output_leaves_the_users_file_alone)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: shown, command: 'ln mine {out.d}/a', outputs: {d: d/}}\n"
        "  - {id: hidden, command: 'ln other {out.d}/b', outputs: {d: d/}, publish: false}\n");
    run_shell_checked(project, "echo a > mine; echo b > other; chmod 644 mine other");
    run_workflow(project, "");
    CHECK_STR(run_shell_checked(project, "stat -c '%%a %%h' mine other")->out, "644 1\n644 1\n");
    CHECK_STR(read_result_file(project, "shown/d/a"), "a\n");
}

TEST(a_large_output_is_restored_completely)
{
    TestProject *project =
        create_workflow_project("tasks:\n"
                                "  - {id: t, command: 'seq 9000000 > {out.x}', outputs: {x: x}}\n");
    run_workflow(project, "");
    run_shell_checked(project, "mv results/w/t/x first");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(run_shell_checked(project, "cmp first results/w/t/x && tail -n 1 first")->out, "9000000\n");
}
