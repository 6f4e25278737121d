/* sql_json.h: converts strings, digests and SQL rows to jansson values. */
#pragma once

#include "engine/cache/db.h"
#include "support/json_read.h"

/* Null for NULL. Bytes that are not UTF-8 become \xNN, as in json_append_string(). */
json_t *json_from_string(const char *text);
json_t *json_from_format(const char *format, ...) G_GNUC_PRINTF(1, 2);
json_t *json_from_digest(const Digest *digest);

/* Both functions finalise `query`. A row is an object with a field for each column. A column name may end in
 * '?' for a boolean, or '!' for JSON text; a blob is converted as a digest. */
json_t *json_from_rows(Query query);
json_t *json_from_row(Query query); /* NULL if there is none */

/* Commits `db` and returns `document`. If a query has failed, frees `document` and returns NULL. */
json_t *commit_and_return_json(json_t *document, Db *db, GError **err);

/* Returns the strings of `array`, NULL-terminated. The strings are borrowed; free only the list. */
const char **json_array_to_strv(const json_t *array);
