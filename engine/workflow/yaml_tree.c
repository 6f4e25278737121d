#include "engine/workflow/yaml_tree.h"

#include "engine/workflow/yaml_delimiters.h"
#include "support/suggest.h"

#include <yaml.h>

typedef struct {
    Arena *arena;
    const char *file;
    yaml_parser_t parser;
    yaml_event_t event;
    GHashTable *anchors;
    const char *cursor; /* libyaml counts characters, so bytes are found by walking along with it */
    size_t character_offset;
    const char *text;
    bool accepts_tags;
} YamlReader;

static Position get_mark_position(const YamlReader *reader, yaml_mark_t mark)
{
    return (Position){reader->file, (uint32_t)mark.line + 1, (uint32_t)mark.column + 1};
}

static const char *suggest_syntax_fix(const char *message)
{
    if (strstr(message, "tab") || strstr(message, "cannot start any token"))
        return "; indent with spaces, not tabs, and put a value that starts with a symbol in quotes";
    if (strstr(message, "mapping values"))
        return "; check the indentation, and put a value that has ': ' in it in quotes";
    if (strstr(message, "escape"))
        return "; in double quotes a backslash is written twice, so single quotes may be easier";
    if (strstr(message, "expected"))
        return "; check the indentation and brackets, and put a value with {braces} or quotes in quotes";
    return "";
}

static bool report_syntax_error(const YamlReader *reader, GError **err)
{
    const yaml_parser_t *parser = &reader->parser;
    Position position = get_mark_position(reader, parser->problem_mark);
    if (parser->error == YAML_READER_ERROR) {
        position = (Position){reader->file, 1, 1};
        for (size_t i = 0; i < parser->problem_offset; i++)
            position = reader->text[i] == '\n'
                           ? (Position){position.file, position.line + 1, 1}
                           : (Position){position.file, position.line, position.column + 1};
        return fail_at(err, position, "%s; save the file as UTF-8 text", parser->problem);
    }
    YamlDelimiter unclosed;
    if (yaml_find_unclosed_delimiter(reader->text,
                                     (size_t)(parser->input.string.end - parser->input.string.start),
                                     parser->problem_mark.line, &unclosed))
        return fail_at(
            err, get_mark_position(reader, (yaml_mark_t){.line = unclosed.line, .column = unclosed.column}),
            "this %c is never closed", unclosed.character);
    const char *message = parser->problem ? parser->problem : "out of memory";
    g_autofree char *context =
        parser->context ? g_strdup_printf(" %s from line %zu", parser->context, parser->context_mark.line + 1)
                        : NULL;
    return fail_at(err, position, "%s%s%s", message, context ? context : "", suggest_syntax_fix(message));
}

static bool read_next_event(YamlReader *reader, GError **err)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) || report_syntax_error(reader, err);
}

static Node *create_node(YamlReader *reader, NodeKind kind)
{
    for (; reader->cursor && *reader->cursor && reader->character_offset < reader->event.start_mark.index;
         reader->character_offset++)
        reader->cursor = g_utf8_next_char(reader->cursor);
    Node *node = ARENA_NEW(reader->arena, Node, 1);
    *node = (Node){.kind = kind,
                   .position = get_mark_position(reader, reader->event.start_mark),
                   .source = reader->cursor,
                   .expanded_size = 1};
    return node;
}

static bool merge_maps(const Node *merged_maps, GHashTable *seen, GPtrArray *keys, GPtrArray *items,
                       GError **err)
{
    for (size_t i = 0; i < node_get_item_count(merged_maps); i++) {
        const Node *map = node_get_item(merged_maps, i);
        if (map->kind != NODE_MAP)
            return fail_at(err, map->position, "only a map can be merged with <<");
        for (size_t k = 0; k < map->count; k++) {
            if (g_hash_table_contains(seen, map->keys[k]->text))
                continue;
            g_hash_table_insert(seen, (gpointer)map->keys[k]->text, (gpointer)map->keys[k]);
            g_ptr_array_add(keys, (gpointer)map->keys[k]);
            g_ptr_array_add(items, (gpointer)map->items[k]);
        }
    }
    return true;
}

static bool finish_map(const YamlReader *reader, Node *map, const GPtrArray *children, GError **err)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    const Node *merged = NULL;
    for (guint i = 0; i < children->len; i += 2) {
        const Node *key = children->pdata[i];
        if (key->kind != NODE_SCALAR)
            return fail_at(err, key->position,
                           "a key must be text; put a value that starts with { in quotes");
        const Node *earlier = g_hash_table_lookup(seen, key->text);
        if (earlier)
            return fail_at(err, key->position, "'%s' is given twice; it is also on line %u", key->text,
                           earlier->position.line);
        g_hash_table_insert(seen, (gpointer)key->text, (gpointer)key);
        if (key->is_unquoted && g_str_equal(key->text, "<<")) {
            merged = children->pdata[i + 1];
        } else {
            g_ptr_array_add(keys, (gpointer)key);
            g_ptr_array_add(items, children->pdata[i + 1]);
        }
    }
    if (!merge_maps(merged, seen, keys, items, err))
        return false;
    map->count = keys->len;
    map->keys = arena_copy(reader->arena, keys->pdata, keys->len * sizeof(Node *));
    map->items = arena_copy(reader->arena, items->pdata, items->len * sizeof(Node *));
    /* To YAML, a bare {name} is a map. Nobody who writes it means that. */
    if (map->count == 1 && map->items[0]->is_unquoted && !*map->items[0]->text && map->source &&
        *map->source == '{') {
        g_autofree char *placeholder = g_strdup_printf("{%s}", map->keys[0]->text);
        map->text = arena_strdup(reader->arena, placeholder);
    }
    return true;
}

static const Node *read_node(YamlReader *reader, int depth, GError **err);

static bool read_children(YamlReader *reader, Node *node, int depth, GError **err)
{
    if (depth >= YAML_MAX_DEPTH)
        return fail_at(err, node->position, "nested more than %d deep", YAML_MAX_DEPTH);
    g_autoptr(GPtrArray) children = g_ptr_array_new();
    for (;;) {
        if (!read_next_event(reader, err))
            return false;
        if (reader->event.type == YAML_SEQUENCE_END_EVENT || reader->event.type == YAML_MAPPING_END_EVENT)
            break;
        const Node *child = read_node(reader, depth + 1, err);
        if (!child)
            return false;
        if ((node->expanded_size += child->expanded_size) > YAML_MAX_NODES)
            return fail_at(err, node->position, "with its aliases written out, this has over %d values",
                           YAML_MAX_NODES);
        g_ptr_array_add(children, (gpointer)child);
    }
    if (node->kind == NODE_MAP)
        return finish_map(reader, node, children, err);
    node->count = children->len;
    node->items = arena_copy(reader->arena, children->pdata, children->len * sizeof(Node *));
    return true;
}

static bool read_scalar(const YamlReader *reader, Node *node, GError **err)
{
    size_t length = reader->event.data.scalar.length;
    node->text = arena_strndup(reader->arena, (const char *)reader->event.data.scalar.value, length);
    node->is_unquoted = reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    node->expanded_size += length / 64;
    if (strcspn(node->text, "\x01") != length)
        return fail_at(err, node->position, "text cannot hold the characters U+0000 and U+0001");
    return true;
}

static bool check_no_local_tag(const Node *node, GError **err)
{
    if (!node->tag || node->tag[0] != '!')
        return true;
    return fail_at(err, node->position, "YAML takes '%s' for a tag%s", node->tag,
                   node->kind == NODE_SCALAR ? "; put a value that starts with ! in quotes"
                                             : ", and xpflow defines no tags; a range is {range: [1, 5]}");
}

bool node_check_no_tags(const Node *node, GError **err)
{
    for (size_t i = 0; i < node->count; i++)
        if (!node_check_no_tags(node->items[i], err))
            return false;
    return check_no_local_tag(node, err);
}

static const Node *read_node(YamlReader *reader, int depth, GError **err)
{
    const yaml_event_t *event = &reader->event;
    if (event->type == YAML_ALIAS_EVENT) {
        const Node *target = g_hash_table_lookup(reader->anchors, event->data.alias.anchor);
        if (!target)
            error_set_at(err, get_mark_position(reader, event->start_mark),
                         "there is no anchor &%s above; put a value that starts with * in quotes",
                         event->data.alias.anchor);
        return target;
    }
    bool text = event->type == YAML_SCALAR_EVENT, list = event->type == YAML_SEQUENCE_START_EVENT;
    Node *node = create_node(reader, text ? NODE_SCALAR : list ? NODE_LIST : NODE_MAP);
    char *anchor = arena_strdup(reader->arena, (const char *)(text   ? event->data.scalar.anchor
                                                              : list ? event->data.sequence_start.anchor
                                                                     : event->data.mapping_start.anchor));
    node->tag = arena_strdup(reader->arena, (const char *)(text   ? event->data.scalar.tag
                                                           : list ? event->data.sequence_start.tag
                                                                  : event->data.mapping_start.tag));
    if ((!reader->accepts_tags && !check_no_local_tag(node, err)) ||
        (text ? !read_scalar(reader, node, err) : !read_children(reader, node, depth, err)))
        return NULL;
    if (anchor)
        g_hash_table_insert(reader->anchors, anchor, node);
    return node;
}

static bool read_document(YamlReader *reader, const Node **root, GError **err)
{
    while (read_next_event(reader, err)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return *root || fail_at(err, (Position){reader->file, 1, 1}, "the file is empty");
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        const Node *node = read_next_event(reader, err) ? read_node(reader, 0, err) : NULL;
        if (!node)
            return false;
        if (*root && !node_is_empty(node))
            return fail_at(err, node->position,
                           "a second YAML document starts here; remove the --- above it");
        *root = node_is_empty(node) ? *root : node;
    }
    return false;
}

static const Node *parse_text(Arena *arena, const char *file, const char *text, size_t size,
                              bool accepts_tags, GError **err)
{
    if (size > YAML_MAX_BYTES) {
        error_set(err, ERROR_INPUT, "%s: the file is larger than %d MiB", file, YAML_MAX_BYTES >> 20);
        return NULL;
    }
    g_autoptr(GHashTable) anchors = g_hash_table_new(g_str_hash, g_str_equal);
    YamlReader reader = {
        .arena = arena, .file = file, .anchors = anchors, .text = text, .accepts_tags = accepts_tags};
    if (g_utf8_validate_len(text, size, NULL))
        reader.cursor = g_str_has_prefix(text, "\xef\xbb\xbf") ? text + 3 : text;
    yaml_parser_initialize(&reader.parser);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, size);
    const Node *root = NULL;
    bool read = read_document(&reader, &root, err);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return read ? root : NULL;
}

const Node *yaml_tree_parse(Arena *arena, const char *file, const char *text, size_t size, GError **err)
{
    return parse_text(arena, file, text, size, false, err);
}

const Node *yaml_tree_parse_with_tags(Arena *arena, const char *file, const char *text, size_t size,
                                      GError **err)
{
    return parse_text(arena, file, text, size, true, err);
}

const Node *node_replace_entry(Arena *arena, const Node *map, const Node *key, const Node *value)
{
    Node *copy = arena_copy(arena, map, sizeof *map);
    copy->keys = ARENA_NEW(arena, const Node *, map->count + 1);
    copy->items = ARENA_NEW(arena, const Node *, map->count + 1);
    size_t index = map->count;
    for (size_t i = 0; i < map->count; i++) {
        copy->keys[i] = map->keys[i];
        copy->items[i] = map->items[i];
        index = g_str_equal(map->keys[i]->text, key->text) ? i : index;
    }
    copy->keys[index] = index == map->count ? key : map->keys[index];
    copy->items[index] = value;
    copy->count += index == map->count;
    return copy;
}

const Node *node_replace_value(Arena *arena, const Node *map, const char *key, const Node *value)
{
    Node key_node = {.kind = NODE_SCALAR, .position = value->position, .text = key};
    return node_replace_entry(arena, map, arena_copy(arena, &key_node, sizeof key_node), value);
}

const Node *node_get_value(const Node *map, const char *key)
{
    for (size_t i = 0; i < node_get_key_count(map); i++)
        if (g_str_equal(map->keys[i]->text, key))
            return map->items[i];
    return NULL;
}

bool node_is_empty(const Node *node)
{
    return !node || (node->is_unquoted &&
                     (!*node->text || g_str_equal(node->text, "~") || g_str_equal(node->text, "null")));
}

Position node_locate_text(const Node *node, const char *needle, size_t length)
{
    g_autofree char *terminated_needle = g_strndup(needle, length);
    const char *found = node->source ? strstr(node->source, terminated_needle) : NULL;
    Position position = node->position;
    for (const char *c = node->source; found && c < found; c = g_utf8_next_char(c))
        position = *c == '\n' ? (Position){position.file, position.line + 1, 1}
                              : (Position){position.file, position.line, position.column + 1};
    return position;
}

bool node_read_text(const Node *node, const char *description, const char **text, GError **err)
{
    *text = node->text;
    return *text || fail_at(err, node->position, "%s must be one value, not a %s", description,
                            node->kind == NODE_MAP ? "map" : "list");
}

bool node_read_boolean(const Node *node, const char *description, bool *flag, GError **err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; node && node->text && i < G_N_ELEMENTS(words); i++) {
        if (g_ascii_strcasecmp(node->text, words[i]) == 0) {
            *flag = i % 2;
            return true;
        }
    }
    return !node || fail_at(err, node->position, "%s must be true or false", description);
}

bool node_check_map(const Node *node, const char *description, const char *const *keys, GError **err)
{
    if (!node_is_empty(node) && node->kind != NODE_MAP)
        return fail_at(err, node->position, "%s must be a map, written as name: value", description);
    for (size_t i = 0; keys && i < node_get_key_count(node); i++) {
        const char *key = node->keys[i]->text;
        if (g_strv_contains(keys, key) || g_str_has_prefix(key, "x-"))
            continue;
        g_autofree char *suggestion = suggest_name(key, keys, g_strv_length((char **)keys));
        return fail_at(err, node->keys[i]->position, "%s has no key '%s'%s", description, key, suggestion);
    }
    return true;
}

size_t node_get_item_count(const Node *node)
{
    return node_is_empty(node) ? 0 : node->kind == NODE_LIST ? node->count : 1;
}

const Node *node_get_item(const Node *node, size_t index)
{
    return node->kind == NODE_LIST ? node->items[index] : node;
}

size_t node_get_key_count(const Node *map)
{
    return map && map->kind == NODE_MAP ? map->count : 0;
}
