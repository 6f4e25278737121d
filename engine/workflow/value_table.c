#include "engine/workflow/value_table_internal.h"

#include "engine/workflow/path_component.h"
#include "engine/workflow/value_names.h"

enum { MAX_TABLE_FIELDS = 1000 };

const char *table_reader_make_field_name(TableReader *reader, const char *heading)
{
    g_autoptr(GString) name = g_string_new(NULL);
    bool needs_separator = false;
    for (const char *c = heading; *c; c++) {
        bool is_allowed = g_ascii_isalnum(*c) || *c == '_' || (*c == '-' && name->len > 0);
        if (is_allowed)
            g_string_append_c(g_string_append(name, needs_separator ? "_" : ""), *c);
        needs_separator = !is_allowed && name->len > 0;
    }
    /* These two name a value, in whichever case a spreadsheet has them. */
    bool is_reserved = !g_ascii_strcasecmp(name->str, "name") || !g_ascii_strcasecmp(name->str, "label");
    return arena_strdup(
        reader->arena,
        name->len == 0
            ? heading
            : (is_reserved && reader->table.is_sample_sheet ? g_string_ascii_down(name) : name)->str);
}

static bool check_text(const TableReader *reader, const char *text, GError **err)
{
    return !strchr(text, ACTION_WORK[0]) ||
           fail_at(err, table_reader_get_position(reader), "a value has the control character 0x%02x",
                   ACTION_WORK[0]);
}

bool table_reader_add_field(TableReader *reader, const char *name, const char *text, GError **err)
{
    if (reader->fields->len == MAX_TABLE_FIELDS)
        return fail_at(err, table_reader_get_position(reader), "a row has more than %d fields",
                       MAX_TABLE_FIELDS);
    g_array_append_val(reader->fields, ((KeyValue){name, text}));
    return check_text(reader, text, err);
}

static bool add_value(TableReader *reader, Value value, GError **err)
{
    if (reader->values->len == MAX_INSTANCES)
        return fail_at(err, table_reader_get_position(reader),
                       "the table has more than %d rows, which is the limit of instances", MAX_INSTANCES);
    g_array_append_val(reader->values, value);
    return true;
}

bool table_reader_end_row(TableReader *reader, GError **err)
{
    GArray *fields = reader->fields;
    if (fields->len == 0)
        return fail_at(err, table_reader_get_position(reader), "a row is an empty map");
    Value value = {
        .fields = {arena_copy(reader->arena, fields->data, fields->len * sizeof(KeyValue)), fields->len}};
    g_array_set_size(fields, 0);
    value_set_name(reader->arena, &value);
    if (!*value.text)
        value_set_full_name(reader->arena, &value);
    return add_value(reader, value, err);
}

bool table_reader_add_text(TableReader *reader, const char *text, GError **err)
{
    return check_text(reader, text, err) &&
           add_value(reader, (Value){.text = text, .label = path_component_escape(reader->arena, text)}, err);
}

static bool read_lines(TableReader *reader, GError **err)
{
    for (const char *start = reader->table.text; *start; reader->line++) {
        const char *end = strchrnul(start, '\n'), *next = end + !!*end;
        while (start < end && g_ascii_isspace(*start))
            start++;
        while (end > start && g_ascii_isspace(end[-1]))
            end--;
        if (end > start &&
            !table_reader_add_text(reader, arena_strndup(reader->arena, start, (size_t)(end - start)), err))
            return false;
        start = next;
    }
    return true;
}

static bool add_yaml_fields(TableReader *reader, const Node *map, const char *prefix, GError **err)
{
    for (size_t i = 0; i < map->count; i++) {
        g_autofree char *heading = g_strconcat(prefix, *prefix ? "_" : "", map->keys[i]->text, NULL);
        const char *text = "";
        if (map->items[i]->kind == NODE_MAP) {
            if (!add_yaml_fields(reader, map->items[i], heading, err))
                return false;
        } else if ((!node_is_empty(map->items[i]) &&
                    !values_join_list(reader->arena, map->items[i], "a field", &text, err)) ||
                   !table_reader_add_field(reader, table_reader_make_field_name(reader, heading), text,
                                           err)) {
            return false;
        }
    }
    return true;
}

static bool read_yaml(TableReader *reader, GError **err)
{
    const TableText *table = &reader->table;
    if (!table->text[strspn(table->text, " \t\r\n")])
        return true;
    const Node *root = yaml_tree_parse(reader->arena, table->path, table->text, table->size, err);
    if (!root)
        return false;
    if (root->kind == NODE_SCALAR && !node_is_empty(root))
        return fail_at(err, root->position,
                       "a table is a list of maps, a list of values or one map, not the text '%.40s'",
                       root->text);
    size_t count = root->kind == NODE_MAP ? root->count > 0 : root->count;
    for (size_t i = 0; i < count; i++) {
        const Node *row = root->kind == NODE_MAP ? root : root->items[i];
        const char *text = NULL;
        reader->line = row->position.line;
        if (row->kind == NODE_MAP
                ? !add_yaml_fields(reader, row, "", err) || !table_reader_end_row(reader, err)
                : !values_join_list(reader->arena, row, "a value", &text, err) ||
                      !table_reader_add_text(reader, text, err))
            return false;
    }
    return true;
}

static const struct {
    const char *extension;
    bool (*read)(TableReader *reader, GError **err);
} formats[] = {{".csv", table_read_delimited}, {".tsv", table_read_delimited},
               {".tab", table_read_delimited}, {".json", table_read_json},
               {".jsonl", table_read_json},    {".ndjson", table_read_json},
               {".yaml", read_yaml},           {".yml", read_yaml}};

static bool check_encoding(const TableText *table, GError **err)
{
    const char *end = NULL;
    if (g_utf8_validate_len(table->text, table->size, &end))
        return true;
    uint32_t line = 1;
    for (const char *c = table->text; c < end; c++)
        line += *c == '\n';
    return fail_at(
        err, ((Position){table->path, line, 1}),
        "the byte 0x%02x is not UTF-8 text; save the table as UTF-8, in a spreadsheet as \"CSV UTF-8\"",
        (unsigned char)*end);
}

bool value_table_parse(Arena *arena, const TableText *table, GArray *values, GError **err)
{
    if (!check_encoding(table, err))
        return false;
    g_autoptr(GArray) fields = g_array_new(FALSE, FALSE, sizeof(KeyValue));
    TableReader reader = {arena, *table, values, fields, 1};
    if (g_str_has_prefix(table->text, "\xef\xbb\xbf")) {
        reader.table.text += 3;
        reader.table.size -= 3;
    }
    bool (*read_table)(TableReader *, GError **) = table->is_sample_sheet ? table_read_delimited : read_lines;
    const char *extension = strrchr(table->path, '.');
    for (size_t i = 0; extension && i < G_N_ELEMENTS(formats); i++)
        if (g_ascii_strcasecmp(extension, formats[i].extension) == 0)
            read_table = formats[i].read;
    return read_table(&reader, err) &&
           values_assign_distinct_labels(arena, values, (Position){.file = table->path}, err);
}
