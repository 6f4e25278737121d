#include "tests/integration/provenance/provenance_fixture.h"

#define TABLE "results/w/table/table.txt"

static const char *get_blob_path(const TestProject *project, const char *file)
{
    return run_shell_checked(project, "printf .xpflow/store/%%s $(sha256sum < %s | sed 's|^..|&/|; s| .*||')",
                             file)
        ->out;
}

static const char *list_verify_errors(const TestProject *project, const char *options, int status)
{
    const CommandResult *command_result = run_shell(project, "xpflow verify --json %s", options);
    CHECK_INT(command_result->status, status);
    return join_json_fields(command_result->json, "problems", "kind");
}

TEST(a_truncated_or_missing_blob_is_found_and_never_a_hit)
{
    static const char *const harms[][2] = {{"chmod u+w $b; truncate -s 5 $b", "damaged blob"},
                                           {"rm -f $b", "missing blob"}};
    TestProject *project = create_study();
    run_workflow(project, "");
    const char *blob = get_blob_path(project, TABLE), *table = read_project_file(project, TABLE);
    for (size_t i = 0; i < G_N_ELEMENTS(harms); i++) {
        run_shell_checked(project, "b=%s; %s", blob, harms[i][0]);
        CHECK_STR(list_verify_errors(project, "", 1), harms[i][1]);
        CHECK_STR(list_verify_errors(project, "--repair", 0), harms[i][1]);
        CHECK_STR(read_project_file(project, blob), table);

        run_shell_checked(project, "b=%s; %s; rm " TABLE, blob, harms[i][0]);
        CHECK_STR(run_workflow(project, ""), "table/10");
        CHECK_STR(read_project_file(project, TABLE), table);
        CHECK_STR(list_verify_errors(project, "", 0), "");
    }
}

TEST(a_missing_file_of_a_directory_is_recomputed_after_a_repair)
{
    TestProject *project = create_study();
    run_workflow(project, "");
    run_shell_checked(project, "rm -rf %s results",
                      get_blob_path(project, "results/w/prepare/parts/deep/count.txt"));
    CHECK_STR(list_verify_errors(project, "--repair", 0), "missing blob");
    CHECK_STR(list_verify_errors(project, "", 0), "");
    CHECK_STR(run_workflow(project, ""), "prepare");
}

TEST(a_damaged_unpublished_input_does_not_reach_a_task)
{
    TestProject *project = create_workflow_project(
        "params: {n: 1}\ntasks:\n"
        "  - {id: a, command: 'seq 5 > {out.o}', outputs: {o: o}, publish: false}\n"
        "  - {id: b, command: 'test {n}; cat {in.o} > {out.o}', inputs: {o: a.o}, outputs: {o: o}}\n");
    run_workflow(project, "");
    run_shell_checked(project, "b=%s; chmod u+w $b; truncate -s 2 $b",
                      get_blob_path(project, "results/w/b/o"));
    const CommandResult *command_result = run_workflow_unchecked(project, "--set n=2");
    CHECK(command_result->status == 0 || strstr(command_result->err, "was corrupt"));
    run_workflow(project, "--set n=2");
    CHECK_STR(read_result_file(project, "b/o"), "1\n2\n3\n4\n5\n");
}

TEST(an_edited_result_is_found_and_set_aside)
{
    TestProject *project = create_study();
    run_workflow(project, "");
    const char *table = read_project_file(project, TABLE);
    write_project_file(project, TABLE, "mine\n");
    CHECK_STR(list_verify_errors(project, "", 1), "edited result");
    CHECK_STR(list_verify_errors(project, "--repair", 0), "edited result");
    CHECK_STR(read_project_file(project, TABLE), table);
    CHECK_STR(read_project_file(project, ".xpflow/edited/1/w/table/table.txt"), "mine\n");
}

TEST(a_damaged_index_is_a_clear_error_and_repair_starts_a_new_one)
{
    static const char *const harms[] = {
        "yes | head -c 9000 > $i", "truncate -s 10000 $i",
        "yes | dd of=$i bs=4096 seek=1 count=20 iflag=fullblock conv=notrunc"};
    TestProject *project = create_study();
    run_workflow(project, "");
    const char *table = read_project_file(project, TABLE);
    for (size_t i = 0; i < G_N_ELEMENTS(harms); i++) {
        run_shell_checked(project, "i=.xpflow/index.sqlite; %s", harms[i]);
        CHECK_CONTAINS(run_workflow_unchecked(project, "")->err, "xpflow verify --repair");
        CHECK(run_shell(project, "xpflow gc --all")->status != 0 &&
              project_has_file(project, get_blob_path(project, TABLE)));
        CHECK_STR(list_verify_errors(project, "", 1), "damaged index");
        CHECK_STR(list_verify_errors(project, "--repair", 0), "damaged index");
        run_workflow(project, "");
        CHECK_STR(read_project_file(project, TABLE), table);
    }
    CHECK_STR(run_shell_checked(project, "ls .xpflow/damaged/*/index.sqlite | wc -l")->out, "3\n");
    CHECK(!project_has_file(project, ".xpflow/edited"));
}

TEST(an_index_from_a_newer_version_is_not_reported_as_corrupt)
{
    TestProject *project = create_study();
    run_workflow(project, "");
    run_shell_checked(project, "printf '\\143' | dd of=.xpflow/index.sqlite bs=1 seek=63 conv=notrunc");
    CHECK_CONTAINS(run_shell(project, "xpflow verify --repair")->err, "upgrade xpflow");
    CHECK(!project_has_file(project, ".xpflow/damaged"));
}

TEST(a_full_disk_is_a_clear_error_and_never_a_wrong_hit)
{
    TestProject *project = create_workflow_project(
        "params: {n: 1}\ntasks:\n"
        "  - {id: a, command: 'seq {n} 20000 > {out.o}', outputs: {o: o}}\n"
        "  - {id: b, command: 'cksum < {in.o} > {out.o}', inputs: {o: a.o}, outputs: {o: o}}\n");
    if (run_shell(project, "mkdir disk && unshare -rm mount -t tmpfs none disk")->status != 0)
        test_skip("a mount namespace is not allowed here");
    /* With a little more room each time, the disk fills at each stage of a run in turn. */
    write_project_file(
        project, "inside.sh",
        "set -e; mount -t tmpfs -o size=4m none disk; cd disk; cp ../w.yaml .; xpflow run w.yaml -q\n"
        "for n in $(seq 2 11); do\n"
        "  cat /dev/zero > filler 2> /dev/null || truncate -s -$(((n - 2) * 48))k filler\n"
        "  xpflow run w.yaml -q --set n=$n 2> ../errors && echo fitted ||"
        " { grep -qE 'No space left|disk is full|disk I/O' ../errors && echo full; } "
        "|| { cat ../errors >&2; "
        "exit 1; }\n"
        "  rm filler; xpflow run w.yaml -q --set n=$n\n"
        "  seq $n 20000 | cksum | cmp - results/w/b/o; xpflow verify >&2; xpflow gc --all >&2\n"
        "done\n"
        "test ! -e .xpflow/edited\n");
    const char *outcomes = run_shell_checked(project, "unshare -rm sh inside.sh")->out;
    CHECK(g_str_has_prefix(outcomes, "full\n") && g_str_has_suffix(outcomes, "fitted\n"));
}

TEST(uncommitted_publications_of_a_killed_run_are_removed)
{
    TestProject *project = create_study();
    run_workflow(project, "");
    run_shell_checked(project, "cp .xpflow/index.sqlite before");
    /* The last task saves the run's notes, and the old index then stands for a commit that never came. */
    run_shell_checked(project,
                      "echo '  - {id: stop, command: cp .xpflow/publishing notes, deps: [table]}' >> w.yaml");
    run_workflow(project, "--set l2=1,3");
    run_shell_checked(project,
                      "mv before .xpflow/index.sqlite && mv notes .xpflow/publishing && sed -i '$d' w.yaml");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(run_shell_checked(project, "ls results/w/score")->out, "l2=1\nl2=2\n");
    CHECK(!project_has_file(project, ".xpflow/edited"));
}
