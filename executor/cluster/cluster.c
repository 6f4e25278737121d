#include "executor/cluster/cluster.h"

#include "support/units.h"
#include "support/vformat.h"

void replace_formatted_string(char **field, const char *format, ...)
{
    FORMAT_VARARGS(text, format);
    g_free(*field);
    *field = g_steal_pointer(&text);
}

const char *json_get_nested_string(const json_t *object, ...)
{
    va_list keys;
    va_start(keys, object);
    for (const char *key; (key = va_arg(keys, const char *));)
        object = json_object_get(object, key);
    va_end(keys);
    return json_string_value(object);
}

const char *json_get_string_or_default(const json_t *object, const char *key, const char *default_value)
{
    const char *text = json_get_nested_string(object, key, NULL);
    return text ? text : default_value;
}

const json_t *json_find_array_item(const json_t *list, const char *key, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (g_strcmp0(json_get_nested_string(json_array_get(list, i), key, NULL), text) == 0)
            return json_array_get(list, i);
    return NULL;
}

char **allocation_get_retry_field(WorkerAllocation *allocation, double timeout_seconds)
{
    allocation->first_failure_time =
        allocation->first_failure_time ? allocation->first_failure_time : g_get_monotonic_time();
    return get_seconds_since(allocation->first_failure_time) > timeout_seconds ? &allocation->exit_reason
                                                                               : &allocation->pending_reason;
}

GPtrArray *allocation_build_worker_arguments(const WorkerAllocation *allocation,
                                             const WorkerGroupConfig *group_config)
{
    GPtrArray *arguments = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(arguments, g_strdup("worker"));
    g_ptr_array_add(arguments, g_strdup("--json"));
    g_ptr_array_add(arguments, g_strdup_printf("--jobs=%u", allocation->size.cpus));
    g_ptr_array_add(arguments, g_strdup_printf("--memory=%" G_GUINT64_FORMAT "b", allocation->size.memory));
    g_ptr_array_add(arguments, g_strdup_printf("--lease=%.0fs", group_config->lease_seconds));
    return arguments;
}

bool worker_endpoint_parse(const char *line, int *port, char pin[DIGEST_HEX_LENGTH + 1])
{
    json_auto_t *endpoint = json_loads(line, JSON_DISABLE_EOF_CHECK, NULL);
    Digest key;
    *port = (int)json_integer_value(json_object_get(endpoint, "port"));
    if (*port <= 0 || !digest_parse_hex(json_get_nested_string(endpoint, "pin", NULL), &key))
        return false;
    g_strlcpy(pin, digest_format_hex(&key).text, DIGEST_HEX_LENGTH + 1);
    return true;
}

char *format_worker_url(const char *host, int port, const char *pin)
{
    return g_uri_join(G_URI_FLAGS_NONE, "https", NULL, host, port, "", NULL, pin);
}
