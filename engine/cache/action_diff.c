#include "engine/cache/action_diff.h"

#include "executor/action.h"
#include "support/vformat.h"

#include <jansson.h>

enum { MAX_LISTED_CHANGES = 3, MAX_DISPLAYED_VALUE_LENGTH = 40 };

G_GNUC_PRINTF(2, 3) static void add_change(GPtrArray *changes, const char *format, ...)
{
    FORMAT_VARARGS(change, format);
    if (changes->len <= MAX_LISTED_CHANGES &&
        !g_ptr_array_find_with_equal_func(changes, change, g_str_equal, NULL))
        g_ptr_array_add(changes,
                        changes->len < MAX_LISTED_CHANGES ? g_steal_pointer(&change) : g_strdup("and more"));
}

static const char *get_string_field(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static bool has_changed_field(const json_t *old_action, const json_t *new_action, const char *key)
{
    const json_t *old_value = json_object_get(old_action, key), *new_value = json_object_get(new_action, key);
    return old_value != new_value && !json_equal(old_value, new_value);
}

static json_t *index_files_by_path(const json_t *action)
{
    json_t *files = json_object(), *file = NULL;
    size_t index = 0;
    json_array_foreach(json_object_get(action, "files"), index, file)
        json_object_set(files, get_string_field(file, "path"), file);
    return files;
}

/* Returns true if the set of input paths differs, which also changes the command. */
static bool compare_files(const json_t *old_action, const json_t *new_action, GPtrArray *changes,
                          char **changed_path)
{
    json_auto_t *old_files = index_files_by_path(old_action), *new_files = index_files_by_path(new_action);
    bool has_different_paths = false;
    const char *path = NULL;
    json_t *file = NULL;
    json_object_foreach(new_files, path, file) {
        const json_t *old_file = json_object_get(old_files, path);
        has_different_paths |= !old_file;
        if (!*changed_path && path[0] != ACTION_WORK[0] && !json_equal(old_file, file))
            *changed_path = g_strdup(g_str_has_prefix(path, "./") ? path + 2 : path);
        if (!old_file)
            add_change(changes, "the file list of input '%s' changed", get_string_field(file, "name"));
        else if (!json_equal(old_file, file) && path[0] == ACTION_WORK[0])
            add_change(changes, "the input '%s' (%s) changed", get_string_field(file, "name"),
                       strrchr(path, '/') + 1);
        else if (!json_equal(old_file, file))
            add_change(changes, "%s changed", path);
    }
    json_object_foreach(old_files, path, file) {
        has_different_paths |= !json_object_get(new_files, path);
        if (!json_object_get(new_files, path))
            add_change(changes, "the file list of input '%s' changed", get_string_field(file, "name"));
    }
    return has_different_paths;
}

/* A config input is staged at ACTION_INPUTS/NAME/FILE, and an index beside those directories. */
static void compare_config_inputs(const json_t *old_action, const json_t *new_action, GPtrArray *changes)
{
    const char *path = NULL;
    json_t *text = NULL;
    json_object_foreach(json_object_get(new_action, "texts"), path, text) {
        const char *name = path + MIN(strlen(path), strlen(ACTION_INPUTS "/")), *file = strchr(name, '/');
        if (file && !json_equal(text, json_object_get(json_object_get(old_action, "texts"), path)))
            add_change(changes, "the keys that input '%.*s' takes from %s changed", (int)(file - name), name,
                       file + 1);
    }
}

static bool is_input_argument(const json_t *action, const char *argument)
{
    json_t *file = NULL;
    size_t index = 0;
    json_array_foreach(json_object_get(action, "files"), index, file)
        if (g_str_equal(get_string_field(file, "name"), argument))
            return true;
    return strchr(argument, '.');
}

static void compare_key_values(const json_t *old_action, const json_t *new_action, const char *key,
                               const char *entry_label, GPtrArray *changes)
{
    json_t *old_map = json_object_get(old_action, key), *new_map = json_object_get(new_action, key),
           *value = NULL;
    bool is_argument_map = g_str_equal(key, "arguments");
    const char *name = NULL;
    json_object_foreach(new_map, name, value) {
        const char *old_value = get_string_field(old_map, name), *new_value = get_string_field(new_map, name);
        if (!has_changed_field(old_map, new_map, name) ||
            (is_argument_map && is_input_argument(new_action, name)))
            continue;
        if (*old_value && MAX(strlen(old_value), strlen(new_value)) <= MAX_DISPLAYED_VALUE_LENGTH &&
            !strstr(new_value, ACTION_WORK))
            add_change(changes, "the %s '%s' changed from %s to %s", entry_label, name, old_value, new_value);
        else
            add_change(changes, "the %s '%s' %s", entry_label, name,
                       json_object_get(old_map, name) ? "changed" : "is new");
    }
    json_object_foreach(old_map, name, value)
        if (!json_object_get(new_map, name) && !(is_argument_map && is_input_argument(old_action, name)))
            add_change(changes, "the %s '%s' was removed", entry_label, name);
}

char *describe_action_diff(const char *old_json, const char *new_json, char **changed_path)
{
    json_auto_t *old_action = json_loads(old_json ? old_json : "{}", 0, NULL),
                *new_action = json_loads(new_json, 0, NULL);
    g_autoptr(GPtrArray) changes = g_ptr_array_new_with_free_func(g_free);
    if (has_changed_field(old_action, new_action, "builtin") ||
        has_changed_field(old_action, new_action, "format"))
        return g_strdup("the task type changed");
    bool has_different_paths = compare_files(old_action, new_action, changes, changed_path);
    compare_config_inputs(old_action, new_action, changes);
    compare_key_values(old_action, new_action, "arguments", "setting", changes);
    compare_key_values(old_action, new_action, "env", "environment variable", changes);
    compare_key_values(old_action, new_action, "passed_env", "environment variable", changes);
    compare_key_values(old_action, new_action, "outputs", "output", changes);
    if (has_changed_field(old_action, new_action, "environment"))
        add_change(changes, "the software environment changed");
    if (has_changed_field(old_action, new_action, "ignore"))
        add_change(changes, "the ignore list changed");
    if (has_changed_field(old_action, new_action, "version"))
        add_change(changes, "xpflow's built-in tasks changed");
    if (has_changed_field(old_action, new_action, "command") && !has_different_paths &&
        !has_changed_field(old_action, new_action, "outputs"))
        add_change(changes, "the command changed");
    if (has_changed_field(old_action, new_action, "shell") &&
        !has_changed_field(old_action, new_action, "command"))
        add_change(changes, "the shell changed");
    if (changes->len == 0)
        add_change(changes, "the params changed");
    g_ptr_array_add(changes, NULL);
    return g_strjoinv(", ", (char **)changes->pdata);
}
