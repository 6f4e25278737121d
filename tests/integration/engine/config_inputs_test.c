/* Config inputs, --params and --set NAME.FIELD. */
#include "tests/integration/engine_support.h"

static TestProject *create_config_project(const char *file, const char *text, const char *keys)
{
    g_autofree char *workflow = g_strdup_printf(
        "tasks:\n"
        "  - {id: t, command: 'cp {in.c} {out.o}', inputs: {c: {file: %s, keys: [%s]}}, outputs: {o: o}}\n",
        file, keys);
    TestProject *project = create_workflow_project(workflow);
    write_project_file(project, file, text);
    return project;
}

TEST(a_changed_key_reruns_only_the_tasks_that_take_it)
{
    TestProject *project = create_workflow_project("params: {m: [a, b]}\n"
                                                   "tasks:\n"
                                                   "  - {id: split, command: 'cp {in.c} {out.o}', inputs: "
                                                   "{c: {file: p.yaml, keys: seed}}, outputs: {o: o}}\n"
                                                   "  - {id: fit, command: 'cp {in.c} {out.o}', inputs: {c: "
                                                   "{file: p.yaml, keys: ['models.{m}', seed]}},\n"
                                                   "     outputs: {o: o}}\n");
    write_project_file(project, "p.yaml", "seed: 1\nmodels: {a: {lr: 1}, b: {lr: 2}}\nplot: x\n");
    CHECK_STR(run_workflow(project, ""), "split fit/a fit/b");
    CHECK_STR(read_result_file(project, "fit/m=b/o"), "models:\n  b:\n    lr: 2\nseed: 1\n");
    write_project_file(project, "p.yaml",
                       "# note\nplot: y\nmodels:\n  b: {lr: 2}\n  a:\n    lr: 1\nseed:   1\n");
    CHECK_STR(run_workflow(project, ""), "");
    run_shell_checked(project, "sed -i 's/lr: 2/lr: 3/' p.yaml");
    CHECK_CONTAINS(get_workflow_status(project), "the keys that input 'c' takes from p.yaml changed");
    CHECK_STR(run_workflow(project, ""), "fit/b");
    run_shell_checked(project, "rm p.yaml && xpflow reproduce 2");
}

TEST(selected_yaml_values_keep_their_types)
{
    TestProject *project = create_config_project(
        "p.yml",
        "\xef\xbb\xbf"
        "base: &base {lr: 1e-5}\r\n"
        "train:\r\n  <<: *base\r\n  id: '007'\r\n  flag: no\r\n  none:\r\n  size: !!python/tuple [1, 2]\r\n"
        "  text: |\r\n    two\r\n    lines\r\n  path: !env HOME\r\n  empty: []\r\n",
        "train");
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "t/o"),
              "train:\n  id: \"007\"\n  flag: no\n  none:\n  size: !!python/tuple\n  - 1\n  - 2\n"
              "  text: \"two\\nlines\\n\"\n  path: !env HOME\n  empty: []\n  lr: 1e-5\n");
}

TEST(selected_json_values_keep_their_digits)
{
    TestProject *project = create_config_project(
        "p.JSON",
        "\t{\n\t\"a.b\":0.10,\"x\": {\"big\": 12345678901234567890, \"nan\": NaN, \"other\": 1},\n"
        "\t\"text\": [\"\\ud83d\\ude00 \\\\ud83d\\/\", \"1\", {}]}",
        "text, x.big, x.nan, a.b");
    run_workflow(project, "");
    CHECK_STR(read_result_file(project, "t/o"),
              "{\n  \"text\": [\n    \"\xf0\x9f\x98\x80 \\\\ud83d/\",\n    \"1\",\n    {}\n  ],\n"
              "  \"x\": {\n    \"big\": 12345678901234567890,\n    \"nan\": NaN\n  },\n  \"a.b\": 0.10\n}\n");
}

TEST(a_bad_config_file_is_named_with_its_line_and_loses_no_result)
{
    TestProject *project = create_config_project("p.yaml", "seed: 1\ntrain: {lr: 1}\n", "train.lr");
    run_workflow(project, "");
    write_project_file(project, "p.yaml", "seed: 1\ntrain: {lr: 1\nother: 2\n");
    CHECK_CONTAINS(run_shell(project, "xpflow run w.yaml")->err, "p.yaml:2:8: this { is never closed");
    write_project_file(project, "p.yaml", "seed: 1\ntrain: {lrr: 1}\n");
    CHECK_CONTAINS(run_shell(project, "xpflow run w.yaml")->err,
                   "p.yaml:2:8: there is no key 'lr'; did you mean 'lrr'?");
    write_project_file(project, "p.yaml", "train: {lr: 1}\n");
    CHECK_STR(run_workflow(project, ""), "");
    CHECK_STR(read_result_file(project, "t/o"), "train:\n  lr: 1\n");
}

TEST(a_config_file_that_a_task_writes_has_that_tasks_current_keys)
{
    TestProject *project = create_workflow_project(
        "params: {n: 1}\n"
        "tasks:\n"
        "  - {id: write, command: 'echo \"n: {n}\" > p.yaml'}\n"
        "  - {id: t, command: 'cp {in.c} {out.o}', inputs: {c: {file: p.yaml, keys: n}}, outputs: {o: o},\n"
        "     deps: [write]}\n");
    write_project_file(project, "p.yaml", "n: 0\n");
    for (const char *n = "121"; *n; n++) {
        run_shell_checked(project, "xpflow run w.yaml --set n=%c", *n);
        CHECK_INT(read_result_file(project, "t/o")[3], *n);
    }
}

#define MODEL_WORKFLOW \
    "params:\n" \
    "  model: [{name: tree, depth: 2, rate: 1}, {name: linear, rate: 5}]\n" \
    "  seed: 1\n" \
    "tasks: [{id: t, command: 'echo {seed} {model.rate} > {out.o}', outputs: {o: o}}]\n"

TEST(a_params_file_replaces_params_and_set_replaces_those)
{
    TestProject *project = create_workflow_project(MODEL_WORKFLOW);
    write_project_file(project, "a.yaml", "seed: {range: [2, 3]}\nmodel: linear\n");
    CHECK_STR(run_workflow(project, "--params a.yaml"), "t/linear,2 t/linear,3");
    CHECK_STR(run_workflow(project, "--set seed=4 --params a.yaml"), "t/linear,4");
    write_project_file(project, "sub/b.json", "{\"model\": {\"name\": \"new\", \"rate\": 0.50}}");
    run_shell_checked(project, "cd sub && xpflow run ../w.yaml --params b.json");
    CHECK_STR(read_result_file(project, "t/o"), "1 0.50\n");
    run_shell_checked(project, "rm -r sub && xpflow reproduce last");
}

TEST(a_bad_params_file_is_named_with_its_line)
{
    TestProject *project = create_workflow_project(MODEL_WORKFLOW);
    run_workflow(project, "");
    write_project_file(project, "a.yaml", "model: tree\nsed: 2\n");
    const CommandResult *result = run_shell(project, "xpflow run w.yaml --params a.yaml");
    CHECK_INT(result->status, EXIT_BAD_INPUT);
    CHECK_CONTAINS(result->err, "a.yaml:2:1: no param named 'sed'; did you mean 'seed'?");
    write_project_file(project, "a.json", "{\n\"seed\": [1,\n}");
    CHECK_CONTAINS(run_shell(project, "xpflow run w.yaml --params a.json")->err,
                   "a.json:2:9: this [ is never closed");
    CHECK_CONTAINS(run_shell(project, "xpflow run w.yaml --params none.yaml")->err, "cannot read none.yaml");
    CHECK_STR(read_result_file(project, "t/model=tree/o"), "1 1\n");
}

TEST(set_replaces_one_field_of_the_maps_that_have_it)
{
    TestProject *project = create_workflow_project(MODEL_WORKFLOW);
    run_workflow(project, "--set model.rate=7 --set model=tree");
    CHECK_STR(read_result_file(project, "t/o"), "1 7\n");
    CHECK_STR(run_workflow(project, "--set model.depth=6"), "t/tree,1 t/linear,1");
    CHECK_STR(run_workflow(project, "--set model=tree --set model.rate=8,9"), "t/tree-2-8,1 t/tree-2-9,1");
    CHECK_CONTAINS(run_shell(project, "xpflow run w.yaml --set model.dept=6")->err,
                   "no value of 'model' has a field 'dept'; did you mean 'depth'?");
    CHECK_CONTAINS(run_shell(project, "xpflow run w.yaml --set seed.x=6")->err, "are not maps");
}
