#include "tests/integration/provenance/provenance_fixture.h"

TestProject *create_study(void)
{
    TestProject *project =
        create_workflow_project("params: {l2: [1, 2], k: 10}\n"
                                "tasks:\n"
                                "  - id: prepare\n"
                                "    command: sort {in.data} > {out.sorted}; mkdir -p {out.parts}/deep;"
                                " wc -l < {in.data} > {out.parts}/deep/count.txt\n"
                                "    inputs: {data: data.txt}\n"
                                "    outputs: {sorted: sorted.txt, parts: parts/}\n"
                                "  - id: score\n"
                                "    command: sh score.sh {l2} {k} {in.sorted} > {out.summary}\n"
                                "    inputs: {sorted: prepare.sorted}\n"
                                "    outputs: {summary: summary.csv}\n"
                                "  - id: table\n"
                                "    command: cat {in.all} > {out.table}\n"
                                "    inputs: {all: score.summary}\n"
                                "    gather: [l2]\n"
                                "    outputs: {table: table.txt}\n");
    write_project_file(project, "data.txt", "b\na\n");
    write_project_file(
        project, "score.sh",
        ". ./factor.sh\necho metric,value\necho gain,$(($1 * $2 * factor))\necho rows,$(wc -l < $3)\n");
    write_project_file(project, "factor.sh", "factor=1\n");
    return project;
}

void commit_study(const TestProject *project)
{
    run_shell_checked(project, "git init -q -b main . && git add -A . && " GIT "commit -qm change");
}

TestProject *create_study_in_git(void)
{
    TestProject *project = create_study();
    write_project_file(project, ".gitignore", "/results\n");
    commit_study(project);
    return project;
}

const char *get_head_commit(const TestProject *project)
{
    return run_shell_checked(project, "printf %%s $(git rev-parse HEAD)")->out;
}

json_t *query_study(const TestProject *project, const char *arguments)
{
    return run_shell_checked(project, "xpflow %s --json", arguments)->json;
}

static const json_t *find_json_value(const json_t *value, const char *path)
{
    g_auto(GStrv) steps = g_strsplit(path, "/", -1);
    for (char **step = steps; *step; step++)
        value = json_is_array(value) ? json_array_get(value, strtoul(*step, NULL, 10))
                                     : json_object_get(value, *step);
    return value;
}

const char *get_json_path(const json_t *document, const char *path)
{
    const json_t *value = find_json_value(document, path);
    if (json_is_real(value))
        return test_format_string("%g", json_real_value(value));
    if (!value || json_is_string(value))
        return json_string_value(value);
    return register_cleanup(json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT), free);
}

const char *join_json_fields(const json_t *document, const char *list, const char *path)
{
    const json_t *items = find_json_value(document, list);
    CHECK_THAT(json_is_array(items), "there is no list '%s'", list);
    const char *all = "";
    for (size_t i = 0; i < json_array_size(items); i++)
        all = test_format_string("%s%s%s", all, i ? " " : "", get_json_path(json_array_get(items, i), path));
    return all;
}
