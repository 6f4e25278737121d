#include "tasks/data/item_features.h"

#include "tasks/core/task.h"
#include "tasks/core/text_decoder.h"
#include "tasks/data/item_columns.h"
#include "tasks/io/csv_writer.h"
#include "tasks/text/markup.h"

#include <string.h>

const ParamSpec item_params[] = {
    {.name = "id_column", .is_optional = true, .help = "name or position of the ids in the item file"},
    {.name = "text_columns",
     .is_list = true,
     .is_optional = true,
     .help = "columns of the item file to split into words"},
    {.name = "category_columns",
     .is_list = true,
     .is_optional = true,
     .help = "columns of the item file to encode one-hot"},
    {.include = analyzer_params},
    {.name = "weighting",
     .type = PARAM_CHOICE,
     .choices = CHOICES("tf-idf", "counts", "binary"),
     .default_value = "tf-idf",
     .help = "the value of an item's word or category"},
    {.name = "min_items",
     .type = PARAM_INT,
     .default_value = "1",
     .min = 1,
     .max = 1e9,
     .help = "drop words and categories that fewer items have"},
    PARAM_ENCODING,
    {0},
};

ItemOptions item_options_from_settings(const Settings *settings)
{
    return (ItemOptions){
        .text = analyzer_options_from_settings(settings),
        .weighting = settings_get_choice_index(settings, "weighting"),
        .min_items = (uint32_t)settings_get_int(settings, "min_items"),
        .id_column = settings_get_string_or_default(settings, "id_column", NULL),
        .text_columns = settings_get_optional_list(settings, "text_columns"),
        .category_columns = settings_get_optional_list(settings, "category_columns"),
    };
}

/* The file's items and features, indexed in order of first occurrence. */
typedef struct {
    Ids *items, *features;
    GArray *entries;
    Analyzer *analyzer;
    GString *name;
} Collector;

static void collector_clear(Collector *collector)
{
    ids_free(collector->items);
    ids_free(collector->features);
    g_array_unref(collector->entries);
    analyzer_free(collector->analyzer);
    g_string_free(collector->name, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Collector, collector_clear)

/* The feature name is the first `prefix_length` bytes of collector->name, followed by `suffix`. */
static void add_feature(Collector *collector, uint32_t item, size_t prefix_length, const char *suffix,
                        double value)
{
    GString *name = g_string_append(g_string_truncate(collector->name, prefix_length), suffix);
    SparseEntry entry = {item, ids_intern(collector->features, name->str, name->len), value};
    g_array_append_val(collector->entries, entry);
}

static void add_terms(Collector *collector, uint32_t item, const char *text)
{
    size_t prefix_length = g_string_append_c(collector->name, ':')->len;
    g_autofree char *stripped = markup_strip_tags(text);
    for (const char *const *term = analyzer_extract_terms(collector->analyzer, stripped ? stripped : text);
         *term; term++)
        add_feature(collector, item, prefix_length, *term, 1);
}

static void add_categories(Collector *collector, uint32_t item, const char *text, const char *separators)
{
    size_t prefix_length = g_string_append_c(collector->name, '=')->len;
    /* Also accepts a Python list literal: ['Action', 'Drama']. */
    bool is_python_list = *text == '[' && g_str_has_suffix(text, "]");
    g_auto(GStrv) parts = g_strsplit_set(text, strchr(text, '|') ? "|" : separators, 0);
    for (char **part = parts; *part; part++) {
        char *category = g_strstrip(is_python_list ? g_strdelimit(*part, "[]'\"", ' ') : *part);
        if (*category && !g_str_equal(category, "(no genres listed)"))
            add_feature(collector, item, prefix_length, category, 1);
    }
}

static void add_cell(Collector *collector, uint32_t item, const ItemColumns *columns, size_t row,
                     size_t column)
{
    const char *text = item_columns_get_cell(columns, row, column), *name = columns->names[column];
    g_string_truncate(g_string_assign(collector->name, name), strcspn(name, ":"));
    switch (columns->kinds[column]) {
    case COLUMN_TEXT:
        add_terms(collector, item, text);
        break;
    case COLUMN_CATEGORIES:
    case COLUMN_TOKENS:
        add_categories(collector, item, text, columns->kinds[column] == COLUMN_TOKENS ? " " : ",;");
        break;
    case COLUMN_FLAG:
        if (item_flag_is_set(text))
            add_feature(collector, item, 0, name, 1);
        break;
    case COLUMN_FEATURE:
        add_feature(collector, item, 0, text, g_array_index(columns->values, double, row));
        break;
    case COLUMN_UNUSED:
        break;
    }
}

static void log_columns(const ItemColumns *columns, const char *path)
{
    g_autoptr(GString) words = g_string_new(NULL), categories = g_string_new(NULL);
    for (size_t i = 0; i < columns->width; i++) {
        GString *list = columns->kinds[i] == COLUMN_TEXT ? words : categories;
        if (columns->kinds[i] != COLUMN_UNUSED)
            g_string_append_printf(list, "%s'%s'", list->len ? ", " : "", columns->names[i]);
    }
    if (!columns->values)
        task_log_message("%s: columns of words: %s; of categories: %s", path,
                         words->len ? words->str : "none", categories->len ? categories->str : "none");
}

static void collect_features(Collector *collector, const ItemColumns *columns)
{
    for (size_t row = 0; row < columns->row_count; row++) {
        const char *id = item_columns_get_cell(columns, row, columns->id_column);
        uint32_t item = ids_intern(collector->items, id, strlen(id));
        for (size_t column = 0; column < columns->width; column++)
            if (columns->kinds[column] != COLUMN_UNUSED && *item_columns_get_cell(columns, row, column))
                add_cell(collector, item, columns, row, column);
    }
}

static Sparse *build_vectors(const Collector *collector, uint32_t columns)
{
    return vectors_from_entries((SparseEntry *)collector->entries->data, collector->entries->len,
                                ids_get_count(collector->items), columns);
}

/* Indexes the features of at least `min_items` items in name order, so that no sum depends on the row order.
 */
static Ids *select_frequent_features(Collector *collector, uint32_t min_items)
{
    uint32_t count = ids_get_count(collector->features);
    g_autoptr(Sparse) vectors = build_vectors(collector, count);
    g_autofree uint32_t *frequencies = vectors_count_document_frequencies(vectors),
                        *sorted = ids_sort_indexes(collector->features);
    g_autofree uint32_t *renumbered = g_new0(uint32_t, count + 1);
    Ids *retained = ids_new();
    for (uint32_t i = 0; i < count; i++) {
        const char *name = ids_get_name(collector->features, sorted[i]);
        renumbered[sorted[i]] =
            frequencies[sorted[i]] >= min_items ? ids_intern(retained, name, strlen(name)) : ID_NONE;
    }
    for (guint i = 0; i < collector->entries->len; i++) {
        SparseEntry *entry = &g_array_index(collector->entries, SparseEntry, i);
        entry->column = renumbered[entry->column];
    }
    return retained;
}

static void apply_weighting(Sparse *vectors, Weighting weighting)
{
    for (size_t i = 0; weighting == WEIGHT_BINARY && i < vectors->start[vectors->row_count]; i++)
        vectors->value[i] = 1;
    if (weighting == WEIGHT_TF_IDF) {
        g_autofree double *idf = vectors_compute_idf(vectors);
        vectors_scale_columns(vectors, idf);
        vectors_normalize_rows(vectors);
    }
}

static bool check_item_overlap(const Ids *file_items, const Ids *items, const char *path, GError **err)
{
    uint32_t count = ids_get_count(items), missing_count = 0;
    for (uint32_t i = 0; i < count; i++)
        missing_count +=
            ids_find(file_items, ids_get_name(items, i), strlen(ids_get_name(items, i))) == ID_NONE;
    if (missing_count > 0 && missing_count == count)
        return fail(
            err, "%s describes none of the rated items: its ids look like '%s', and the rated ids like '%s'",
            path, ids_get_name(file_items, 0), ids_get_name(items, 0));
    if (missing_count > 0)
        task_log_message("%s lacks %u of the %u items, which get no features", path, missing_count, count);
    return true;
}

static void renumber_items(ItemFeatures *result, const Sparse *vectors, const Ids *file_items, Ids *items,
                           bool add_items)
{
    g_autofree SparseEntry *selection_entries = g_new(SparseEntry, vectors->row_count + 1);
    for (uint32_t i = 0; i < vectors->row_count; i++) {
        const char *id = ids_get_name(file_items, i);
        selection_entries[i] = (SparseEntry){
            add_items ? ids_intern(items, id, strlen(id)) : ids_find(items, id, strlen(id)), i, 1};
    }
    g_autoptr(Sparse) selection =
        vectors_from_entries(selection_entries, vectors->row_count, ids_get_count(items), vectors->row_count);
    result->vectors = vectors_multiply_matrices(selection, vectors);
    result->is_listed = g_new(bool, ids_get_count(items) + 1);
    for (uint32_t i = 0; i < ids_get_count(items); i++)
        result->is_listed[i] = selection->start[i + 1] > selection->start[i];
}

ItemFeatures *item_features_read(const char *path, Ids *items, const ItemOptions *options, GError **err)
{
    static const ItemOptions defaults = {0};
    options = options ? options : &defaults;
    g_autoptr(ItemColumns) columns = item_columns_read(path, options, err);
    if (!columns)
        return NULL;
    g_auto(Collector) collector = {ids_new(), ids_new(), g_array_new(FALSE, FALSE, sizeof(SparseEntry)),
                                   analyzer_new(&options->text), g_string_new(NULL)};
    log_columns(columns, path);
    collect_features(&collector, columns);
    g_autoptr(ItemFeatures) result = g_new0(ItemFeatures, 1);
    result->features = select_frequent_features(&collector, columns->values ? 1 : MAX(options->min_items, 1));
    if (ids_get_count(result->features) == 0) {
        error_set(err, ERROR_INPUT,
                  "%s contains no words or categories; name their columns with text_columns or "
                  "category_columns in `preprocess`",
                  path);
        return NULL;
    }
    if (!check_item_overlap(collector.items, items, path, err))
        return NULL;
    g_autoptr(Sparse) vectors = build_vectors(&collector, ids_get_count(result->features));
    if (!columns->values)
        apply_weighting(vectors, options->weighting);
    renumber_items(result, vectors, collector.items, items, options->add_items);
    return g_steal_pointer(&result);
}

void item_features_free(ItemFeatures *features)
{
    if (!features)
        return;
    sparse_free(features->vectors);
    ids_free(features->features);
    g_free(features->is_listed);
    g_free(features);
}

static void write_entry(CsvWriter *out, const char *item, const char *feature, double value)
{
    csv_write_text(out, item);
    csv_write_text(out, feature);
    csv_write_double(out, value);
    csv_end_row(out);
}

bool item_features_write(const ItemFeatures *features, const Ids *items, const char *path, GError **err)
{
    g_autoptr(CsvWriter) out = csv_writer_open(path, "item,feature,value", err);
    if (!out)
        return false;
    g_autofree uint32_t *sorted = ids_sort_indexes(items);
    for (uint32_t rank = 0; features && rank < features->vectors->row_count; rank++) {
        const Sparse *vectors = features->vectors;
        uint32_t item = sorted[rank];
        /* An item without features stays listed, so that reading this file gives the same catalogue. */
        if (features->is_listed[item] && vectors->start[item] == vectors->start[item + 1])
            write_entry(out, ids_get_name(items, item), "", 0);
        for (size_t i = vectors->start[item]; i < vectors->start[item + 1]; i++)
            write_entry(out, ids_get_name(items, item), ids_get_name(features->features, vectors->column[i]),
                        vectors->value[i]);
    }
    return csv_writer_finish(out, err);
}
