#include "executor/remote/protocol/environment_message.h"

#include "executor/environment/environment.h"
#include "support/json_read.h"
#include "support/json_writer.h"

void environment_message_write(GString *json, const Environment *environment)
{
    if (!environment)
        return;
    json_open_container(json, "environment", '{');
    json_append_string_member(json, "specification", environment->specification);
    json_open_container(json, "options", '{');
    for (size_t i = 0; i < environment->options.count; i++)
        json_append_string_member(json, environment->options.items[i].name,
                                  environment->options.items[i].value);
    g_string_append_c(json, '}');
    json_open_container(json, "files", '[');
    for (size_t i = 0; i < environment->file_count; i++) {
        json_open_container(json, NULL, '{');
        json_append_string_member(json, "role", environment->files[i].name);
        json_append_string_member(json, "path", environment->files[i].path);
        g_string_append_c(json, '}');
    }
    g_string_append(json, "]}");
}

bool environment_message_read(const json_t *request, Arena *arena, const Environment **environment,
                              GError **err)
{
    const json_t *id = json_object_get(json_object_get(request, "action"), "environment");
    if (!id)
        return true;
    const json_t *json = json_object_get(request, "environment"), *files = json_object_get(json, "files");
    json_t *options = json_object_get(json, "options"), *value = NULL;
    Environment *result = ARENA_NEW(arena, Environment, 1);
    result->id = json_string_value(id);
    result->specification = json_get_string_field(json, "specification");
    if (!result->id || !environment_parse_id(result->id, &(Digest){0}) || !result->specification)
        return fail(err, "'environment' needs an id of the form KIND:DIGEST, and a specification");
    result->kind = arena_strndup(arena, result->id, strcspn(result->id, ":"));
    if (!environment_get_option_names(result->kind))
        return fail(err, "this worker knows no environment of the kind '%s'", result->kind);
    KeyValue *pairs = ARENA_NEW(arena, KeyValue, json_object_size(options));
    const char *name = NULL;
    json_object_foreach(options, name, value) {
        if (!json_is_string(value))
            return fail(err, "the 'options' of an environment must map names to strings");
        pairs[result->options.count++] = (KeyValue){name, json_string_value(value)};
    }
    result->options.items = pairs;
    ActionFile *items = ARENA_NEW(arena, ActionFile, json_array_size(files));
    for (result->files = items; result->file_count < json_array_size(files); result->file_count++) {
        const json_t *file = json_array_get(files, result->file_count);
        ActionFile *item = &items[result->file_count];
        *item = (ActionFile){.name = json_get_string_field(file, "role"),
                             .path = json_get_string_field(file, "path")};
        if (!item->name || !item->path)
            return fail(err, "each of an environment's 'files' needs a role and a path");
    }
    *environment = result;
    return true;
}
