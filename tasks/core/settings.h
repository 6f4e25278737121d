/* settings.h: a task's settings, declared in a table and checked against it. */
#pragma once

#include "support/error.h"

#include <stdint.h>

typedef enum { PARAM_TEXT, PARAM_INT, PARAM_REAL, PARAM_BOOL, PARAM_CHOICE } ParamType;

typedef struct ParamSpec ParamSpec;

/* An alternative that a PARAM_CHOICE selects: a model, an algorithm, a plot. It is the first member of that
 * alternative's descriptor. The `params` of the selected variant become settings of the task. */
typedef struct {
    const char *name;
    const char *help;
    const ParamSpec *params; /* may be NULL */
} Variant;

struct ParamSpec {
    const char *name;
    ParamType type;
    const char *default_value; /* NULL: required, unless `is_optional` */
    bool is_optional;          /* may be unset; check with settings_has_value() */
    bool is_list;              /* comma separated, each item of `type` */
    double min, max;           /* inclusive bounds of a number; both zero for none */
    /* A PARAM_CHOICE has one of these two, each ending in NULL. */
    const char *const *choices;
    const Variant *const *variants;
    /* Additional validation of one item, such as the syntax of "ndcg@10". */
    bool (*check)(const char *item, GError **err);
    const char *help;
    /* A row that sets only this field expands to all rows of another table. */
    const ParamSpec *include;
};

#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define PARAM_SEED \
    { \
        .name = "seed", .type = PARAM_INT, .default_value = "1", .help = "seed of the random numbers" \
    }

typedef struct Settings Settings;

/* Validates `supplied` (name to value) against `params` and applies the defaults. A name that belongs only to
 * an unselected variant is appended to `unused`, or is an error if `unused` is NULL. On failure, sets
 * `*invalid_key` (unless NULL) to the invalid name, borrowed from `supplied` or `params`. */
Settings *settings_new(const ParamSpec *params, GHashTable *supplied, GPtrArray *unused,
                       const char **invalid_key, GError **err);
void settings_free(Settings *settings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Settings, settings_free)

/* The names that have a value, in table order, ending in NULL. */
const char *const *settings_get_names(const Settings *settings);
bool settings_has_value(const Settings *settings, const char *name);

/* These getters abort if the setting `name` has no value. */
const char *settings_get_string(const Settings *settings, const char *name);
int64_t settings_get_int(const Settings *settings, const char *name);
double settings_get_double(const Settings *settings, const char *name);
bool settings_get_bool(const Settings *settings, const char *name);
/* Returns the index of the value in the row's choices or variants. */
int settings_get_choice_index(const Settings *settings, const char *name);
/* Returns the selected variant, convertible to a pointer to its descriptor. */
const void *settings_get_variant(const Settings *settings, const char *name);
/* The items of a list, ending in NULL. `count` may be NULL. */
const char *const *settings_get_list(const Settings *settings, const char *name, size_t *count);

/* The next two getters also accept a setting that is unset or undeclared. */
const char *settings_get_string_or_default(const Settings *settings, const char *name,
                                           const char *default_value);
/* Returns NULL if the list is unset or empty. */
const char *const *settings_get_optional_list(const Settings *settings, const char *name);

/* Appends the rows of `params` to `rows`, with each `include` replaced by its rows. */
void params_flatten(const ParamSpec *params, GPtrArray *rows);
/* The names that a PARAM_CHOICE accepts. */
GPtrArray *param_list_choices(const ParamSpec *param);
