/* schema.c: a JSON Schema of the workflow file, for editors. */
#include "engine/cli/manual/manual.h"

#include "engine/workflow/keys.h"

/* Any value may be written as text with placeholders, so the schema checks names and nesting, not types. */
static const char type_definitions[] =
    "{'value': {'type': ['string', 'number', 'boolean', 'null', 'object'], 'maxProperties': 1},"
    " 'environment': {'anyOf': [{'const': 'none'}, {'$ref': '#/definitions/settings'}]},"
    " 'space': {'anyOf': [{'$ref': '#/definitions/settings'}, {'$ref': '#/definitions/values'}]},"
    " 'flag': {'type': ['boolean', 'string']},"
    " 'values': {'anyOf': [{'$ref': '#/definitions/value'}, {'type': 'array', 'items': {'$ref': "
    "'#/definitions/value'}}]},"
    " 'settings': {'type': ['object', 'null'], 'additionalProperties': {'$ref': '#/definitions/values'}},"
    " 'inputs': {'type': ['object', 'null'], 'additionalProperties': {'anyOf': [{'$ref': "
    "'#/definitions/values'},"
    "   {'type': 'object', 'required': ['file', 'keys'], 'maxProperties': 2}]}},"
    " 'entry': {'if': {'required': ['workflow']}, 'then': {'$ref': '#/definitions/include'},"
    "   'else': {'$ref': '#/definitions/task'}},"
    " 'param': {'properties': {"
    "   'range': {'type': 'array', 'minItems': 2, 'maxItems': 3, 'description': 'First, last and step; both "
    "ends are included.'},"
    "   'table': {'type': 'string', 'description': 'A CSV, TSV, JSON or YAML file, with a map in each row.'},"
    "   'from': {'type': 'string', 'description': 'TASK.OUTPUT, whose rows, lines or entries are the "
    "values.'},"
    "   'search': {'$ref': '#/definitions/search'},"
    "   'best': {'type': 'string', 'description': 'A search param, whose best trial is the value.'},"
    "   'files': {'type': 'string', 'description': 'A glob, whose matches are the values.'}}, "
    "'additionalProperties': false},"
    " 'params': {'type': ['object', 'null'], 'additionalProperties': {'$ref': '#/definitions/param'}},"
    " 'exclusions': {'anyOf': [{'$ref': '#/definitions/params'}, {'type': 'array', 'items': {'$ref': "
    "'#/definitions/params'}}]},"
    " 'recipes': {'type': ['array', 'null'], 'items': {'$ref': '#/definitions/recipe'}},"
    " 'tasks': {'type': ['array', 'object'], 'additionalProperties': {'$ref': '#/definitions/entry'},"
    "   'items': {'allOf': [{'$ref': '#/definitions/entry'}, {'required': ['id']}]}}}";

static json_t *create_closed_object(json_t *properties)
{
    return json_pack("{s:s, s:o, s:{s:b}, s:b}", "type", "object", "properties", properties,
                     "patternProperties", "^x-", true, "additionalProperties", false);
}

static void add_key(json_t *properties, const char *name, const char *type_name, const char *help)
{
    json_object_set_new(
        properties, name,
        json_pack("{s:s, s:[{s:s+}]}", "description", help, "allOf", "$ref", "#/definitions/", type_name));
}

#define ADD_KEY(name, shape, help) add_key(properties, name, shape, help);
#define KEYS_OBJECT(function, list) \
    static json_t *function(void) \
    { \
        json_t *properties = json_object(); \
        list(ADD_KEY) return create_closed_object(properties); \
    }
KEYS_OBJECT(create_workflow_schema, WORKFLOW_KEYS)
KEYS_OBJECT(create_recipe_schema, RECIPE_KEYS)
KEYS_OBJECT(create_include_schema, INCLUDE_KEYS)
KEYS_OBJECT(create_search_schema, SEARCH_KEYS)
KEYS_OBJECT(create_task_schema, TASK_KEYS)

void manual_collect_settings(const json_t *settings, json_t *settings_by_name)
{
    for (size_t i = 0; i < json_array_size(settings); i++) {
        json_t *setting = json_array_get(settings, i), *choices = json_object_get(setting, "choices");
        if (!json_object_get(settings_by_name, json_get_string_field(setting, "name")))
            json_object_set(settings_by_name, json_get_string_field(setting, "name"), setting);
        for (size_t k = 0; k < json_array_size(choices); k++)
            manual_collect_settings(json_object_get(json_array_get(choices, k), "settings"),
                                    settings_by_name);
    }
}

static json_t *list_row_names(const json_t *rows)
{
    json_t *names = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_array_append(names, json_object_get(json_array_get(rows, i), "name"));
    return names;
}

/* Inputs and settings both have a name and help. */
static json_t *create_settings_schema(const json_t *rows)
{
    json_auto_t *settings_by_name = json_object();
    manual_collect_settings(rows, settings_by_name);
    json_t *properties = json_object(), *row = NULL;
    const char *name = NULL;
    json_object_foreach(settings_by_name, name, row)
        json_object_set_new(properties, name,
                            json_pack("{s:s, s:s*, s:o}", "description", json_get_string_field(row, "help"),
                                      "default", json_get_string_field(row, "default"), "examples",
                                      list_row_names(json_object_get(row, "choices"))));
    return json_pack("{s:o, s:b}", "properties", properties, "additionalProperties", false);
}

void manual_write_workflow_schema(const json_t *tasks, GString *out)
{
    g_autofree char *text = g_strdelimit(g_strdup(type_definitions), "'", '"');
    json_t *definitions = json_loads(text, 0, NULL), *task = create_task_schema(), *rules = json_array();
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const json_t *builtin = json_array_get(tasks, i);
        json_array_append_new(rules,
                              json_pack("{s:{s:{s:{s:s}}, s:[s]}, s:{s:{s:o, s:o}}}", "if", "properties",
                                        "builtin", "const", json_get_string_field(builtin, "name"),
                                        "required", "builtin", "then", "properties", "inputs",
                                        create_settings_schema(json_object_get(builtin, "inputs")), "with",
                                        create_settings_schema(json_object_get(builtin, "settings"))));
    }
    json_object_set_new(definitions, "search", create_search_schema());
    json_object_set_new(task, "allOf", rules);
    json_object_set_new(task, "oneOf",
                        json_pack("[{s:[s]}, {s:[s]}]", "required", "command", "required", "builtin"));
    json_object_update_new(definitions, json_pack("{s:o, s:o, s:o, s:{s:o}}", "task", task, "include",
                                                  create_include_schema(), "recipe", create_recipe_schema(),
                                                  "builtin", "enum", list_row_names(tasks)));
    json_auto_t *schema = json_pack("{s:s, s:s}", "$schema", "http://json-schema.org/draft-07/schema#",
                                    "title", "xpflow workflow");
    json_object_update_new(schema, create_workflow_schema());
    json_object_set_new(schema, "definitions", definitions);
    g_autofree char *serialized = json_dumps(schema, JSON_INDENT(1));
    g_string_append_c(g_string_append(out, serialized), '\n');
}
