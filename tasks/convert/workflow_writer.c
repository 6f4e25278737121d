#include "tasks/convert/workflow_writer.h"

#include "support/vformat.h"

#include <string.h>

/* Placeholder for the prefix in format strings. quote_value() escapes it in user input. */
#define PREFIX_MARK "~"

typedef struct {
    WorkflowText *workflow;
    const Experiment *experiment;
    const char *prefix;
    GStringChunk *strings;
    const char *items; /* ", items: ..." for the inputs of a task that may need item content; or "" */
    const char *model_settings; /* the `with` entries that apply the param `model` */
    const char *list_metrics;
    json_int_t top_n;
    bool has_hybrids;
} Writer;

G_GNUC_PRINTF(2, 3) static const char *format_string(const Writer *writer, const char *format, ...)
{
    FORMAT_VARARGS(text, format);
    return g_string_chunk_insert(writer->strings, text);
}

G_GNUC_PRINTF(3, 4) static void write_line(const Writer *writer, GString *section, const char *format, ...)
{
    FORMAT_VARARGS(text, format);
    g_auto(GStrv) parts = g_strsplit(text, PREFIX_MARK, -1);
    g_autofree char *line = g_strjoinv(writer->prefix, parts);
    g_string_append_printf(section, "  %s\n", line);
}

static void write_task(const Writer *writer, const char *id, const char *builtin, const char *inputs,
                       const char *settings, const char *gather)
{
    GString *tasks = g_string_append_c(writer->workflow->tasks, '\n');
    write_line(writer, tasks, "- id: ~%s\n    builtin: %s\n    inputs: {%s}", id, builtin, inputs);
    if (settings && *settings)
        write_line(writer, tasks, "  with: {%s}", settings);
    if (gather)
        write_line(writer, tasks, "  gather: [%s]", gather);
}

/* Returns a YAML scalar that equals `text` after placeholder substitution. */
static const char *quote_value(const Writer *writer, const char *text)
{
    if (*text && *text != '-' && !text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_./-")])
        return text;
    json_auto_t *value = json_string(text);
    g_autofree char *json = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    g_autoptr(GString) quoted = g_string_new(json);
    g_string_replace(quoted, "{", "{{", 0);
    g_string_replace(quoted, "}", "}}", 0);
    g_string_replace(quoted, PREFIX_MARK, "\\x7e", 0);
    return format_string(writer, "%s", quoted->str);
}

static const char *get_string(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static const char *get_setting(const json_t *module, const char *key)
{
    return get_string(json_object_get(module, "with"), key);
}

static json_t *get_modules(const Writer *writer, Stage stage)
{
    return writer->experiment->stages[stage];
}

/* Merges the settings of all modules of `stage`; later modules override earlier ones. */
static json_t *merge_settings(const Writer *writer, Stage stage)
{
    json_t *merged = json_object(), *module = NULL;
    size_t index = 0;
    json_array_foreach(get_modules(writer, stage), index, module)
        json_object_update(merged, json_object_get(module, "with"));
    return merged;
}

static bool is_internal_setting(const char *key)
{
    return g_str_equal(key, "needs") || g_str_equal(key, "predicts");
}

/* Appends `item` to the comma-separated `list`, unless `list` contains it. */
static const char *add_item(const Writer *writer, const char *list, const char *item)
{
    if (strstr(format_string(writer, ", %s,", list), format_string(writer, ", %s,", item)))
        return list;
    return format_string(writer, "%s%s%s", list, *list ? ", " : "", item);
}

static const char *format_settings(const Writer *writer, json_t *settings)
{
    const char *key = NULL, *list = "";
    json_t *value = NULL;
    json_object_foreach(settings, key, value)
        if (!is_internal_setting(key))
            list =
                add_item(writer, list,
                         format_string(writer, "%s: %s", key, quote_value(writer, json_string_value(value))));
    return list;
}

static const char *format_stage_settings(const Writer *writer, Stage stage)
{
    json_auto_t *settings = merge_settings(writer, stage);
    return format_settings(writer, settings);
}

static const char *list_names(const Writer *writer, Stage stage)
{
    const char *list = "";
    json_t *module = NULL;
    size_t index = 0;
    json_array_foreach(get_modules(writer, stage), index, module)
        list = add_item(writer, list, get_string(module, "name"));
    return list;
}

static bool has_setting(const Writer *writer, Stage stage, const char *key)
{
    json_auto_t *settings = merge_settings(writer, stage);
    return json_object_get(settings, key);
}

static void add_module_notes(const Writer *writer, Stage stage, const char *text)
{
    json_t *module = NULL;
    size_t index = 0;
    json_array_foreach(get_modules(writer, stage), index, module)
        add_conversion_note(writer->experiment->notes, get_string(module, "path"), "%s", text);
}

/* Returns the param for a data set file. RecSysExp stores these files in data_storage/. */
static const char *write_file_param(const Writer *writer, const char *name, const char *file,
                                    bool is_declared)
{
    const json_t *dataset = json_array_get(get_modules(writer, STAGE_DATASET), 0);
    const char *directory =
        *get_setting(dataset, "directory") ? get_setting(dataset, "directory") : get_string(dataset, "name");
    WorkflowText *workflow = writer->workflow;
    if (!workflow->data_directory)
        workflow->data_directory = g_strdup(directory);
    bool is_shared = g_str_equal(workflow->data_directory, directory);
    const char *param = format_string(writer, "%s%s", is_shared ? "" : PREFIX_MARK, name);
    const char *path = format_string(writer, "data_storage/%s/%s", directory, file);
    if (!is_shared || !is_declared)
        write_line(writer, workflow->params, "%s: %s", param, *directory ? quote_value(writer, path) : "");
    return format_string(writer, "\"{%s}\"", param);
}

static void write_preprocessing(Writer *writer, const char *deps)
{
    WorkflowText *workflow = writer->workflow;
    const char *ratings = write_file_param(writer, "ratings", "ratings.csv", workflow->data_directory);
    if (writer->experiment->row_limit) {
        write_line(writer, g_string_append_c(workflow->tasks, '\n'),
                   "- id: ~first_rows\n    command: head -n %lld {in.ratings} > {out.ratings}\n"
                   "    inputs: {ratings: %s}\n    outputs: {ratings: ratings.csv}",
                   writer->experiment->row_limit + 1, ratings);
        ratings = "~first_rows.ratings";
    }
    write_task(writer, "preprocess", "preprocess", format_string(writer, "ratings: %s", ratings),
               format_stage_settings(writer, STAGE_PREPROCESS), NULL);
    if (deps)
        write_line(writer, workflow->tasks, "  deps: %s", deps);
    if (!has_setting(writer, STAGE_MODEL, "needs") && !has_setting(writer, STAGE_METAFEATURE, "needs") &&
        !has_setting(writer, STAGE_LIST_METRIC, "needs")) {
        add_module_notes(writer, STAGE_ITEMS, "left out, as no module uses item content");
        return;
    }
    const char *items = write_file_param(writer, "items", "movies.csv", workflow->has_items_param);
    workflow->has_items_param |= !strstr(items, PREFIX_MARK);
    write_task(writer, "content", "preprocess",
               format_string(writer, "ratings: ~preprocess.ratings, items: %s", items),
               format_stage_settings(writer, STAGE_ITEMS), NULL);
    writer->items = ", items: ~content.items";
}

/* RecSysExp uses a percentage, and scikit-learn a fraction. Returns 0 if `key` is absent. */
static double extract_fraction(json_t *settings, const char *key)
{
    double size = g_ascii_strtod(get_string(settings, key), NULL);
    json_object_del(settings, key);
    return size >= 1 ? size / 100 : size;
}

static void write_folds(const Writer *writer)
{
    json_auto_t *settings = merge_settings(writer, STAGE_SPLIT), *folds = merge_settings(writer, STAGE_FOLDS);
    double train_fraction = extract_fraction(settings, "train_size"),
           test_fraction = extract_fraction(settings, "test_size");
    if (train_fraction && test_fraction && !G_APPROX_VALUE(train_fraction + test_fraction, 1, 1e-9))
        add_module_notes(writer, STAGE_SPLIT, "train_size is replaced by all ratings that test_size leaves");
    test_fraction = test_fraction || !train_fraction ? test_fraction : 1 - train_fraction;
    json_object_update(settings, folds);
    const char *strategy = get_string(settings, "strategy");
    bool is_holdout = !*strategy || g_str_equal(strategy, "holdout");
    write_line(writer, writer->workflow->params, "~fold: {range: [1, %s]}",
               json_object_size(folds) ? quote_value(writer, get_string(settings, "k")) : "1");
    if (is_holdout) {
        json_object_del(settings, "k");
        json_object_set_new(settings, "strategy", json_string("holdout"));
    }
    if (!is_holdout && !g_str_equal(strategy, "user-groups"))
        add_module_notes(writer, STAGE_SPLIT,
                         "train_size and test_size are left out, as the folds decide the test set");
    else if (test_fraction)
        json_object_set_new(settings, "test_share", json_sprintf("%g", test_fraction));
    write_task(writer, "folds", "folds", "ratings: ~preprocess.ratings",
               format_string(writer, "%s, fold: \"{~fold}\"", format_settings(writer, settings)), NULL);
}

/* Returns the labels of the models that do not predict ratings, and counts the others. */
static const char *write_model_param(Writer *writer, size_t *predictor_count)
{
    const char *rankers = "", *labels = "";
    writer->model_settings = "model: \"{~model.name}\"";
    write_line(writer, writer->workflow->params, "~model:");
    json_t *module = NULL;
    size_t index = 0;
    json_array_foreach(get_modules(writer, STAGE_MODEL), index, module) {
        json_t *settings = json_object_get(module, "with"), *value = NULL;
        const char *name = get_string(module, "name"), *label = name, *key = NULL;
        if (add_item(writer, labels, label) == labels)
            label = format_string(writer, "%s-%zu", name, index + 1);
        labels = add_item(writer, labels, label);
        bool predicts_ratings = *get_string(settings, "predicts");
        if (g_str_has_suffix(name, "-knn"))
            json_object_set_new(settings, "form", json_string(predicts_ratings ? "centred" : "implicit"));
        json_object_foreach(settings, key, value)
            if (!is_internal_setting(key))
                writer->model_settings = add_item(writer, writer->model_settings,
                                                  format_string(writer, "%s: \"{~model.%s}\"", key, key));
        const char *fields = format_settings(writer, settings);
        write_line(writer, writer->workflow->params, "  - {label: %s, name: %s%s%s}", label, name,
                   *fields ? ", " : "", fields);
        *predictor_count += predicts_ratings;
        rankers = predicts_ratings ? rankers : add_item(writer, rankers, label);
    }
    return rankers;
}

static void select_list_metrics(Writer *writer)
{
    json_t *module = NULL;
    size_t index = 0;
    json_array_foreach(get_modules(writer, STAGE_LIST_METRIC), index, module) {
        json_int_t cutoff = g_ascii_strtoll(get_setting(module, "cutoff"), NULL, 10);
        cutoff = cutoff > 0 ? cutoff : writer->experiment->top_n;
        writer->top_n = MAX(writer->top_n, cutoff);
        writer->list_metrics = add_item(writer, writer->list_metrics,
                                        format_string(writer, "%s@%lld", get_string(module, "name"), cutoff));
    }
    if (!*writer->list_metrics)
        writer->list_metrics = format_string(writer, "ndcg@%lld", writer->top_n);
}

/* `id` is the prefix of each task id. The models are fitted to the output `train` of the folds. */
static void write_feature_table(const Writer *writer, const char *id, const char *train, const char *held_out,
                                const char *extra_inputs)
{
    const char *features = list_names(writer, STAGE_METAFEATURE);
    const char *inputs = format_string(writer, "train: ~folds.%s, pairs: ~%scandidates.pairs", train, id);
    write_task(writer, format_string(writer, "%scandidates", id), "candidates",
               format_string(writer, "lists: ~%slists.lists", id), NULL, "~model");
    write_task(writer, format_string(writer, "%sscores", id), "score",
               format_string(writer, "%s%s", inputs, writer->items), writer->model_settings, NULL);
    write_task(writer, format_string(writer, "%smetafeatures", id), "metafeatures",
               format_string(writer, "%s%s", inputs, writer->items),
               *features ? format_string(writer, "features: [%s]", features) : NULL, NULL);
    write_task(writer, format_string(writer, "%sfeatures", id), "features",
               format_string(writer,
                             "%s, held_out: ~folds.%s, scores: ~%sscores.scores,\n             users: "
                             "~%smetafeatures.users, items: ~%smetafeatures.items%s",
                             inputs, held_out, id, id, id, extra_inputs),
               "hybrid: \"{~hybrid}\"", "~model");
}

static void write_lists(const Writer *writer, const char *id, const char *train, const char *users)
{
    write_task(writer, id, "recommend",
               format_string(writer, "train: ~folds.%s, users: ~folds.%s%s", train, users, writer->items),
               format_string(writer, "top_n: %lld, %s", writer->top_n, writer->model_settings), NULL);
}

static void write_list_evaluation(const Writer *writer, const char *id, const char *lists)
{
    write_task(writer, id, "evaluate",
               format_string(writer, "lists: ~%s.lists, train: ~folds.train, test: ~folds.test%s", lists,
                             writer->items),
               format_string(writer, "metrics: [%s]", writer->list_metrics), NULL);
}

static void write_hybrids(const Writer *writer)
{
    const char *kinds = list_names(writer, STAGE_HYBRID),
               *top_n = format_string(writer, "top_n: %lld", writer->top_n);
    write_line(writer, writer->workflow->params, "~hybrid: [%s]", *kinds ? kinds : "hr");
    write_lists(writer, "validation_lists", "fit", "validation");
    write_feature_table(writer, "validation_", "fit", "validation", "");
    if (json_array_size(get_modules(writer, STAGE_SEARCH))) {
        json_auto_t *settings = merge_settings(writer, STAGE_SEARCH);
        json_object_set_new(settings, "top_n", json_sprintf("%lld", writer->top_n));
        write_task(writer, "optimize", "optimize", "table: ~validation_features.table",
                   format_settings(writer, settings), NULL);
        write_task(writer, "weights", "decide", "front: ~optimize.front", NULL, NULL);
    } else {
        write_task(writer, "weights", "ridge", "table: ~validation_features.table", NULL, NULL);
    }
    write_feature_table(writer, "", "train", "test", ", scales: ~validation_features.scales");
    write_task(writer, "predict", "predict", "table: ~features.table, solution: ~weights.solution", top_n,
               NULL);
    write_list_evaluation(writer, "evaluate_hybrids", "predict");
}

/* Summarises one kind of evaluation, in tasks whose ids start with `id`. Returns their report sections. */
static const char *write_statistics(const Writer *writer, const char *id, const char *inputs,
                                    const char *gather, size_t group_count)
{
    const char *names = strstr(inputs, "baselines") ? "names: [hybrid, model]" : "";
    const char *level = format_stage_settings(writer, STAGE_INTERVALS),
               *tests = list_names(writer, STAGE_TEST);
    const char *intervals = format_string(writer, "intervals: ~%sci.intervals", id);
    write_task(writer, format_string(writer, "%sci", id), "ci", inputs,
               *level ? add_item(writer, names, level) : names, gather);
    write_task(writer, format_string(writer, "%stable", id), "visualize", intervals, "plot: table", NULL);
    const char *sections = format_string(writer, "~%stable.section", id);
    if (*tests && group_count > 1) {
        write_task(writer, format_string(writer, "%scompare", id), "compare", inputs,
                   add_item(writer, names, format_string(writer, "tests: [%s]", tests)), gather);
        write_task(writer, format_string(writer, "%stests", id), "visualize",
                   format_string(writer, "tests: ~%scompare.tests", id), "plot: table", NULL);
        sections = add_item(writer, sections, format_string(writer, "~%stests.section", id));
    } else {
        add_module_notes(
            writer, STAGE_TEST,
            format_string(writer, "left out for %s%sci, which has only one model", writer->prefix, id));
    }
    g_auto(GStrv) plots = g_strsplit(list_names(writer, STAGE_PLOT), ", ", -1);
    for (char **plot = plots; *plot; plot++) {
        bool is_latex = g_str_equal(*plot, "table");
        const char *task =
            format_string(writer, "%s%s", id, is_latex ? "latex" : format_string(writer, "plot_%s", *plot));
        if (**plot)
            write_task(writer, task, "visualize", intervals,
                       format_string(writer, "plot: %s%s", *plot, is_latex ? ", format: latex" : ""), NULL);
        if (**plot && !is_latex)
            sections = add_item(writer, sections, format_string(writer, "~%s.section", task));
    }
    return sections;
}

static const char *write_rating_evaluation(const Writer *writer, const char *rankers, size_t predictor_count)
{
    if (*rankers)
        add_module_notes(writer, STAGE_RATING_METRIC,
                         format_string(writer, "not computed for the models that only rank: %s", rankers));
    if (writer->has_hybrids)
        add_module_notes(writer, STAGE_RATING_METRIC, "not computed for hybrids, which only rank");
    if (predictor_count == 0 || json_array_size(get_modules(writer, STAGE_RATING_METRIC)) == 0)
        return NULL;
    write_task(writer, "rating_scores", "score", "train: ~folds.train, pairs: ~folds.test",
               writer->model_settings, NULL);
    if (*rankers)
        write_line(writer, writer->workflow->tasks, "  exclude: [{~model: [%s]}]", rankers);
    write_task(writer, "rating_evaluate", "evaluate", "scores: ~rating_scores.scores, test: ~folds.test",
               format_string(writer, "metrics: [%s]", list_names(writer, STAGE_RATING_METRIC)), NULL);
    return write_statistics(writer, "rating_", "per_user: ~rating_evaluate.per_user", "~fold, ~model",
                            predictor_count);
}

/* Returns the report sections. */
static const char *write_models(Writer *writer)
{
    size_t predictor_count = 0, model_count = json_array_size(get_modules(writer, STAGE_MODEL));
    const char *rankers = write_model_param(writer, &predictor_count);
    select_list_metrics(writer);
    write_lists(writer, "lists", "train", "test");
    write_list_evaluation(writer, "evaluate", "lists");
    const char *sections = NULL;
    if (writer->has_hybrids) {
        write_hybrids(writer);
        sections = write_statistics(writer, "",
                                    "per_user: ~evaluate_hybrids.per_user, baselines: ~evaluate.per_user",
                                    "~fold, ~model, ~hybrid", model_count + 1);
    } else {
        sections = write_statistics(writer, "", "per_user: ~evaluate.per_user", "~fold, ~model", model_count);
    }
    const char *rating_sections = write_rating_evaluation(writer, rankers, predictor_count);
    return rating_sections ? add_item(writer, sections, rating_sections) : sections;
}

void write_experiment(WorkflowText *workflow, const Experiment *experiment, const char *prefix,
                      const char *deps)
{
    g_autoptr(GStringChunk) strings = g_string_chunk_new(4096);
    Writer writer = {.workflow = workflow,
                     .experiment = experiment,
                     .prefix = prefix,
                     .strings = strings,
                     .items = "",
                     .list_metrics = "",
                     .top_n = experiment->top_n};
    bool has_models = json_array_size(experiment->stages[STAGE_MODEL]) > 0;
    writer.has_hybrids = has_models && json_array_size(experiment->stages[STAGE_HYBRID]) +
                                               json_array_size(experiment->stages[STAGE_SEARCH]) >
                                           0;
    write_preprocessing(&writer, deps);
    write_folds(&writer);
    const char *sections = has_models ? write_models(&writer) : "";
    for (Stage stage = STAGE_SEARCH; !has_models && stage < STAGE_PLOT; stage++)
        add_module_notes(&writer, stage, "left out, as the experiment has no recommender");
    const char *features = list_names(&writer, STAGE_METAFEATURE);
    if (*features && !writer.has_hybrids)
        write_task(&writer, "metafeatures", "metafeatures",
                   format_string(&writer, "train: ~folds.train%s", writer.items),
                   format_string(&writer, "features: [%s]", features), NULL);
    if (!has_models || has_setting(&writer, STAGE_PLOT, "dataset")) {
        write_task(&writer, "plot_dataset", "visualize", "ratings: ~preprocess.ratings", "plot: dataset",
                   NULL);
        sections = add_item(&writer, sections, "~plot_dataset.section");
    }
    write_task(&writer, "report", "report", format_string(&writer, "sections: [%s]", sections), NULL, NULL);
}

void workflow_text_clear(WorkflowText *workflow)
{
    g_string_free(workflow->params, TRUE);
    g_string_free(workflow->tasks, TRUE);
    g_free(workflow->data_directory);
}
