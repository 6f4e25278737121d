#include "engine/workflow/param_values.h"

#include "engine/workflow/glob.h"
#include "engine/workflow/path_component.h"
#include "engine/workflow/properties.h"
#include "engine/workflow/scope.h"
#include "engine/workflow/value_table.h"
#include "support/suggest.h"

enum { MAX_DIGITS = 17, MAX_GRID_FIELDS = 50000000 };

static void add_text_value(Arena *arena, const char *text, GArray *values)
{
    g_array_append_val(values, ((Value){.text = text, .label = path_component_escape(arena, text)}));
}

static bool add_named_value(Arena *arena, const char *name, Position position, const GArray *declared,
                            GArray *values, GError **err)
{
    if (!declared || declared->len == 0 || g_array_index(declared, Value, 0).fields.count == 0) {
        add_text_value(arena, name, values);
        return true;
    }
    guint before = values->len;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < declared->len; i++) {
        const Value *value = &g_array_index(declared, Value, i);
        g_ptr_array_add(names, (gpointer)value->text);
        if (value_has_name(value, name))
            g_array_append_vals(values, value, 1);
    }
    g_autofree char *suggestion = suggest_name_from_array(name, names);
    return values->len > before ||
           fail_at(err, position, "this param's values are maps, and none is called '%s'%s", name,
                   suggestion);
}

/* A field has one text, or with {each: VALUES} several. */
static bool read_field_texts(Workflow *workflow, const Node *node, GArray *texts, GError **err)
{
    if (node->kind != NODE_MAP) {
        Value value = {0};
        bool is_valid = values_join_list(&workflow->arena, node, "a field", &value.text, err);
        g_array_append_val(texts, value);
        return is_valid;
    }
    const Node *each = node->count == 1 ? node_get_value(node, "each") : NULL;
    if (!each)
        return fail_at(err, node->position,
                       "a field is text, a list, or {each: [V1, V2]} for a grid; not a map");
    if (!values_read(workflow, each, NULL, texts, err))
        return false;
    for (guint i = 0; i < texts->len; i++)
        if (g_array_index(texts, Value, i).fields.count > 0)
            return fail_at(err, each->position, "the values of each cannot be maps");
    return texts->len > 0 || fail_at(err, each->position, "each needs at least one value");
}

/* One value for each combination of the fields' texts; the last field changes fastest. */
static bool add_map(Workflow *workflow, const Node *map, GArray *values, GError **err)
{
    if (map->count == 0)
        return fail_at(err, map->position, "this value is an empty map");
    g_autoptr(GPtrArray) columns = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    double count = 1;
    for (size_t i = 0; i < map->count; i++) {
        GArray *texts = g_array_new(FALSE, FALSE, sizeof(Value));
        g_ptr_array_add(columns, texts);
        if (!read_field_texts(workflow, map->items[i], texts, err))
            return false;
        count *= texts->len;
        if ((count + values->len) * (double)map->count > MAX_GRID_FIELDS ||
            count + values->len > MAX_INSTANCES)
            return fail_at(err, map->position,
                           "with this map the param has more than %d values, or %d fields in all",
                           MAX_INSTANCES, MAX_GRID_FIELDS);
    }
    for (uint32_t ordinal = 0; ordinal < (uint32_t)count; ordinal++) {
        KeyValue *fields = ARENA_NEW(&workflow->arena, KeyValue, map->count);
        for (size_t i = map->count, rest = ordinal; i-- > 0;) {
            const GArray *texts = columns->pdata[i];
            fields[i] = (KeyValue){map->keys[i]->text, g_array_index(texts, Value, rest % texts->len).text};
            rest /= texts->len;
        }
        Value value = {.fields = {fields, map->count}};
        value_set_name(&workflow->arena, &value);
        g_array_append_val(values, value);
    }
    return true;
}

static int count_decimals(const char *number)
{
    const char *point = strchr(number, '.');
    return point ? (int)strlen(point + 1) : 0;
}

/* The number times 10^decimals. Integers keep 0.1 + 0.2 at 0.3. */
static bool parse_scaled_decimal(const Node *node, int decimals, gint64 *scaled, GError **err)
{
    g_autoptr(GString) digits = g_string_new(node->text);
    g_string_replace(digits, ".", "", 1);
    for (int i = count_decimals(node->text); i < decimals; i++)
        g_string_append_c(digits, '0');
    return (digits->len <= MAX_DIGITS &&
            g_ascii_string_to_signed(digits->str, 10, G_MININT64, G_MAXINT64, scaled, NULL)) ||
           fail_at(err, node->position, "'%s' is not a plain decimal number of up to %d digits", node->text,
                   MAX_DIGITS);
}

static const char *format_scaled_decimal(Arena *arena, gint64 scaled, int decimals, int width)
{
    char text[2 * MAX_DIGITS + 4], *start = text + sizeof text;
    int digit_count = 0;
    for (gint64 rest = ABS(scaled); rest > 0 || digit_count <= decimals || text + sizeof text - start < width;
         rest /= 10) {
        if (digit_count++ == decimals && decimals > 0)
            *--start = '.';
        *--start = (char)('0' + rest % 10);
    }
    if (scaled < 0)
        *--start = '-';
    return arena_strndup(arena, start, (size_t)(text + sizeof text - start));
}

static bool add_range(Arena *arena, const Node *range, GArray *values, GError **err)
{
    if (range->kind != NODE_LIST || range->count < 2 || range->count > 3)
        return fail_at(err, range->position, "a range is [first, last] or [first, last, step]");
    int decimals = 0;
    const char *text = NULL;
    for (size_t i = 0; i < range->count; i++) {
        if (!node_read_text(range->items[i], "a bound of a range", &text, err))
            return false;
        decimals = MAX(decimals, count_decimals(text));
    }
    gint64 first = 0, last = 0, step = 1;
    if (!parse_scaled_decimal(range->items[0], decimals, &first, err) ||
        !parse_scaled_decimal(range->items[1], decimals, &last, err) ||
        (range->count == 3 && !parse_scaled_decimal(range->items[2], decimals, &step, err)))
        return false;
    if (range->count == 2 && decimals > 0)
        return fail_at(err, range->position, "a range of fractions needs a step: [first, last, step]");
    if (step == 0 || (last != first && (last > first) != (step > 0)))
        return fail_at(err, range->position,
                       "this range never reaches its last value; check its order and step");
    gint64 count = (last - first) / step + 1;
    if (count > MAX_INSTANCES)
        return fail_at(err, range->position, "this range has %" G_GINT64_FORMAT " values; the limit is %d",
                       count, MAX_INSTANCES);
    text = range->items[0]->text;
    int width = text[0] == '0' && decimals == 0 ? (int)strlen(text) : 0;
    for (gint64 i = 0; i < count; i++) {
        text = format_scaled_decimal(arena, first + i * step, decimals, width);
        g_array_append_val(values, ((Value){.text = text, .label = text}));
    }
    return true;
}

static const char *const generator_keys[] = {"range", "files", "table", "from", "search", "best", NULL};

bool values_is_generator(const Node *map)
{
    return map->count > 0 && g_strv_contains(generator_keys, map->keys[0]->text);
}

static bool add_table(Workflow *workflow, const Node *node, GArray *values, GError **err)
{
    TableText table = {.is_sample_sheet = true};
    if (!node_read_text(node, "table", &table.path, err))
        return false;
    g_autofree char *directory = workflow_get_property(workflow, scope_get(workflow, node), "dir");
    g_autoptr(GString) path = g_string_new(table.path);
    g_string_replace(path, "{workflow.dir}", directory, 0);
    table.path = path->str;
    table.text = workflow_read_source(workflow, table.path, &table.size, err);
    return table.text ? value_table_parse(&workflow->arena, &table, values, err)
                      : fail_with_position(err, node->position);
}

static bool add_generated_values(Workflow *workflow, const Node *map, GArray *values, GError **err)
{
    Arena *arena = &workflow->arena;
    if (!node_check_map(map, "a param that is not a list", generator_keys, err))
        return false;
    if (map->count != 1 || g_str_has_prefix(map->keys[0]->text, "x-"))
        return fail_at(err, map->position,
                       "a param that is a map has one key, such as range, files, table or from");
    if (node_get_value(map, "table"))
        return add_table(workflow, map->items[0], values, err);
    if (node_get_value(map, "range"))
        return add_range(arena, map->items[0], values, err);
    if (!node_get_value(map, "files"))
        return fail_at(err, map->position, "`%s` can give the values only of a whole param, under params",
                       map->keys[0]->text);
    const char *pattern = NULL;
    if (!node_read_text(map->items[0], "files", &pattern, err))
        return false;
    g_autoptr(GPtrArray) matches = glob_expand(pattern);
    for (guint i = 0; i < matches->len; i++)
        add_text_value(arena, arena_strdup(arena, matches->pdata[i]), values);
    return true;
}

bool values_read(Workflow *workflow, const Node *node, const GArray *declared, GArray *values, GError **err)
{
    Arena *arena = &workflow->arena;
    if (node->kind == NODE_MAP)
        return add_generated_values(workflow, node, values, err);
    size_t count = node->kind == NODE_LIST ? node->count : !node->is_unquoted || *node->text;
    for (size_t i = 0; i < count; i++) {
        const Node *item = node_get_item(node, i);
        const char *text = NULL;
        if (item->kind == NODE_MAP ? !add_map(workflow, item, values, err)
                                   : !values_join_list(arena, item, "a value", &text, err) ||
                                         !add_named_value(arena, text, item->position, declared, values, err))
            return false;
    }
    return values_assign_distinct_labels(arena, values, node->position, err);
}

bool values_read_option(Arena *arena, const char *list, Position position, const GArray *declared,
                        GArray *values, GError **err)
{
    if (!g_utf8_validate(list, -1, NULL) || strchr(list, ACTION_WORK[0]))
        return fail_at(err, position, "a value must be UTF-8 text");
    const char *separator = list + strcspn(list, ",]");
    if (list[0] == '[' && *separator == ',' && separator[-1] != '\\' && g_str_has_suffix(list, "]"))
        return fail_at(err, position,
                       "write a list without brackets, as V1,V2; a comma within a value is \\,");
    g_autoptr(GString) text = g_string_new(NULL);
    for (const char *c = list;; c++) {
        if (*c && *c != ',') {
            c += c[0] == '\\' && c[1] == ',';
            g_string_append_c(text, *c);
            continue;
        }
        if (!add_named_value(arena, arena_strdup(arena, text->str), position, declared, values, err))
            return false;
        if (!*c)
            return values_assign_distinct_labels(arena, values, position, err);
        g_string_truncate(text, 0);
    }
}
