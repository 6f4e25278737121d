#include "engine/web/api.h"

#include "engine/scheduler/reason_text.h"

const char *request_get_string(const ApiRequest *request, const char *name)
{
    const char *text = json_get_string_field(request->body, name);
    return text || !request->connection
               ? text
               : MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

bool request_require_string(const ApiRequest *request, const char *name, const char **text, GError **err)
{
    return (*text = request_get_string(request, name)) ||
           fail(err, "the request requires the string argument '%s'", name);
}

bool request_parse_integer(const ApiRequest *request, const char *name, int64_t min_value, int64_t max_value,
                           int64_t *value, GError **err)
{
    const json_t *field = json_object_get(request->body, name);
    g_autofree char *serialized = json_is_number(field) ? json_dumps(field, JSON_ENCODE_ANY) : NULL;
    const char *text = serialized ? serialized : request_get_string(request, name);
    gint64 number = *value;
    if (text && !g_ascii_string_to_signed(text, 10, min_value, max_value, &number, NULL))
        return fail(err,
                    "'%s' must be an integer from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT ", not '%s'",
                    name, min_value, max_value, text);
    *value = number;
    return true;
}

const char **request_get_string_list(const ApiRequest *request, const char *name, GError **err)
{
    json_t *array = json_object_get(request->body, name);
    bool is_valid = !array || json_is_array(array);
    for (size_t i = 0; i < json_array_size(array); i++)
        is_valid &= json_is_string(json_array_get(array, i));
    if (!is_valid)
        error_set(err, ERROR_INPUT, "'%s' must be an array of strings", name);
    return is_valid ? json_array_to_strv(array) : NULL;
}

void request_set_reply_field(ApiRequest *request, const char *name, json_t *value)
{
    json_object_set_new(request->reply, name, value);
}

bool request_merge_reply(ApiRequest *request, json_t *document)
{
    bool is_valid = json_object_update(request->reply, document) == 0;
    json_decref(document);
    return is_valid;
}

static void set_text_field(void *object, const char *name, const char *value)
{
    json_object_set_new(object, name, json_from_string(value));
}

void api_set_reason_fields(json_t *object, const StatusTable *table, uint32_t instance)
{
    Reason reason = instance == NO_INDEX ? (Reason){0} : table->entries[instance].reason;
    set_text_field(object, "reason", reason_format(reason, table->graph, table->strings));
    reason_visit_fields(reason, table->graph, set_text_field, object);
    if (instance != NO_INDEX && table->entries[instance].is_resumable)
        json_object_set_new(object, "resumable", json_true());
}
