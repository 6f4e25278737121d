#include "tests/integration/search/search_support.h"

TestProject *create_search_project(const char *workflow)
{
    TestProject *project = create_workflow_project(workflow);
    write_project_file(project, "hook.sh", "");
    write_project_file(project, "fit.sh",
                       "x=$1; d=$((x - 600 - $3)); loss=$((d * d))\n"
                       "[ $2 = a ] || loss=$((loss + 5000))\n"
                       ". ./hook.sh\n"
                       "echo \"{\\\"loss\\\": $loss, \\\"size\\\": $x}\"\n");
    return project;
}

TestProject *create_default_search_project(const char *settings)
{
    return create_search_project(test_format_string(
        "params:\n"
        "  winner: {best: hp}\n"
        "  hp: {search: {space: {x: 0..1000, kind: a|b}, minimize: 'fit.m:loss', %s}}\n"
        "tasks:\n"
        "  - {id: fit, command: 'sh fit.sh {hp.x} {hp.kind} 0 > {out.m}', outputs: {m: m.json}}\n"
        "  - {id: final, command: 'echo {winner.x} {winner.kind} > {out.o}', outputs: {o: o.txt}}\n",
        settings));
}

const Csv *load_result_table(const TestProject *project, const char *relative)
{
    return csv_load_file(get_project_path(project, test_format_string("results/w/%s", relative)));
}

size_t count_instances(const CommandResult *command_result, const char *task, const char *state)
{
    g_auto(GStrv) names = g_strsplit(get_instances_by_state(command_result, state), " ", -1);
    size_t count = 0;
    for (char **name = names; *name; name++)
        count += g_str_has_prefix(*name, test_format_string("%s/", task));
    return count;
}

const json_t *get_search_json(const CommandResult *command_result)
{
    const json_t *search = json_array_get(json_object_get(command_result->json, "searches"), 0);
    CHECK_THAT(search, "no search in\n%s\n%s", command_result->out, command_result->err);
    return search;
}

void check_same_results(const TestProject *project, const TestProject *expected)
{
    run_shell_checked(project, "diff -r results %s/results >&2", expected->root);
}
