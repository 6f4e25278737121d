/* json_writer.h: a streaming JSON writer, for action keys and for output that grows with the number of
 * instances. Other JSON is built with jansson. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

/* Appends `text` as a JSON string, or null for NULL. Bytes that are not UTF-8 are written as \xNN. */
void json_append_string(GString *out, const char *text);
/* Appends `size` bytes as part of such a string. `text` ends in a line break, or is followed by a NUL. */
void json_append_escaped_bytes(GString *out, const char *text, size_t size);
/* A copy of `text` with those bytes replaced in the same way, for jansson. */
char *json_escape_invalid_bytes(const char *text);
/* The original of such a string once it has been parsed. */
char *json_unescape_invalid_bytes(const char *text);
/* Appends the first line of `text`, with its line break, as part of a JSON string. Returns the rest. */
const char *json_append_line(GString *out, const char *text);
/* Appends `"name":`, after a comma unless it is the first in its object. */
void json_append_key(GString *out, const char *name);
/* Appends a comma unless the last thing written opened an array or object. */
void json_append_comma(GString *out);

/* Each appends one member. A number that is not finite is null. */
void json_append_string_member(GString *out, const char *name, const char *text);
void json_append_number_member(GString *out, const char *name, double value);
void json_append_boolean_member(GString *out, const char *name, bool value);
void json_append_strings_member(GString *out, const char *name,
                                const char *const *items); /* ending in NULL, or NULL */
void json_append_value_member(GString *out, const char *name, const json_t *value); /* accepts NULL */

/* Starts an object or array, as a member or, if `name` is NULL, as the next item of an array. */
void json_open_container(GString *out, const char *name, char bracket);
void json_append_string_item(GString *out, const char *text);
