#include "executor/action.h"

#include "executor/cas/tree.h"
#include "executor/shell.h"
#include "support/json_writer.h"
#include "support/shell_quote.h"
#include "support/string_append.h"

enum { INITIAL_JSON_CAPACITY = 1000, MAX_BUFFERED_BYTES = 32 * 1024 };

/* With `hasher`, the JSON is hashed incrementally: that of a wide gather is many megabytes. */
static void flush_to_hasher(GString *json, Hasher *hasher)
{
    if (!hasher || json->len < MAX_BUFFERED_BYTES)
        return;
    hasher_add_bytes(hasher, json->str, json->len - 1); /* the last byte determines the next comma */
    g_string_erase(json, 0, (gssize)json->len - 1);
}

static void write_pairs(GString *json, Hasher *hasher, const char *key, KeyValueList pairs)
{
    if (pairs.count == 0)
        return;
    json_append_key(json, key);
    g_string_append_c(json, '{');
    for (size_t i = 0; i < pairs.count; i++) {
        json_append_key(json, pairs.items[i].name);
        g_string_append_c(json, '"');
        for (const char *rest = pairs.items[i].value; *rest; flush_to_hasher(json, hasher))
            rest = json_append_line(json, rest);
        g_string_append_c(json, '"');
    }
    g_string_append_c(json, '}');
}

static void write_input_file(GString *json, const ActionFile *file)
{
    json_append_comma(json);
    json_append_string(string_append(json, "{\"name\":"), file->name);
    json_append_string(string_append(json, ",\"path\":"), file->path);
    g_string_append_c(string_append(json, ",\"kind\":\""), file->content.kind);
    string_append_bytes(string_append(json, "\",\"digest\":\""),
                        digest_format_hex(&file->content.digest).text, DIGEST_HEX_LENGTH);
    string_append(json, "\"}");
}

const char *action_get_shell(const Action *action)
{
    return action->shell ? action->shell : DEFAULT_SHELL;
}

static void write_action(const Action *action, GString *json, Hasher *hasher)
{
    string_append(json, "{\"format\":1");
    if (action->command) {
        json_append_string_member(json, "command", action->command);
        const char *shell = action_get_shell(action);
        if (!g_str_equal(shell, DEFAULT_SHELL) || !shell_is_command_portable(action->command))
            json_append_string_member(json, "shell", shell);
    } else {
        json_append_string_member(json, "builtin", action->builtin);
        json_append_string_member(json, "version", action->version);
    }
    if (action->identity)
        json_append_string_member(json, "identity", action->identity);
    if (action->environment)
        json_append_string_member(json, "environment", action->environment->id);
    if (action->has_checkpoint)
        string_append(json, ",\"checkpoint\":true");
    if (action->checkpoint_seed)
        json_append_string_member(json, "checkpoint_seed", action->checkpoint_seed);
    if (action->checkpoint_output)
        json_append_string_member(json, "checkpoint_output", action->checkpoint_output);
    if (action->ignore)
        json_append_strings_member(json, "ignore", action->ignore);
    write_pairs(json, hasher, "arguments", action->arguments);
    write_pairs(json, hasher, "env", action->env);
    write_pairs(json, hasher, "passed_env", action->passed_env);
    write_pairs(json, hasher, "outputs", action->outputs);
    write_pairs(json, hasher, "texts", action->generated_files);
    string_append(json, ",\"files\":[");
    for (size_t i = 0; i < action->file_count; i++) {
        write_input_file(json, &action->files[i]);
        flush_to_hasher(json, hasher);
    }
    string_append(json, "]}");
}

void action_write_json(const Action *action, GString *json)
{
    write_action(action, json, NULL);
}

char *action_format_json(const Action *action)
{
    GString *json = g_string_sized_new(INITIAL_JSON_CAPACITY);
    write_action(action, json, NULL);
    return g_string_free(json, FALSE);
}

Digest action_compute_key(const Action *action)
{
    g_autoptr(GString) json = g_string_sized_new(INITIAL_JSON_CAPACITY);
    Hasher *hasher = hasher_new();
    write_action(action, json, hasher);
    hasher_add_bytes(hasher, json->str, json->len);
    return hasher_finish_digest(hasher);
}

char *action_format_work_directory(const Digest *key)
{
    return g_strdup_printf(STATE_DIRECTORY "/work/%.16s", digest_format_hex(key).text);
}

char *action_expand_work_path(const char *text, const char *work_directory)
{
    g_auto(GStrv) segments = g_strsplit(text, ACTION_WORK, -1);
    return g_strjoinv(work_directory, segments);
}

char *action_format_command(const Action *action, const char *work_directory)
{
    if (action->command)
        return action_expand_work_path(action->command, work_directory);
    g_autoptr(GString) line = g_string_new("xpflow task ");
    g_string_append(line, action->builtin);
    for (size_t i = 0; i < action->arguments.count; i++) {
        g_string_append_printf(line, " %s=", action->arguments.items[i].name);
        g_autofree char *value = action_expand_work_path(action->arguments.items[i].value, work_directory);
        shell_append_quoted(line, value);
    }
    return g_strconcat(line->str, " -o ", work_directory, NULL);
}

const char *key_value_list_get_value(KeyValueList pairs, const char *name)
{
    for (size_t i = 0; i < pairs.count; i++)
        if (g_str_equal(pairs.items[i].name, name))
            return pairs.items[i].value;
    return NULL;
}

int key_value_compare_names(const void *a, const void *b)
{
    return strcmp(((const KeyValue *)a)->name, ((const KeyValue *)b)->name);
}

const ActionFile *action_find_checkpoint_seed(const Action *action)
{
    for (size_t i = 0; action->checkpoint_seed && i < action->file_count; i++)
        if (g_str_equal(action->files[i].name, action->checkpoint_seed) &&
            action->files[i].content.kind == CONTENT_DIRECTORY)
            return &action->files[i];
    return NULL;
}
