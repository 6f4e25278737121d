/* json_read.h: a member of a JSON object, or NULL, 0 or false if it has no such member of that type. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

static inline const char *json_get_string_field(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static inline int64_t json_get_integer_field(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static inline double json_get_number_field(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static inline bool json_get_boolean_field(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}
