#include "engine/workflow/settings_file.h"

#include "support/json_writer.h"

#include <yaml.h>

static bool is_json_file(const char *file)
{
    const char *extension = strrchr(file, '.');
    return extension && g_ascii_strcasecmp(extension, ".json") == 0;
}

static gboolean append_json_token(const GMatchInfo *match, GString *out, gpointer unused G_GNUC_UNUSED)
{
    g_autofree char *token = g_match_info_fetch(match, 0);
    if (token[0] == '\t')
        g_string_append_c(out, ' ');
    else if (token[1] == '\\')
        g_string_append(out, token);
    else
        g_string_append_printf(out, "\\U%08lx",
                               0x10000 + ((strtoul(token + 2, NULL, 16) & 0x3ff) << 10) +
                                   (strtoul(token + 8, NULL, 16) & 0x3ff));
    return FALSE;
}

/* JSON is read as YAML, which keeps the digits of numbers and accepts Python's NaN. libyaml rejects two
 * things that JSON allows: surrogate pairs, and tabs before the first bracket. */
static char *convert_json_to_yaml(const char *text, size_t size)
{
    g_autoptr(GRegex) tokens = g_regex_new("\\t|\\\\\\\\|\\\\ud[89ab][0-9a-f]{2}\\\\ud[c-f][0-9a-f]{2}",
                                           G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
    return g_regex_replace_eval(tokens, text, (gssize)size, 0, 0, append_json_token, NULL, NULL);
}

const Node *settings_file_parse(Arena *arena, const char *file, const char *text, size_t size, GError **err)
{
    g_autofree char *yaml =
        is_json_file(file) && strlen(text) == size ? convert_json_to_yaml(text, size) : NULL;
    return yaml_tree_parse_with_tags(arena, arena_strdup(arena, file),
                                     yaml ? arena_strdup(arena, yaml) : text, yaml ? strlen(yaml) : size,
                                     err);
}

static bool write_json_scalar(const Node *node, GString *out, GError **err)
{
    if (!node->is_unquoted) {
        json_append_string(out, node->text);
        return true;
    }
    g_string_append(out, node->text);
    return g_regex_match_simple(
               "^(true|false|null|NaN|-?Infinity|-?(0|[1-9]\\d*)(\\.\\d+)?([eE][-+]?\\d+)?)$", node->text, 0,
               0) ||
           fail_at(err, node->position, "'%s' is not a JSON value; put text in double quotes", node->text);
}

static bool write_json_node(const Node *node, int depth, GString *out, GError **err)
{
    if (node->kind == NODE_SCALAR)
        return write_json_scalar(node, out, err);
    g_string_append_c(out, node->kind == NODE_MAP ? '{' : '[');
    for (size_t i = 0; i < node->count; i++) {
        g_string_append_printf(out, "%s\n%*s", i ? "," : "", 2 * depth + 2, "");
        if (node->kind == NODE_MAP) {
            json_append_string(out, node->keys[i]->text);
            g_string_append(out, ": ");
        }
        if (!write_json_node(node->items[i], depth + 1, out, err))
            return false;
    }
    if (node->count > 0)
        g_string_append_printf(out, "\n%*s", 2 * depth, "");
    g_string_append_c(out, node->kind == NODE_MAP ? '}' : ']');
    return true;
}

static bool emit_yaml_node(yaml_emitter_t *emitter, const Node *node)
{
    yaml_event_t event;
    const yaml_char_t *tag = (const yaml_char_t *)node->tag;
    if (node->kind == NODE_SCALAR)
        return yaml_scalar_event_initialize(
                   &event, NULL, tag, (const yaml_char_t *)node->text, -1, !tag, !tag,
                   node->is_unquoted ? YAML_PLAIN_SCALAR_STYLE : YAML_DOUBLE_QUOTED_SCALAR_STYLE) &&
               yaml_emitter_emit(emitter, &event);
    bool is_map = node->kind == NODE_MAP;
    bool succeeded =
        (is_map ? yaml_mapping_start_event_initialize(&event, NULL, tag, !tag, YAML_BLOCK_MAPPING_STYLE)
                : yaml_sequence_start_event_initialize(&event, NULL, tag, !tag, YAML_BLOCK_SEQUENCE_STYLE)) &&
        yaml_emitter_emit(emitter, &event);
    for (size_t i = 0; succeeded && i < node->count; i++)
        succeeded =
            (!is_map || emit_yaml_node(emitter, node->keys[i])) && emit_yaml_node(emitter, node->items[i]);
    return succeeded &&
           (is_map ? yaml_mapping_end_event_initialize(&event)
                   : yaml_sequence_end_event_initialize(&event)) &&
           yaml_emitter_emit(emitter, &event);
}

// NOLINTNEXTLINE(readability-non-const-parameter): libyaml's handler type
static int append_output(void *out, unsigned char *bytes, size_t size)
{
    g_string_append_len(out, (const char *)bytes, (gssize)size);
    return 1;
}

static bool write_yaml_document(const char *file, const Node *root, GString *out, GError **err)
{
    yaml_emitter_t emitter;
    yaml_event_t event;
    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output(&emitter, append_output, out);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1);
    bool succeeded =
        (yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING) &&
         yaml_emitter_emit(&emitter, &event) &&
         yaml_document_start_event_initialize(&event, NULL, NULL, NULL, true) &&
         yaml_emitter_emit(&emitter, &event) && emit_yaml_node(&emitter, root) &&
         yaml_document_end_event_initialize(&event, true) && yaml_emitter_emit(&emitter, &event)) ||
        fail(err, "cannot write the keys of %s as YAML: %s", file,
             emitter.problem ? emitter.problem : "invalid text");
    yaml_emitter_delete(&emitter);
    return succeeded;
}

char *settings_file_format(const char *file, const Node *root, GError **err)
{
    g_autoptr(GString) out = g_string_new(NULL);
    if (is_json_file(file) ? !write_json_node(root, 0, out, err) : !write_yaml_document(file, root, out, err))
        return NULL;
    return g_strconcat(out->str, is_json_file(file) ? "\n" : "", NULL);
}
