#include "tests/integration/provenance/provenance_fixture.h"

#define TABLE "results/w/table/table.txt"

TEST(lineage_includes_declared_and_undeclared_sources)
{
    TestProject *project = create_study_in_git();
    run_shell_checked(project, "git remote add origin https://someone:hunter2@example.org/study.git");
    run_workflow(project, "-j 1");
    json_t *why = query_study(project, "why " TABLE);
    CHECK_STR(get_json_path(why, "commit"), get_head_commit(project));
    CHECK_STR(get_json_path(why, "dirty"), "false");
    CHECK_STR(get_json_path(why, "branch"), "main");
    CHECK_STR(get_json_path(why, "remote"), "https://example.org/study.git");
    CHECK_STR(join_json_fields(why, "results", "path"), "table score/l2=1 score/l2=2 prepare");
    CHECK_STR(join_json_fields(why, "sources", "path"), "factor.sh score.sh data.txt");
    CHECK_STR(join_json_fields(why, "sources", "kept"), "commit commit commit");
    CHECK_CONTAINS(get_json_path(why, "results/3/programs"), "/sort");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow why " TABLE)->out, "sorted: sorted.txt, from prepare");
    CHECK_INT(run_shell(project, "grep -rq hunter2 .xpflow")->status, 1);
}

TEST(a_cache_hit_keeps_the_record_of_the_run_that_made_it)
{
    TestProject *project = create_study_in_git();
    write_project_file(project, "factor.sh", "factor=3\n");
    run_workflow(project, "");
    const char *first = get_head_commit(project);
    commit_study(project);
    CHECK_STR(run_workflow(project, ""), "");
    write_project_file(project, "factor.sh", "factor=4\n");
    json_t *why = query_study(project, "why " TABLE);
    CHECK_STR(get_json_path(why, "commit"), first);
    CHECK_STR(get_json_path(why, "dirty"), "true");
    CHECK_STR(join_json_fields(why, "sources", "kept"), "copy commit commit");
    CHECK_STR(join_json_fields(why, "sources", "now"), "changed same same");
    CHECK_STR(join_json_fields(query_study(project, "runs"), "runs", "dirty"), "false true");
    CHECK_STR(join_json_fields(query_study(project, "runs"), "runs", "cached"), "4 0");
}

TEST(an_edit_made_during_a_clean_run_makes_it_dirty)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: edit, command: echo new > note.txt}\n"
        "  - {id: use, command: 'cat note.txt > {out.o}', outputs: {o: o}, deps: [edit]}\n");
    write_project_file(project, "note.txt", "old\n");
    commit_study(project);
    run_workflow(project, "");
    CHECK_STR(get_json_path(query_study(project, "why results/w/use/o"), "dirty"), "true");
}

TEST(every_state_of_git_is_recorded)
{
    TestProject *project = create_study();
    static const char *const states[][4] = {
        {"true", "null", "null", "false"},
        {"git init -q -b main .", "null", "main", "true"},
        {"git add -A . && " GIT "commit -qm one && git checkout -q --detach", NULL, "null", "false"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(states); i++) {
        run_shell_checked(project, "rm -rf results .xpflow && %s", states[i][0]);
        run_workflow(project, "");
        json_t *why = query_study(project, "why " TABLE);
        CHECK_STR(get_json_path(why, "commit"), states[i][1] ? states[i][1] : get_head_commit(project));
        CHECK_STR(get_json_path(why, "branch"), states[i][2]);
        CHECK_STR(get_json_path(why, "dirty"), states[i][3]);
    }
}

TEST(inner_files_copies_and_edited_files_are_all_traced)
{
    TestProject *project = create_study();
    run_workflow(project, "");
    CHECK_STR(get_json_path(query_study(project, "why ./results/w/prepare/parts/deep/count.txt"), "state"),
              "intact");
    CHECK_STR(get_json_path(query_study(project, "why results/w/score/l2=2/"), "params/l2"), "2");
    run_shell_checked(
        project, "cp " TABLE " paper.txt; cp results/w/prepare/parts/deep/count.txt count; echo x >> " TABLE);
    CHECK_STR(get_json_path(query_study(project, "why paper.txt"), "original"), TABLE);
    CHECK_STR(get_json_path(query_study(project, "why count"), "task"), "prepare");
    CHECK_STR(get_json_path(query_study(project, "why " TABLE), "edited"), "true");
    CHECK_CONTAINS(run_shell_checked(project, "xpflow why " TABLE)->out, "EDITED");
    CHECK_INT(run_shell(project, "xpflow why score.sh")->status, 2);
    CHECK_CONTAINS(run_shell(project, "xpflow why nothing")->err, "there is no file or result 'nothing'");
}

TEST(lineage_passes_through_files_that_tasks_without_outputs_wrote)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - {id: first, command: cat seed.txt > half.txt}\n"
        "  - {id: second, command: cat half.txt half.txt > whole.txt, deps: [first]}\n");
    write_project_file(project, "seed.txt", "1\n");
    run_workflow(project, "");
    json_t *why = query_study(project, "why whole.txt");
    CHECK_STR(join_json_fields(why, "results", "task"), "second first");
    CHECK_STR(join_json_fields(why, "sources", "path"), "seed.txt");
    write_project_file(project, "whole.txt", "mine\n");
    CHECK_STR(get_json_path(query_study(project, "why whole.txt"), "state"), "edited");
}

TEST(a_wide_gather_is_summarized_in_text_and_complete_in_json)
{
    TestProject *project = create_workflow_project(
        "params: {n: {range: [1, 60]}}\n"
        "tasks:\n"
        "  - {id: part, command: 'echo {n} > {out.o}', outputs: {o: o}}\n"
        "  - {id: all, command: 'cat {in.o} > {out.o}', inputs: {o: part.o}, outputs: {o: o},"
        " gather: [n]}\n");
    run_workflow(project, "");
    CHECK_INT(json_array_size(json_object_get(query_study(project, "why results/w/all/o"), "results")), 61);
    const char *text = run_shell_checked(project, "xpflow why results/w/all/o")->out;
    CHECK_CONTAINS(text, "and 58 more results");
    CHECK(strlen(text) < 2000);
}

TEST(secrets_and_large_data_are_not_copied)
{
    TestProject *project = create_workflow_project(
        "tasks:\n"
        "  - id: use\n"
        "    command: cat ignored.txt private.txt settings.txt .env large.bin plain.txt | cksum > {out.o}\n"
        "    outputs: {o: o}\n"
        "    secrets: [TOKEN]\n");
    run_shell_checked(
        project, "git init -q . && echo ignored.txt > .gitignore && echo hush1 > ignored.txt && echo hush2 "
                 "> private.txt &&"
                 " chmod 600 private.txt && echo token=hush3 > settings.txt && echo hush4 > .env && echo "
                 "spoken > plain.txt"
                 " && truncate -s 9M large.bin && umask 022 && TOKEN=hush3 xpflow run w.yaml");
    CHECK_INT(run_shell(project, "grep -rq hush .xpflow")->status, 1);
    CHECK_INT(run_shell(project, "grep -rq spoken .xpflow")->status, 0);
    CHECK_STR(join_json_fields(query_study(project, "why results/w/use/o"), "sources", "kept"),
              "null null null copy null null");
}
