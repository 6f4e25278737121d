#include "support/files.h"
#include "support/metrics/metric_reader.h"
#include "support/number.h"
#include "support/string_append.h"
#include "support/suggest.h"

#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_LINEAR_SEARCH_COUNT = 16,
    MAX_DIRECTORY_DEPTH = 16,
    MAX_SMALL_TABLE_SIZE = 256 << 10,
    HEAD_SIZE = 4096
};

#define UTF8_BOM "\xEF\xBB\xBF"

void metric_set_reset(MetricSet *set)
{
    set->count = 0;
    g_clear_pointer(&set->curves, g_ptr_array_unref);
    arena_reset(&set->arena);
}

void metric_set_clear(MetricSet *set)
{
    g_free(set->metrics);
    g_clear_pointer(&set->curves, g_ptr_array_unref);
    arena_clear(&set->arena);
    *set = (MetricSet){0};
}

static bool is_one_of(const char *text, const char *const *words)
{
    while (*words && g_ascii_strcasecmp(text, *words) != 0)
        words++;
    return *words;
}

MetricFormat metric_format_from_name(const char *file_name)
{
    const char *slash = strrchr(file_name, '/'), *extension = strrchr(slash ? slash : file_name, '.');
    if (!extension || g_ascii_strcasecmp(extension, ".txt") == 0)
        return METRIC_FORMAT_PLAIN;
    if (is_one_of(extension, (const char *const[]){".json", ".jsonl", ".ndjson", NULL}))
        return METRIC_FORMAT_JSON;
    return is_one_of(extension, (const char *const[]){".csv", ".tsv", NULL}) ? METRIC_FORMAT_TABLE
                                                                             : METRIC_FORMAT_NONE;
}

/* A larger file is data. */
static size_t get_max_size(MetricFormat format)
{
    static const size_t max_sizes[] = {
        [METRIC_FORMAT_JSON] = 64 << 20, [METRIC_FORMAT_TABLE] = 16 << 20, [METRIC_FORMAT_PLAIN] = 64 << 10};
    return max_sizes[format];
}

bool metric_parse_number(const char *text, size_t length, double *value)
{
    if (number_parse_double(text, length, value))
        return true;
    char *end = NULL;
    *value = g_ascii_strtod(text, &end);
    return length > 0 && end == text + length && !isfinite(*value);
}

void metric_append_number(GString *out, double value)
{
    char buffer[NUMBER_BUFFER_BYTES];
    if (isfinite(value))
        string_append_bytes(out, buffer, (size_t)(number_format_double(buffer, value) - buffer));
    else
        string_append(out, isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
}

static Metric *find_metric(MetricReader *reader, const char *name)
{
    MetricSet *set = reader->set;
    if (!reader->metric_indexes && set->count - reader->first_metric > MAX_LINEAR_SEARCH_COUNT) {
        reader->metric_indexes = g_hash_table_new(g_str_hash, g_str_equal);
        for (size_t i = reader->first_metric; i < set->count; i++)
            g_hash_table_insert(reader->metric_indexes, (char *)set->metrics[i].name, GSIZE_TO_POINTER(i));
    }
    size_t start = reader->first_metric, end = set->count;
    if (reader->metric_indexes) {
        start = MAX(start, GPOINTER_TO_SIZE(g_hash_table_lookup(reader->metric_indexes, name)));
        end = MIN(end, start + 1);
    }
    for (size_t i = start; i < end; i++)
        if (strcmp(set->metrics[i].name, name) == 0)
            return &set->metrics[i];
    return NULL;
}

void metric_reader_set_value(MetricReader *reader, const char *name, double value, bool is_null)
{
    MetricSet *set = reader->set;
    Metric *metric = find_metric(reader, name);
    if (!metric) {
        if (set->count == set->capacity)
            set->metrics = g_renew(Metric, set->metrics, set->capacity = 2 * set->capacity + 8);
        metric = &set->metrics[set->count];
        *metric = (Metric){.name = arena_strdup(&set->arena, name), .is_null = true};
        if (reader->metric_indexes)
            g_hash_table_insert(reader->metric_indexes, (char *)metric->name, GSIZE_TO_POINTER(set->count));
        set->count++;
    }
    metric->value = value;
    metric->is_null &= is_null;
}

static void curve_free(gpointer data)
{
    MetricCurve *curve = data;
    g_array_unref(curve->points);
    g_free(curve);
}

void metric_reader_add_point(MetricReader *reader, const char *name, size_t position, double value)
{
    MetricSet *set = reader->set;
    if (!set->collects_curves)
        return;
    reader->curves = reader->curves ? reader->curves : g_hash_table_new(g_str_hash, g_str_equal);
    set->curves = set->curves ? set->curves : g_ptr_array_new_with_free_func(curve_free);
    MetricCurve *curve = g_hash_table_lookup(reader->curves, name);
    if (!curve) {
        if (set->curves->len - reader->first_curve >= MAX_METRICS_PER_FILE)
            return;
        curve = g_new(MetricCurve, 1);
        *curve = (MetricCurve){.name = arena_strdup(&set->arena, name),
                               .points = g_array_new(FALSE, FALSE, sizeof(CurvePoint))};
        g_hash_table_insert(reader->curves, (char *)curve->name, curve);
        g_ptr_array_add(set->curves, curve);
    }
    g_array_append_vals(curve->points, &(CurvePoint){(double)position, value}, 1);
}

void metric_reader_discard(MetricReader *reader)
{
    reader->set->count = reader->first_metric;
    g_clear_pointer(&reader->curves, g_hash_table_unref);
    if (reader->set->curves)
        g_ptr_array_set_size(reader->set->curves, (gint)reader->first_curve);
}

static const char *const step_names[] = {"step",  "global_step", "_step", "iteration",  "iter",
                                         "epoch", "_epoch",      "round", "generation", NULL};

int get_step_name_rank(const char *name)
{
    for (int rank = 0; step_names[rank]; rank++)
        if (g_ascii_strcasecmp(name, step_names[rank]) == 0)
            return rank;
    return -1;
}

/* Returns the length of "a.b." in "a.b.c". */
static size_t get_prefix_length(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? (size_t)(dot + 1 - name) : 0;
}

static bool is_step_curve(const MetricCurve *curve)
{
    return get_step_name_rank(curve->name + get_prefix_length(curve->name)) >= 0;
}

/* Replaces positions by the values of `steps`, if that has one at each position of `curve`. */
static bool apply_steps(MetricCurve *curve, const MetricCurve *steps)
{
    CurvePoint *points = (CurvePoint *)curve->points->data;
    const CurvePoint *step_points = (const CurvePoint *)steps->points->data;
    for (int pass = 0; pass < 2; pass++) {
        for (guint i = 0, k = 0; i < curve->points->len; i++) {
            while (k + 1 < steps->points->len && step_points[k].step < points[i].step)
                k++;
            if (step_points[k].step != points[i].step || !isfinite(step_points[k].value))
                return false;
            if (pass == 1)
                points[i].step = step_points[k].value;
        }
    }
    curve->step_name = steps->name + get_prefix_length(steps->name);
    return true;
}

/* The steps are in the same object as the curve, or at the top level. */
static void resolve_curve_steps(const MetricReader *reader, MetricCurve *curve)
{
    const size_t prefix_lengths[] = {get_prefix_length(curve->name), 0};
    for (size_t i = 0; i < G_N_ELEMENTS(prefix_lengths); i++) {
        for (const char *const *step_name = step_names; *step_name; step_name++) {
            g_autofree char *name =
                g_strdup_printf("%.*s%s", (int)prefix_lengths[i], curve->name, *step_name);
            const MetricCurve *steps = g_hash_table_lookup(reader->curves, name);
            if (steps && apply_steps(curve, steps))
                return;
        }
    }
}

/* Removes the curves of the steps themselves, and single values that have no step. */
static void finish_curves(const MetricReader *reader)
{
    GPtrArray *curves = reader->set->curves;
    for (size_t i = reader->first_curve; i < curves->len; i++)
        if (!is_step_curve(curves->pdata[i]))
            resolve_curve_steps(reader, curves->pdata[i]);
    for (guint i = curves->len; i-- > reader->first_curve;) {
        const MetricCurve *curve = curves->pdata[i];
        if (is_step_curve(curve) || (curve->points->len < 2 && !curve->step_name))
            g_ptr_array_remove_index(curves, i);
    }
}

/* Returns a UTF-8 copy of text that has a UTF-16 byte-order mark, as PowerShell and Excel write; else NULL.
 */
static char *convert_utf16(const char *text, size_t *size)
{
    gsize converted_size = 0;
    char *converted = g_str_has_prefix(text, "\xFF\xFE") || g_str_has_prefix(text, "\xFE\xFF")
                          ? g_convert(text, (gssize)*size, "UTF-8", "UTF-16", NULL, &converted_size, NULL)
                          : NULL;
    *size = converted ? converted_size : *size;
    return converted;
}

bool metric_set_parse_text(MetricSet *set, const char *name, const char *text, size_t size, GError **err)
{
    MetricFormat format = metric_format_from_name(name);
    if (size == 0 || size > get_max_size(format))
        return true;
    g_autofree char *converted = convert_utf16(text, &size);
    text = converted ? converted : text;
    size_t start = g_str_has_prefix(text, UTF8_BOM) ? 3 : 0;
    const char *last_newline = set->accepts_partial_line ? memrchr(text, '\n', size) : NULL;
    if (last_newline && last_newline[1] != '}') /* which ends an indented JSON object */
        size = (size_t)(last_newline + 1 - text);
    MetricReader reader = {set, name, set->count, metric_set_count_curves(set), NULL, NULL};
    bool is_valid = (format == METRIC_FORMAT_TABLE ? metric_reader_parse_table : metric_reader_parse_json)(
        &reader, text + start, size - start, format == METRIC_FORMAT_PLAIN ? NULL : err);
    if (!is_valid)
        metric_reader_discard(&reader);
    if (reader.curves)
        finish_curves(&reader);
    g_clear_pointer(&reader.curves, g_hash_table_unref);
    g_clear_pointer(&reader.metric_indexes, g_hash_table_unref);
    return is_valid || format == METRIC_FORMAT_PLAIN;
}

void metric_set_assign_file(MetricSet *set, size_t first_metric, size_t first_curve, const char *file)
{
    const char *copy = arena_strdup(&set->arena, file);
    for (size_t i = first_metric; i < set->count; i++)
        set->metrics[i].file = copy;
    for (size_t i = first_curve; i < metric_set_count_curves(set); i++)
        ((MetricCurve *)set->curves->pdata[i])->file = copy;
}

/* A large table has metrics only if it is a training log. */
static bool has_step_header(int fd)
{
    char head[HEAD_SIZE + 1] = "";
    if (pread(fd, head, HEAD_SIZE, 0) < 0)
        return true;
    g_auto(GStrv) words =
        g_strsplit_set(head + (g_str_has_prefix(head, UTF8_BOM) ? 3 : 0), ",;|\t \"\r\n", -1);
    for (char **word = words; *word; word++)
        if (get_step_name_rank(*word) >= 0)
            return true;
    return false;
}

GBytes *metric_file_read_bytes(const char *path, const char *name, GError **err)
{
    MetricFormat format = metric_format_from_name(name);
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0) {
        error_set_errno(err, ERROR_INPUT, "cannot read %s", name);
        return NULL;
    }
    size_t size = (size_t)status.st_size;
    if (!S_ISREG(status.st_mode) || size > get_max_size(format) ||
        (format == METRIC_FORMAT_TABLE && size > MAX_SMALL_TABLE_SIZE && !has_step_header(fd)))
        return g_bytes_new_static("", 0);
    g_autofree char *data = g_malloc(size + 1);
    ssize_t read_size = TEMP_FAILURE_RETRY(read(fd, data, size));
    if (read_size < 0) {
        error_set_errno(err, ERROR_INPUT, "cannot read %s", name);
        return NULL;
    }
    data[read_size] = '\0';
    return g_bytes_new_take(g_steal_pointer(&data), (size_t)read_size);
}

static bool read_file(MetricSet *set, const char *path, const char *name, GError **err)
{
    g_autoptr(GBytes) bytes = metric_file_read_bytes(path, name, err);
    return bytes &&
           metric_set_parse_text(set, name, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), err);
}

typedef struct {
    MetricSet *set;
    const char *root, *name;
    size_t file_count;
    GError *error;
} DirectoryReader;

static void read_directory(DirectoryReader *reader, const char *relative_directory, int depth)
{
    g_autofree char *directory = g_build_filename(reader->root, relative_directory, NULL);
    g_autoptr(GPtrArray) names = depth < MAX_DIRECTORY_DEPTH ? files_list_directory(directory) : NULL;
    for (guint i = 0; names && i < names->len && reader->file_count < MAX_METRIC_FILE_COUNT; i++) {
        g_autofree char *file = g_build_filename(relative_directory, names->pdata[i], NULL);
        g_autofree char *path = g_build_filename(reader->root, file, NULL);
        struct stat status;
        if (stat(path, &status) != 0)
            continue;
        if (S_ISDIR(status.st_mode))
            read_directory(reader, file, depth + 1);
        if (!S_ISREG(status.st_mode) || metric_format_from_name(file) == METRIC_FORMAT_NONE)
            continue;
        g_autofree char *name = g_build_filename(reader->name, file, NULL);
        size_t first_metric = reader->set->count, first_curve = metric_set_count_curves(reader->set);
        read_file(reader->set, path, name, reader->error ? NULL : &reader->error);
        metric_set_assign_file(reader->set, first_metric, first_curve, file);
        reader->file_count +=
            metric_format_from_name(file) != METRIC_FORMAT_PLAIN || reader->set->count > first_metric;
    }
}

bool metric_set_read_path(MetricSet *set, const char *path, const char *name, GError **err)
{
    name = name ? name : path;
    struct stat status;
    if (stat(path, &status) != 0)
        return fail_input_errno(err, "cannot read %s", name);
    if (!S_ISDIR(status.st_mode))
        return read_file(set, path, name, err);
    DirectoryReader reader = {.set = set, .root = path, .name = name};
    read_directory(&reader, "", 0);
    if (reader.error)
        g_propagate_error(err, reader.error);
    return !reader.error;
}

static bool metric_has_name(const Metric *metric, const char *name)
{
    size_t length = metric->file ? strlen(metric->file) : 0;
    return g_str_equal(metric->name, name) ||
           (metric->file && g_str_has_prefix(name, metric->file) && name[length] == ':' &&
            g_str_equal(metric->name, name + length + 1));
}

bool metric_set_get_value(const MetricSet *set, const char *source, const char *name, double *value,
                          GError **err)
{
    const Metric *found = NULL;
    for (size_t i = 0; i < set->count; i++) {
        const Metric *metric = &set->metrics[i];
        if (!metric_has_name(metric, name))
            continue;
        if (found)
            return fail(err, "%s has the metric '%s' in both %s and %s; write '%s:%s'", source, name,
                        found->file, metric->file, found->file, name);
        found = metric;
    }
    if (found) {
        *value = found->value;
        return true;
    }
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < set->count; i++)
        g_ptr_array_add(names, (char *)set->metrics[i].name);
    g_autofree char *suggestion = suggest_name_from_array(name, names);
    return fail(err, "%s has no metric '%s'%s", source, name, set->count ? suggestion : ", nor any other");
}
