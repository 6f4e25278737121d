#include "tasks/plots/report_setup.h"

#include "tasks/data/relevance.h"
#include "tasks/io/table.h"
#include "tasks/text/markup.h"

const ParamSpec report_setup_params[] = {
    {.name = "workflow", .is_optional = true, .help = "the workflow's name and digest"},
    {.name = "commit", .is_optional = true, .help = "the git commit of the project"},
    {.name = "protocol", .is_optional = true, .help = "which items are ranked, and how models are tuned"},
    {.name = "split", .is_optional = true, .help = "how the test ratings were chosen"},
    {.name = "statistics", .is_optional = true, .help = "what the intervals and tests are computed over"},
    {0},
};

static void append_entry(GString *entries, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    markup_append_element(entries, "dt", name);
    markup_append_element(entries, "dd", value);
}

static bool append_file_entry(GString *entries, const char *name, const char *path, GError **err)
{
    if (!path)
        return true;
    g_autoptr(GError) error = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, &error);
    if (!file)
        return fail(err, "%s", error->message);
    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes);
    g_autofree char *file_name = g_path_get_basename(path);
    g_autofree char *value = g_strdup_printf("%s, SHA-256 %s", file_name, digest);
    append_entry(entries, name, value);
    return true;
}

static bool append_size_entry(GString *entries, const char *path, GError **err)
{
    if (!path)
        return true;
    g_autoptr(Table) table = table_open(path, err);
    int name_column = table ? table_require_column(table, "statistic", err) : -1;
    int value_column = name_column >= 0 ? table_require_column(table, "value", err) : -1;
    if (value_column < 0)
        return false;
    g_autoptr(GString) counts = g_string_new(NULL);
    while (table_next(table, err)) {
        const char *name = table_get_field(table, name_column, NULL);
        if (g_strv_contains(CHOICES("users", "items", "ratings"), name))
            g_string_append_printf(counts, "%s%s %s", counts->len ? ", " : "",
                                   table_get_field(table, value_column, NULL), name);
    }
    append_entry(entries, "Size", counts->str);
    return !*err;
}

static bool append_relevance_entry(GString *entries, const char *path, GError **err)
{
    Relevance relevance;
    g_autofree char *description = NULL;
    if (path && !relevance_read(path, &relevance, &description, err))
        return false;
    append_entry(entries, "Relevance", description);
    return true;
}

static void append_split_entries(GString *entries, const Task *task)
{
    append_entry(entries, "Split", settings_get_string_or_default(task_get_settings(task), "split", NULL));
    const GatheredInput *files = task_get_gathered_input(task, "folds");
    g_autoptr(GString) folds = g_string_new(NULL);
    for (size_t i = 0; files->param_count > 0 && i < files->count; i++)
        g_string_append_printf(folds, "%s%s", i ? ", " : "", files->values[i][0]);
    append_entry(entries, "Folds", folds->str);
}

bool report_setup_append(const Task *task, GString *body, GError **err)
{
    const Settings *settings = task_get_settings(task);
    g_autoptr(GString) entries = g_string_new(NULL);
    if (!append_file_entry(entries, "Data set", task_get_input_path(task, "dataset"), err) ||
        !append_size_entry(entries, task_get_input_path(task, "dataset_summary"), err) ||
        !append_relevance_entry(entries, task_get_input_path(task, "relevance"), err) ||
        !append_file_entry(entries, "Test file", task_get_input_path(task, "test"), err))
        return false;
    if (!task_has_input(task, "test"))
        append_split_entries(entries, task);
    append_entry(entries, "Protocol", settings_get_string_or_default(settings, "protocol", NULL));
    append_entry(entries, "Intervals and tests",
                 settings_get_string_or_default(settings, "statistics", NULL));
    append_entry(entries, "Workflow", settings_get_string_or_default(settings, "workflow", NULL));
    append_entry(entries, "Commit", settings_get_string_or_default(settings, "commit", NULL));
    if (entries->len > 0)
        g_string_append_printf(body, "<section>\n<h2>Setup</h2>\n<dl class=\"setup\">%s</dl>\n</section>\n",
                               entries->str);
    return true;
}
