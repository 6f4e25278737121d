#include "executor/environment/conda_specification.h"

#include "support/suggest.h"

#include <string.h>
#include <yaml.h>

/* libyaml takes quadratic time on deep nesting, which is at most the number of opening brackets. */
enum { MAX_SPECIFICATION_BYTES = 1 << 20, MAX_BRACKET_COUNT = 2000 };

typedef struct {
    CondaSpecification *specification;
    const char *name;
    yaml_document_t document;
} SpecificationReader;

static bool fail_at_node(const SpecificationReader *reader, const yaml_node_t *node, const char *message,
                         GError **err)
{
    return fail(err, "%s:%zu:%zu: %s", reader->name, node->start_mark.line + 1, node->start_mark.column + 1,
                message);
}

static const char *get_text(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static bool is_empty(const yaml_node_t *node)
{
    return get_text(node) && !*get_text(node);
}

/* With `allows_pip`, an item can be the map {pip: LIST}. */
static bool read_list(SpecificationReader *reader, const yaml_node_t *list, GPtrArray *items, bool allows_pip,
                      GError **err)
{
    if (list->type != YAML_SEQUENCE_NODE)
        return is_empty(list) ||
               fail_at_node(reader, list, "expected a list; start each item with '- '", err);
    for (const yaml_node_item_t *id = list->data.sequence.items.start; id < list->data.sequence.items.top;
         id++) {
        const yaml_node_t *item = yaml_document_get_node(&reader->document, *id);
        const char *text = get_text(item);
        if (text && (strchr(text, '\n') || (*text == '-' && items != reader->specification->pip)))
            return fail_at_node(reader, item, "expected one name, which does not start with '-'", err);
        if (text && *text)
            g_ptr_array_add(items, g_strdup(text));
        if (text)
            continue;
        const yaml_node_pair_t *pair =
            item->type == YAML_MAPPING_NODE ? item->data.mapping.pairs.start : NULL;
        if (!allows_pip || !pair || pair + 1 != item->data.mapping.pairs.top ||
            g_strcmp0(get_text(yaml_document_get_node(&reader->document, pair->key)), "pip") != 0)
            return fail_at_node(reader, item, "expected a name such as numpy=2.1, or a list under 'pip:'",
                                err);
        if (!read_list(reader, yaml_document_get_node(&reader->document, pair->value),
                       reader->specification->pip, false, err))
            return false;
    }
    return true;
}

static bool read_variables(SpecificationReader *reader, const yaml_node_t *map, GError **err)
{
    if (map->type != YAML_MAPPING_NODE)
        return is_empty(map) || fail_at_node(reader, map, "variables must map names to values", err);
    for (const yaml_node_pair_t *pair = map->data.mapping.pairs.start; pair < map->data.mapping.pairs.top;
         pair++) {
        const yaml_node_t *key = yaml_document_get_node(&reader->document, pair->key);
        const char *value = get_text(yaml_document_get_node(&reader->document, pair->value));
        if (!get_text(key) || !g_regex_match_simple("^[A-Za-z_]\\w*\\z", get_text(key), G_REGEX_RAW, 0) ||
            !value || strchr(value, '\n'))
            return fail_at_node(reader, key, "a variable needs a name and a value of one line", err);
        g_ptr_array_add(reader->specification->variables, g_strconcat(get_text(key), "=", value, NULL));
    }
    return true;
}

static bool read_entry(SpecificationReader *reader, const yaml_node_pair_t *pair, GError **err)
{
    static const char *const keys[] = {"channels", "dependencies", "variables", "name",
                                       "prefix",   "platforms",    "category",  NULL};
    const yaml_node_t *key_node = yaml_document_get_node(&reader->document, pair->key);
    const yaml_node_t *value = yaml_document_get_node(&reader->document, pair->value);
    const char *key = get_text(key_node) ? get_text(key_node) : "";
    if (g_str_equal(key, "channels"))
        return read_list(reader, value, reader->specification->channels, false, err);
    if (g_str_equal(key, "dependencies"))
        return read_list(reader, value, reader->specification->dependencies, true, err);
    if (g_str_equal(key, "variables"))
        return read_variables(reader, value, err);
    if (g_str_equal(key, "package") || g_str_equal(key, "metadata"))
        return fail(
            err,
            "%s is in conda-lock's own format; name the file that `conda-lock render -k explicit` writes",
            reader->name);
    /* conda ignores other keys. One that is nearly a known key is a mistake that would drop packages. */
    if (g_strv_contains(keys, key))
        return true;
    g_autofree char *suggestion = suggest_name(key, keys, G_N_ELEMENTS(keys) - 1);
    g_autofree char *message = g_strdup_printf("unknown key '%s'%s", key, suggestion);
    return !strstr(suggestion, "did you mean") || fail_at_node(reader, key_node, message, err);
}

static bool read_root(SpecificationReader *reader, GError **err)
{
    const yaml_node_t *root = yaml_document_get_root_node(&reader->document);
    if (!root || root->type != YAML_MAPPING_NODE)
        return fail(err,
                    "%s is neither an environment.yml with 'dependencies:' nor a lock file with @EXPLICIT",
                    reader->name);
    for (const yaml_node_pair_t *pair = root->data.mapping.pairs.start; pair < root->data.mapping.pairs.top;
         pair++)
        if (!read_entry(reader, pair, err))
            return false;
    return reader->specification->dependencies->len + reader->specification->pip->len > 0 ||
           fail(err, "%s lists no packages under 'dependencies:'", reader->name);
}

bool conda_specification_parse(CondaSpecification *specification, const char *name, const char *text,
                               GError **err)
{
    *specification =
        (CondaSpecification){g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free),
                             g_ptr_array_new_with_free_func(g_free), g_ptr_array_new_with_free_func(g_free)};
    size_t bracket_count = 0;
    for (const char *next = text; (next = strpbrk(next, "[{")); next++)
        bracket_count++;
    if (strlen(text) > MAX_SPECIFICATION_BYTES || bracket_count > MAX_BRACKET_COUNT)
        return fail(err, "%s exceeds the limit of %d bytes and %d brackets for an environment.yml", name,
                    MAX_SPECIFICATION_BYTES, MAX_BRACKET_COUNT);
    SpecificationReader reader = {.specification = specification, .name = name};
    yaml_parser_t parser;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    bool is_valid = yaml_parser_load(&parser, &reader.document);
    if (is_valid) {
        is_valid = read_root(&reader, err);
        yaml_document_delete(&reader.document);
    } else {
        error_set(err, ERROR_INPUT, "%s:%zu:%zu: %s", name, parser.problem_mark.line + 1,
                  parser.problem_mark.column + 1, parser.problem ? parser.problem : "invalid YAML");
    }
    yaml_parser_delete(&parser);
    return is_valid;
}

void conda_specification_clear(CondaSpecification *specification)
{
    g_clear_pointer(&specification->channels, g_ptr_array_unref);
    g_clear_pointer(&specification->dependencies, g_ptr_array_unref);
    g_clear_pointer(&specification->pip, g_ptr_array_unref);
    g_clear_pointer(&specification->variables, g_ptr_array_unref);
}
