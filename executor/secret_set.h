/* secret_set.h: finds and masks the values of secrets, and each line of a multi-line value. */
#pragma once

#include "executor/action.h"

/* Immutable, so safe to use from any thread. The functions that read one accept NULL, the empty set. */
typedef struct SecretSet SecretSet;

/* NULL if every value in `secrets` is empty. */
SecretSet *secret_set_new(KeyValueList secrets);
void secret_set_free(SecretSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SecretSet, secret_set_free)

bool secret_set_matches_bytes(const SecretSet *set, GBytes *bytes);
/* False if `path` cannot be opened. */
bool secret_set_matches_file(const SecretSet *set, const char *path);

/* Appends `data` to `output` with each match replaced by "***", and returns the number of bytes consumed.
 * Unless `is_final`, it stops before a suffix that more data could complete to a match. */
size_t secret_set_mask_chunk(const SecretSet *set, const char *data, size_t size, bool is_final,
                             GString *output);

/* A masked copy of a document that a program parses; NULL for NULL. Values under 8 bytes are left in, since
 * they occur there by chance, and masking them would corrupt it. */
char *secret_set_mask_string(const SecretSet *set, const char *string);
/* The same for a command or a workflow, where a value of 4 to 7 bytes is masked too if it is a whole word. */
char *secret_set_mask_text(const SecretSet *set, const char *text);
/* Applies secret_set_mask_text() to each string in the compact `json`, except the keys. */
char *secret_set_mask_json(const SecretSet *set, const char *json);
