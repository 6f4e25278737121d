#include "tasks/core/registry.h"
#include "tests/support/test.h"

static const ParamSpec ridge_params[] = {
    {.name = "l2", .type = PARAM_REAL, .default_value = "500", .min = 0, .max = INFINITY, .help = "penalty"},
    {0},
};
static const Variant ridge = {.name = "ridge", .params = ridge_params}, mean = {.name = "mean"};
static const Variant *const models[] = {&ridge, &mean, NULL};
static const ParamSpec params[] = {
    {.name = "model", .type = PARAM_CHOICE, .variants = models, .help = "the model"},
    {.name = "cuts", .type = PARAM_INT, .is_list = true, .default_value = "5,10", .help = "cut-offs"},
    {0},
};

static const char *resolve_settings(const char *pairs)
{
    g_auto(GStrv) tokens = g_strsplit_set(pairs, " =", -1);
    g_autoptr(GHashTable) supplied = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **token = tokens; *token; token += 2)
        g_hash_table_insert(supplied, token[0], token[1]);
    g_autoptr(GError) error = NULL;
    g_autoptr(Settings) settings = settings_new(params, supplied, NULL, NULL, &error);
    if (!settings)
        return test_format_string("%s", error->message);
    const char *text = "";
    for (const char *const *name = settings_get_names(settings); *name; name++)
        text = test_format_string("%s%s=%s;", text, *name, settings_get_string(settings, *name));
    return text;
}

TEST(equivalent_values_have_one_canonical_form)
{
    CHECK_STR(resolve_settings("model=Ridge l2=5e2 cuts=05,1e1"), "model=ridge;cuts=5,10;l2=500;");
    CHECK_STR(resolve_settings("model=ridge"), "model=ridge;cuts=5,10;l2=500;");
}

TEST(invalid_setting_error_includes_a_suggestion)
{
    CHECK_CONTAINS(resolve_settings("model=rigde"), "did you mean 'ridge'?");
    CHECK_CONTAINS(resolve_settings("modle=ridge"), "did you mean 'model'?");
    CHECK_CONTAINS(resolve_settings("model=ridge l2=-1"), "setting 'l2': -1 is too small");
    CHECK_CONTAINS(resolve_settings("model=ridge cuts=1.5"), "not an integer");
    CHECK_CONTAINS(resolve_settings("model=mean l2=1"), "'l2' does not apply to model 'mean'");
    CHECK_CONTAINS(resolve_settings("cuts=1"), "'model' is required");
}

static void check_params(const TaskType *type, const ParamSpec *table)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    params_flatten(table, rows);
    for (guint i = 0; i < rows->len; i++) {
        const ParamSpec *spec = rows->pdata[i];
        CHECK_THAT(spec->help, "%s: '%s' has no help", type->name, spec->name);
        CHECK_THAT(spec->min <= spec->max, "%s: '%s' has no upper bound", type->name, spec->name);
        for (const InputSpec *input = type->inputs; input && input->name; input++)
            CHECK_THAT(!g_str_equal(input->name, spec->name), "%s: '%s' is also an input", type->name,
                       spec->name);
        for (const Variant *const *variant = spec->variants; variant && *variant; variant++)
            check_params(type, (*variant)->params);
    }
}

TEST(every_task_table_is_complete)
{
    for (const TaskType *const *type = task_types; *type; type++) {
        CHECK((*type)->help && (*type)->run && (*type)->outputs);
        for (const InputSpec *input = (*type)->inputs; input && input->name; input++)
            CHECK_THAT(input->help, "%s: '%s' has no help", (*type)->name, input->name);
        check_params(*type, (*type)->params);
    }
}
