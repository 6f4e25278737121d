#include "executor/remote/protocol/protocol.h"

#include "executor/cas/tree.h"
#include "executor/trace/paths.h"
#include "support/json_writer.h"

#include <limits.h>

json_t *protocol_parse_message(const void *data, size_t size, GError **err)
{
    json_error_t parse_error;
    json_t *json = json_loadb(size ? data : "", size, JSON_REJECT_DUPLICATES, &parse_error);
    if (json_is_object(json))
        return json;
    if (json)
        error_set(err, ERROR_INPUT, "the message must be a JSON object");
    else
        error_set(err, ERROR_INPUT, "the message is not JSON: %s, at byte %d", parse_error.text,
                  parse_error.position);
    json_decref(json);
    return NULL;
}

bool protocol_check_version(const json_t *message, const char *sender, GError **err)
{
    json_int_t version = json_integer_value(json_object_get(message, "protocol"));
    if (version == PROTOCOL_VERSION)
        return true;
    return fail(
        err,
        "the %s does not support version %d of xpflow's protocol%s; install the same version of xpflow on "
        "both machines",
        sender, PROTOCOL_VERSION, version == 1 ? " but version 1, that of xpflow 0.2.0" : "");
}

bool protocol_is_valid_id(const char *text)
{
    size_t length = text ? strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_") : 0;
    return length > 0 && length <= PROTOCOL_MAX_ID_LENGTH && !text[length];
}

bool protocol_is_valid_token(const char *text)
{
    const char *end = text;
    while (g_ascii_isprint(*end))
        end++;
    return !*end && end > text && end - text <= 1024 && *text != ' ' && end[-1] != ' ';
}

bool protocol_is_project_path(const char *path)
{
    return g_str_equal(path, ".") ||
           (is_safe_relative_path(path) && !is_path_within(path, STATE_DIRECTORY) && strlen(path) < PATH_MAX);
}

static const json_t *get_optional_field(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

bool protocol_read_string(const json_t *object, const char *key, const char **value, GError **err)
{
    const json_t *text = get_optional_field(object, key);
    if (text && !json_is_string(text))
        return fail(err, "'%s' must be a string", key);
    if (text)
        *value = json_string_value(text);
    return true;
}

bool protocol_read_number(const json_t *object, const char *key, double min_value, double max_value,
                          double *value, GError **err)
{
    const json_t *number = get_optional_field(object, key);
    if (!number)
        return true;
    if (!json_is_number(number) || json_number_value(number) < min_value ||
        json_number_value(number) > max_value)
        return fail(err, "'%s' must be a number from %.0f to %.0f", key, min_value, max_value);
    *value = json_number_value(number);
    return true;
}

bool protocol_read_bytes(const json_t *object, const char *key, GBytes **value, GError **err)
{
    const char *text = NULL;
    if (!protocol_read_string(object, key, &text, err))
        return false;
    if (!text)
        return true;
    size_t encoded_length = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+/");
    size_t padding = strspn(text + encoded_length, "=");
    if (text[encoded_length + padding] || padding > 2 || (encoded_length + padding) % 4)
        return fail(err, "'%s' must be base64", key);
    gsize size = 0;
    guchar *data = g_base64_decode(text, &size);
    *value = g_bytes_new_take(data, size);
    return true;
}

bool protocol_read_digests(const json_t *object, const char *key, GArray *digests, GError **err)
{
    const json_t *list = get_optional_field(object, key);
    if (list && (!json_is_array(list) || json_array_size(list) > PROTOCOL_MAX_DIGESTS))
        return fail(err, "'%s' must be a list of at most %d digests", key, PROTOCOL_MAX_DIGESTS);
    for (size_t i = 0; i < json_array_size(list); i++) {
        Digest digest;
        if (!digest_parse_hex(json_string_value(json_array_get(list, i)), &digest))
            return fail(err, "item %zu of '%s' is not a SHA-256 digest in lower-case hex", i + 1, key);
        g_array_append_val(digests, digest);
    }
    return true;
}

void protocol_write_number(GString *json, const char *key, double value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    json_append_key(json, key);
    g_string_append(json, g_ascii_dtostr(text, sizeof text, value));
}

void protocol_write_boolean(GString *json, const char *key, bool value)
{
    if (!value)
        return;
    json_append_key(json, key);
    g_string_append(json, "true");
}

void protocol_write_string(GString *json, const char *key, const char *value)
{
    if (value)
        json_append_string_member(json, key, value);
}

void protocol_write_bytes(GString *json, const char *key, GBytes *value)
{
    if (!value)
        return;
    g_autofree char *text = g_base64_encode(g_bytes_get_data(value, NULL), g_bytes_get_size(value));
    json_append_string_member(json, key, text);
}

void protocol_write_digests(GString *json, const char *key, const GArray *digests)
{
    json_open_container(json, key, '[');
    for (guint i = 0; i < MIN(digests->len, PROTOCOL_MAX_DIGESTS); i++)
        json_append_string_item(json, digest_format_hex(&g_array_index(digests, Digest, i)).text);
    g_string_append_c(json, ']');
}
