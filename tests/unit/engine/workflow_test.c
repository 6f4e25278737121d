#include "engine/scheduler/action_builder.h"
#include "engine/workflow/workflow_reader.h"
#include "tests/support/test.h"

static const Graph *expand_workflow(const char *text, const char *set, GError **err)
{
    const Workflow *workflow =
        register_cleanup(workflow_parse("w.yaml", text, strlen(text), (const char *const[]){set, NULL}, err),
                         (GDestroyNotify)workflow_free);
    return workflow ? register_cleanup(graph_expand(workflow, NULL, NULL, err), (GDestroyNotify)graph_free)
                    : NULL;
}

static const Graph *parse_graph(const char *text, const char *set)
{
    g_autoptr(GError) error = NULL;
    const Graph *graph = expand_workflow(text, set, &error);
    CHECK_THAT(graph, "%s", error->message);
    return graph;
}

static const char *format_command(const Graph *graph, uint32_t instance)
{
    return register_cleanup(format_instance_command(&(ActionContext){.graph = graph, .root = "/project"},
                                                    instance, (EntryReader){0}, "OUT"),
                            g_free);
}

/* Each instance as PATH<DEP,DEP, separated by spaces. */
static const char *format_graph_outline(const char *text)
{
    const Graph *graph = parse_graph(text, NULL);
    GString *out = g_string_new(NULL);
    for (uint32_t i = 0; i < graph->count; i++) {
        graph_append_path(graph, i, g_string_append(out, i ? " " : ""));
        IndexList deps = adjacency_get_neighbours(&graph->deps, i);
        for (uint32_t k = 0; k < deps.count; k++)
            g_string_append_printf(out, "%c%u", k ? ',' : '<', deps.items[k]);
    }
    return register_cleanup(g_string_free(out, FALSE), g_free);
}

static const char *list_param_values(const char *param, const char *set)
{
    const Graph *graph =
        parse_graph(test_format_string("params:\n  p: %s\ntasks: [{id: t, command: '{p:raw}'}]", param), set);
    const char *all = "";
    for (uint32_t i = 0; i < graph->count; i++)
        all = test_format_string("%s[%s]", all, format_command(graph, i));
    return all;
}

TEST(a_param_is_its_text_in_every_form)
{
    CHECK_STR(list_param_values("[007, 1.0e-5, no, 1.50, null, 0x1F]", NULL),
              "[007][1.0e-5][no][1.50][null][0x1F]");
    CHECK_STR(list_param_values("{range: [-1, 2]}", NULL), "[-1][0][1][2]");
    CHECK_STR(list_param_values("{range: [10, 1, -4]}", NULL), "[10][6][2]");
    CHECK_STR(list_param_values("{range: [0, 0.3, 0.1]}", NULL), "[0.0][0.1][0.2][0.3]");
    CHECK_STR(list_param_values("{range: [08, 10]}", NULL), "[08][09][10]");
    CHECK_STR(list_param_values("[[0.5, 0.5], [1, 0]]", NULL), "[0.5,0.5][1,0]");
    CHECK_STR(list_param_values("[{name: a}, {name: b, k: 1}, {name: b, k: 2}]", NULL), "[a][b-1][b-2]");
    CHECK_STR(list_param_values("[{name: a}, {name: b, k: 1}, {name: b, k: 2}]", "p=b"), "[b-1][b-2]");
    CHECK_STR(list_param_values("1", "p=a\\,b,c=d"), "[a,b][c=d]");
    CHECK_STR(list_param_values(test_format_string("{files: '%s'}", get_source_path("CMakeL*.txt")), NULL),
              test_format_string("[%s]", get_source_path("CMakeLists.txt")));
}

TEST(braces_that_are_not_placeholders_are_left_alone)
{
    static const char *const cases[][2] = {
        {"echo ${HOME} ${k} ${X:-{k}}", "echo ${HOME} ${k} ${X:-7}"},
        {"awk '{print $1}' {k}", "awk '{print $1}' 7"},
        {"awk '{{print}}' {{k} {{{k}}}", "awk '{print}' {k} {7}"},
        {"echo '{\"a\":{\"b\":{k}}}'", "echo '{\"a\":{\"b\":7}}'"},
        {"find -exec cp {} {a,b} \\; ; grep -E 'x{3}'", "find -exec cp {} {a,b} \\; ; grep -E 'x{3}'"},
        {"echo {k}>f $a{k} $(({k} + 1)) # {unknown}", "echo '7'>f $a'7' $((7 + 1)) # {unknown}"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        CHECK_STR(format_command(parse_graph(test_format_string(
                                                 "params: {k: 7}\ntasks:\n- id: t\n  command: |-\n    %s\n",
                                                 cases[i][0]),
                                             NULL),
                                 0),
                  cases[i][1]);
}

TEST(instances_follow_what_is_mentioned_inherited_and_gathered)
{
    CHECK_STR(
        format_graph_outline("params: {a: [1, 2], b: [x, y], one: z, unused: []}\n"
                             "tasks:\n"
                             "- {id: last, command: 'true {b}', deps: [sum, both]}\n"
                             "- {id: first, command: 'true {a} {one}', outputs: {o: o}}\n"
                             "- {id: both, command: 'true {b}', inputs: {i: first.o}, outputs: {o: o}}\n"
                             "- {id: sum, command: 'true', inputs: {i: both.o}, gather: a}\n"),
        "first/a=1 first/a=2 both/a=1,b=x<0 both/a=1,b=y<0 both/a=2,b=x<1 both/a=2,b=y<1 "
        "sum/b=x<2,4 sum/b=y<3,5 last/b=x<2,4,6 last/b=y<3,5,7");
}

TEST(an_instance_of_a_task_with_a_long_id_is_found_by_its_name)
{
    const Graph *graph = parse_graph(
        test_format_string("params: {k: [1, 2]}\ntasks: [{id: 'a %0100d', command: 'x {k}'}]", 0), NULL);
    bool chosen[2] = {false, false};
    CHECK(graph_select_instances(graph, register_cleanup(graph_format_path(graph, 1), g_free), chosen, NULL));
    CHECK(!chosen[0] && chosen[1]);
}

TEST(exclude_drops_combinations_and_what_reads_them)
{
    CHECK_STR(
        format_graph_outline("params: {m: [{name: p}, {name: e}], k: [1, 2, 3]}\n"
                             "exclude: [{m: p, k: [2, 3]}]\n"
                             "tasks:\n"
                             "- {id: fit, command: 'true {m.name} {k}', outputs: {o: o}, exclude: {k: 3}}\n"
                             "- {id: use, command: 'true', inputs: {i: fit.o}, gather: m}\n"),
        "fit/m=p,k=1 fit/m=e,k=1 fit/m=e,k=2 use/k=1<0,1 use/k=2<2");
}

TEST(recipes_share_instances_but_gather_apart)
{
    CHECK_STR(format_graph_outline("params: {k: [1, 2]}\n"
                                   "recipes: [{id: r}, {id: s, uses: {k: [2, 3]}}]\n"
                                   "tasks:\n"
                                   "- {id: fit, command: 'true {k}', outputs: {o: o}}\n"
                                   "- {id: sum, command: 'true', inputs: {i: fit.o}, gather: k}\n"),
              "fit/k=1 fit/k=2 fit/k=3 sum/recipe=r<0,1 sum/recipe=s<1,2");
}

TEST(a_workflow_saved_in_other_ways_means_the_same)
{
    const char *expected = format_graph_outline(
        "params: {k: [1, 2]}\ntasks:\n- {id: a, command: 'x {k}'}\n- {id: b, command: 'x {k}', deps: [a]}\n");
    CHECK_STR(format_graph_outline(
                  "\xef\xbb\xbf---\r\nparams:\r\n  k:\r\n  - 1\r\n  - 2\r\n\r\ntasks:\r\n  a: {command: "
                  "'x {k}'}\r\n  b: {command: 'x {k}', deps: a}\r\n...\r\n"),
              expected);
    CHECK_STR(format_graph_outline(
                  "x-base: &base {command: 'x {k}', id: a}\nparams: {k: [1, 2]}\ntasks: [*base, {<<: "
                  "*base, id: b, deps: [a]}]"),
              expected);
    CHECK_STR(format_graph_outline(
                  "params: {k: [1, 2]}\ntasks:\n- {id: a, command: x, cpus: {k}}\n- {id: b, command: 'x "
                  "{k}', deps: [a]}\n"),
              expected);
}

TEST(every_error_has_its_position_cause_and_fix)
{
    static const char *const cases[][2] = {
        {"", "w.yaml:1:1: the file is empty"},
        {"tasks:\n\t- id: a\n", "w.yaml:2:1: found character that cannot start any token"},
        {"tasks:\n- id: a\n  command: echo a: b\n",
         "w.yaml:3:18: mapping values are not allowed in this context; check"},
        {"tasks:\n- id: a\n  command: caf\xe9 x\n",
         "w.yaml:3:16: invalid trailing UTF-8 octet; save the file as UTF-8"},
        {"tasks:\n- id: a\n  command: ! grep x\n", "w.yaml:3:12: YAML takes '!' for a tag"},
        {"tasks:\n- id:\xc2\xa0x\n  command: x", "line 2 has a no-break space"},
        {"taks: []", "w.yaml:1:1: a workflow has no key 'taks'; did you mean 'tasks'?"},
        {"tasks:\n- id: a\n  comand: x\n", "w.yaml:3:3: a task has no key 'comand'; did you mean 'command'?"},
        {"tasks:\n- id: a\n  command: x\n  command: y\n",
         "w.yaml:4:3: 'command' is given twice; it is also on line 3"},
        {"tasks:\n- {id: a, command: x}\n- {id: a, command: x}",
         "w.yaml:3:8: the id 'a' is already used on line 2"},
        {"tasks:\n- {id: a}", "w.yaml:2:3: a task needs either a command or a builtin"},
        {"params: {fold: 1}\ntasks:\n- id: a\n  command: |\n    \xc3\xa9\n    run \xc3\xa9 {flod}\n",
         "w.yaml:6:11: no param named 'flod'; did you mean 'fold'?"},
        {"tasks:\n- {id: a, command: 'x {out.y}', outputs: {x: x}}",
         "w.yaml:2:23: the task has no output 'y'"},
        {"tasks:\n- {id: a, command: 'x {i}', inputs: {i: i}}", "for the input, write {in.i}"},
        {"tasks:\n- {id: a, command: 'x {output.o}', outputs: {o: o}}", "for the output, write {out.o}"},
        {"params: {k: 1}\ntasks:\n- {id: a, command: 'x {params.k}'}", "for the param, write {k}"},
        {"tasks:\n- {id: a, command: x}\n- {id: b, command: 'x {a.o}'}", "goes under inputs, as NAME: a.o"},
        {"tasks:\n- {id: a, command: x, inputs: {i:data.csv}}", "put a space after the colon"},
        {"tasks:\n- {id: a, command: x, deps: [b]}", "w.yaml:2:30: no task named 'b'"},
        {"tasks:\n- {id: a, command: x, outputs: {train: t}}\n- {id: b, command: x, inputs: {i: a.trian}}",
         "w.yaml:3:35: task 'a' has no output 'trian'; did you mean 'train'?\n  in task 'b'"},
        {"tasks:\n- {id: z, command: x, deps: a}\n- {id: a, command: x, deps: b}\n- {id: b, command: x, "
         "deps: c}\n- {id: c, command: x, deps: a}",
         "w.yaml:3:3: these tasks need each other in a cycle: a -> b -> c -> a;"},
        {"tasks:\n- {id: a, command: x, outputs: {o: ../o}}", "w.yaml:2:36: '../o' cannot be an output"},
        {"tasks:\n- {id: a, command: x, outputs: {d: d/, f: d/f}}", "the outputs 'd' and 'f' overlap"},
        {"tasks:\n- {id: a, command: x, memory: lots}", "w.yaml:2:31: 'lots' is not a size"},
        {"tasks:\n- {id: a, command: x, timeout: 5 parsecs}", "w.yaml:2:32: '5 parsecs' is not a duration"},
        {"tasks:\n- {id: a, command: x, cache: never}", "w.yaml:2:30: cache must be true or false"},
        {"params: {k: 1}\ntasks:\n- {id: train, command: 'x {k}', outputs: {o: o}}\n- {id: b, command: x, "
         "inputs: {i: trian.o}, gather: k}",
         "w.yaml:4:35: there is no file 'trian.o', and no task named 'trian'; did you mean 'train'?"},
        {"params: {k: [1, 1]}\ntasks: [{id: a, command: x}]", "w.yaml:1:13: the value '1' is there twice"},
        {"params: {k: {rnage: [1, 2]}}\ntasks: [{id: a, command: x}]", "did you mean 'range'?"},
        {"params: {k: {range: [5, 1]}}\ntasks: [{id: a, command: x}]",
         "w.yaml:1:21: this range never reaches"},
        {"params: {k: }\ntasks: [{id: a, command: 'x {k}'}]",
         "w.yaml:1:10: the param 'k' has no values, and task 'a' needs it; give some here or with --set "
         "k=VALUE"},
        {"params: {k: 1}\ntasks: [{id: a, command: x, gather: k}]",
         "w.yaml:2:37: no input of this task is swept over 'k'"},
        {"params: {m: [{name: p}, {name: e, l2: 1}]}\ntasks: [{id: a, command: 'x {m.l2}'}]",
         "w.yaml:2:29: the value 'p' of 'm' has no field 'l2'"},
        {"params: {m: [{name: p}]}\ntasks: [{id: a, command: 'x {m.nmae}'}]", "did you mean 'name'?"},
        {"params: {k: a b}\ntasks: [{id: a, command: 'x `y {k}`'}]",
         "w.yaml:2:32: the value 'a b' cannot be quoted"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        CHECK_THAT(!expand_workflow(cases[i][0], NULL, &error), "this was accepted:\n%s", cases[i][0]);
        CHECK_CONTAINS(error->message, cases[i][1]);
        CHECK_INT(error_get_exit_status(error), EXIT_BAD_INPUT);
    }
}

enum { PARAMS = 4, TASKS = 6 };

typedef struct {
    unsigned sizes[PARAMS];
    unsigned params[TASKS], needs[TASKS]; /* bit sets */
} Model;

static const char *generate_random_workflow(GRand *random, Model *model)
{
    const char *text = "params:\n";
    for (int p = 0; p < PARAMS; p++)
        text = test_format_string("%s  p%d: {range: [1, %u]}\n", text, p,
                                  model->sizes[p] = (unsigned)g_rand_int_range(random, 1, 4));
    text = test_format_string("%stasks:\n", text);
    for (int t = 0; t < TASKS; t++) {
        const char *command = "x", *inputs = "", *deps = "", *gather = "";
        unsigned inherited = 0, mentioned = g_rand_int(random) & 15;
        mentioned &= g_rand_int(random); /* each param with a chance of one in four */
        for (int from = 0; from < t; from++) {
            int how = g_rand_int_range(random, 0, 5);
            model->needs[t] |= (unsigned)(how < 2) << from;
            inherited |= how == 0 ? model->params[from] : 0;
            inputs = how == 0 ? test_format_string("%s i%d: t%d.o,", inputs, from, from) : inputs;
            deps = how == 1 || (how == 0 && t % 2) ? test_format_string("%s t%d,", deps, from) : deps;
        }
        unsigned gathered = inherited & ~mentioned & g_rand_int(random);
        model->params[t] = (inherited | mentioned) & ~gathered;
        for (int p = 0; p < PARAMS; p++) {
            command = mentioned >> p & 1 ? test_format_string("%s {p%d}", command, p) : command;
            gather = gathered >> p & 1 ? test_format_string("%s p%d,", gather, p) : gather;
        }
        text = test_format_string(
            "%s- {id: t%d, command: '%s', outputs: {o: o}, inputs: {%s}, deps: [%s], gather: [%s]}\n", text,
            t, command, inputs, deps, gather);
    }
    return text;
}

static bool have_matching_values(const Graph *graph, uint32_t a, uint32_t b)
{
    for (uint32_t p = 0; p < PARAMS; p++)
        if (graph_get_value(graph, a, p) && graph_get_value(graph, b, p) &&
            graph_get_value(graph, a, p) != graph_get_value(graph, b, p))
            return false;
    return true;
}

TEST(random_workflows_expand_as_the_rule_says)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 150; round++) {
        Model model = {0};
        const Graph *graph = parse_graph(generate_random_workflow(random, &model), NULL);
        for (int t = 0; t < TASKS; t++) {
            unsigned count = 1;
            for (int p = 0; p < PARAMS; p++)
                count *= model.params[t] >> p & 1 ? model.sizes[p] : 1;
            CHECK_INT(graph->task_instances[t].count, count);
        }
        for (uint32_t i = 0; i < graph->count; i++) {
            IndexList deps = adjacency_get_neighbours(&graph->deps, i);
            uint32_t found = 0;
            for (uint32_t other = 0; other < graph->count; other++)
                if (model.needs[graph->instances[i].task] >> graph->instances[other].task & 1 &&
                    have_matching_values(graph, i, other))
                    CHECK(other < i && found < deps.count && deps.items[found++] == other);
            CHECK_INT(deps.count, found);
        }
    }
}

/* Each of these prints the value between < and >. */
static const char *const printing_commands[] = {
    "printf '<%s>' {v}",
    "printf '<%s>' '{v}'",
    "printf %s \"<{v}>\"",
    "x={v}; printf '<%s>' \"$x\"",
    "e=; printf '<%s>' \"$e{v}\"",
    "printf %s \"$(printf '<%s>' {v})\"",
    "printf %s \"$(printf %s \"<{v}>\")\"",
    "printf %s \"$(case a in a) printf '<%s>' {v};; esac)\"",
    "# it's a comment\nprintf '<%s>' {v}",
    ": \\' \"'\" '\"' \"\\\"\" $((1 << 2)) ${#e} `:`; printf '<%s>' {v}",
    "cat >/dev/null <<A\nit's\nA\nprintf '<%s>' {v}",
    "tr -d '\\n' <<A\n<{v}>\nA",
    "tr -d '\\n' <<-'A'\n\t<{v}>\n\tA",
};

TEST(random_values_come_out_of_the_real_shell_unchanged)
{
    static const char *const pieces[] = {"a", "1", " ", "'", "\"", "\\", "$",        "`",  "$(echo X)", ";",
                                         "*", "~", "#", "{", "}",  ")",  "\xc3\xa9", "\n", "&",         "="};
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (size_t i = 0; i < G_N_ELEMENTS(printing_commands); i++) {
        g_autofree char *escaped = g_strescape(printing_commands[i], NULL);
        const char *workflow =
            test_format_string("params: {v: }\ntasks: [{id: t, command: \"%s\"}]", escaped);
        g_autoptr(GString) script = g_string_new(NULL);
        g_autoptr(GString) expected = g_string_new(NULL);
        for (int round = 0; round < 60; round++) {
            const char *value = "";
            for (int length = g_rand_int_range(random, 0, 6); length > 0; length--)
                value = test_format_string("%s%s", value,
                                           pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
            if (strchr(value, '\n') && g_str_has_prefix(printing_commands[i], "tr"))
                continue;
            g_string_append_printf(
                script, "%s\n", format_command(parse_graph(workflow, test_format_string("v=%s", value)), 0));
            g_string_append_printf(expected, "<%s>", value);
        }
        g_autofree char *printed = NULL;
        CHECK(g_spawn_sync(NULL, (char *[]){"/bin/sh", "-c", script->str, NULL}, NULL, 0, NULL, NULL,
                           &printed, NULL, NULL, NULL));
        CHECK_STR(printed, expected->str);
    }
}
