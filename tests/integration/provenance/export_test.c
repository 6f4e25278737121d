#include "support/json_read.h"
#include "tests/integration/provenance/provenance_fixture.h"

static void release_json(gpointer json)
{
    json_decref(json);
}

static void check_references(const json_t *entities, json_t *value)
{
    const char *key = NULL, *id = json_object_size(value) == 1 ? get_json_path(value, "@id") : NULL;
    CHECK_THAT(!id || json_object_get(entities, id) || g_str_equal(id, "https://w3id.org/ro/crate/1.1"),
               "%s is not described", id);
    json_t *inner = NULL;
    json_object_foreach(value, key, inner)
        check_references(entities, inner);
    for (size_t i = 0; i < json_array_size(value); i++)
        check_references(entities, json_array_get(value, i));
}

/* The crate's entities by id, once each reference and each file has been checked. */
static json_t *read_crate(const TestProject *project)
{
    json_t *metadata = register_cleanup(
        json_loads(read_project_file(project, "crate/ro-crate-metadata.json"), 0, NULL), release_json);
    json_t *entities = register_cleanup(json_object(), release_json), *entity = NULL;
    size_t position = 0;
    json_array_foreach(json_object_get(metadata, "@graph"), position, entity) {
        const char *id = get_json_path(entity, "@id");
        CHECK_THAT(!json_object_get(entities, id), "%s is described twice", id);
        json_object_set(entities, id, entity);
        const char *type = get_json_path(entity, "@type");
        bool is_software = strstr(type, "ComputerLanguage") || strstr(type, "SoftwareApplication");
        CHECK_THAT(!is_software ||
                       (json_get_string_field(entity, "name") && json_get_string_field(entity, "url") &&
                        json_get_string_field(entity, "version")),
                   "%s lacks the name, url or version that RO-Crate 1.1 requires", id);
        if (!strstr(type, "File"))
            continue;
        g_autofree char *path = g_uri_unescape_string(id, NULL);
        g_autofree char *sum = g_compute_checksum_for_string(
            G_CHECKSUM_SHA256, read_project_file(project, test_format_string("crate/%s", path)), -1);
        CHECK_STR(get_json_path(entity, "sha256"), sum);
    }
    check_references(entities, metadata);
    return entities;
}

TEST(a_past_run_is_exported_as_a_workflow_run_crate)
{
    TestProject *project = create_study_in_git();
    run_workflow(project, "--set 'l2=1,2 + 0'");
    write_project_file(project, "factor.sh", "factor=5\n");
    run_workflow(project, "");
    run_shell_checked(project, "xpflow export 1 -o crate --license https://spdx.org/licenses/CC0-1.0");
    json_t *entities = read_crate(project), *root = json_object_get(entities, "./");
    CHECK_CONTAINS(join_json_fields(root, "conformsTo", "@id"), "https://w3id.org/ro/wfrun/workflow/0.5");
    CHECK_STR(get_json_path(root, "mainEntity/@id"), "w.yaml");
    CHECK_STR(get_json_path(json_object_get(entities, "w.yaml"), "version"), get_head_commit(project));
    json_t *run = json_object_get(entities, get_json_path(root, "mentions/0/@id"));
    CHECK_STR(get_json_path(run, "instrument/@id"), "w.yaml");
    CHECK_STR(join_json_fields(run, "object", "@id"), "#value/l2 #value/k data.txt factor.sh score.sh");
    CHECK_INT(json_array_size(json_object_get(run, "result")), 5);
    json_t *table = json_object_get(entities, get_json_path(root, "mentions/4/@id"));
    CHECK_CONTAINS(join_json_fields(table, "object", "@id"), "results/w/score/l2=1/summary.csv");
    CHECK_STR(read_project_file(project, "crate/factor.sh"), "factor=1\n");
    CHECK_CONTAINS(run_shell(project, "xpflow export 1 -o crate")->err,
                   "already exists; name a new or empty directory");
}

TEST(a_crate_leaves_out_secrets_and_large_files_but_names_them)
{
    TestProject *project =
        create_workflow_project("tasks: [{id: t, command: 'cksum < key > {out.o}; seq 999 > {out.big}', "
                                "outputs: {o: o, big: big}}]\n");
    run_shell_checked(project, "echo key > .gitignore && echo hush > key && git init -q .");
    run_workflow(project, "");
    CHECK_STR(get_json_path(query_study(project, "export last -o crate --largest 1k"), "left_out"),
              "[\"results/w/t/big\",\"key\"]");
    CHECK(json_object_get(read_crate(project), "#absent/key"));
    CHECK_INT(run_shell(project, "grep -rq -e hush -e %s crate", project->root)->status, 1);
}

static const char *get_reason(const json_t *summary, const char *path)
{
    return json_get_string_field(json_object_get(summary, "reasons"), path);
}

static TestProject *create_project_with_each_kind_of_source(void)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, outputs: {o: o}, inputs: {i: input.csv, large: large.bin}, command: "
        "'cat committed.cfg edited.cfg conf/* helper.py tool id_rsa | cksum > {out.o}'}]\n");
    run_shell_checked(project, "echo 1 > committed.cfg && echo 2 > edited.cfg && echo 3 > README.md");
    commit_study(project);
    run_shell_checked(
        project,
        "mkdir conf && for f in edited.cfg conf/a.json conf/b.ini helper.py input.csv id_rsa; do "
        "echo $f > $f; done && echo '#!/bin/sh' > tool && truncate -s 9M large.bin && xpflow run w.yaml");
    return project;
}

TEST(a_crate_has_only_the_allowed_kinds_of_file_and_lists_them)
{
    TestProject *project = create_project_with_each_kind_of_source();
    const char *output = run_shell_checked(project, "xpflow export last -o crate")->out;
    CHECK_STR(
        run_shell_checked(project, "cd crate && find * -type f | LC_ALL=C sort | xargs")->out,
        "committed.cfg helper.py input.csv large.bin results/w/t/o ro-crate-metadata.json tool w.yaml\n");
    CHECK_CONTAINS(output, "  committed.cfg (committed)\n");
    CHECK_CONTAINS(output, "  helper.py (source code)\n");
    CHECK_CONTAINS(output, "  input.csv (declared input)\n");
    CHECK_CONTAINS(output, "  results/w/t/o\n");
    CHECK_CONTAINS(output, "  edited.cfg (not committed, declared or source code)\n");
    CHECK_CONTAINS(output, "  id_rsa (looks like a credential)\n");
}

TEST(include_adds_matching_files_and_rejects_a_pattern_that_matches_none)
{
    TestProject *project = create_project_with_each_kind_of_source();
    json_t *summary = query_study(
        project, "export last -o crate --include '*.json' --include ./id_rsa --include README.md");
    CHECK_STR(get_json_path(summary, "left_out"), "[\"conf/b.ini\",\"edited.cfg\"]");
    CHECK_STR(get_reason(summary, "conf/a.json"), "--include");
    CHECK_STR(read_project_file(project, "crate/README.md"), "3\n");
    CHECK_STR(read_project_file(project, "crate/conf/a.json"), "conf/a.json\n");
    CHECK_STR(
        get_json_path(query_study(project, "export last -o second --include conf/ --include '**/*.cfg'"),
                      "left_out"),
        "[\"id_rsa\"]");
    const CommandResult *command_result = run_shell(project, "xpflow export last -o third --include '*.md'");
    CHECK_INT(command_result->status, 2);
    CHECK_CONTAINS(command_result->err, "--include '*.md' matches no file that run 1 used");
}

TEST(an_untraced_task_contributes_only_the_code_that_its_command_names)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, command: 'sh run.sh > {out.o}', outputs: {o: o}, observe: false}]\n");
    run_shell_checked(
        project, "echo 'echo 1' > run.sh && echo 2 > scratch.py && echo 3 > notes.txt && xpflow run w.yaml");
    CHECK_STR(get_json_path(query_study(project, "export last -o crate"), "included"),
              "[\"w.yaml\",\"results/w/t/o\",\"run.sh\"]");
    read_crate(project);
}

TEST(code_that_was_only_listed_is_left_out_but_an_imported_module_is_not)
{
    TestProject *project = create_workflow_project(
        "tasks: [{id: t, command: 'ls -l notes; python3 main.py > {out.o}', outputs: {o: o}}]\n");
    write_project_file(project, "notes/scratch.py", "x = 0\n");
    write_project_file(project, "helper.py", "x = 1\n");
    write_project_file(project, "main.py", "import helper\nprint(helper.x)\n");
    run_shell_checked(project,
                      "touch -d yesterday *.py && python3 -m compileall -q helper.py && xpflow run w.yaml");
    json_t *summary = query_study(project, "export last -o crate");
    CHECK_STR(get_reason(summary, "helper.py"), "source code");
    CHECK_STR(get_reason(summary, "notes/scratch.py"), "no task is known to have read it");
}
