#include "tasks/core/settings.h"

#include "support/suggest.h"

#include <math.h>
#include <string.h>

typedef struct {
    const ParamSpec *spec;
    char *text; /* canonical, so that equivalent values share a cache entry */
    char **items;
} Setting;

struct Settings {
    GHashTable *values;
    GPtrArray *names;
};

void params_flatten(const ParamSpec *params, GPtrArray *rows)
{
    for (const ParamSpec *row = params; row && (row->name || row->include); row++) {
        if (row->include)
            params_flatten(row->include, rows);
        else
            g_ptr_array_add(rows, (gpointer)row);
    }
}

GPtrArray *param_list_choices(const ParamSpec *param)
{
    GPtrArray *names = g_ptr_array_new();
    for (const char *const *choice = param->choices; choice && *choice; choice++)
        g_ptr_array_add(names, (gpointer)*choice);
    for (const Variant *const *variant = param->variants; variant && *variant; variant++)
        g_ptr_array_add(names, (gpointer)(*variant)->name);
    return names;
}

static char *canonicalize_number(const ParamSpec *spec, const char *text, GError **err)
{
    gint64 integer = 0;
    bool is_integer = g_ascii_string_to_signed(text, 10, G_MININT64, G_MAXINT64, &integer, NULL);
    char *end = NULL;
    double value = g_ascii_strtod(text, &end);
    if (end == text || *end || !isfinite(value)) {
        error_set(err, ERROR_INPUT, "'%s' is not a number", text);
        return NULL;
    }
    if (spec->type == PARAM_INT && !is_integer && (value != floor(value) || fabs(value) > 0x1p53)) {
        error_set(err, ERROR_INPUT, "'%s' is not an integer", text);
        return NULL;
    }
    if ((spec->min != 0 || spec->max != 0) && (value < spec->min || value > spec->max)) {
        bool is_below_min = value < spec->min;
        error_set(err, ERROR_INPUT, "%s is too %s; the %s is %.15g", text, is_below_min ? "small" : "large",
                  is_below_min ? "minimum" : "maximum", is_below_min ? spec->min : spec->max);
        return NULL;
    }
    if (spec->type == PARAM_INT)
        return g_strdup_printf("%" G_GINT64_FORMAT, is_integer ? integer : (gint64)value);
    g_autofree char *short_text = g_strdup_printf("%.15g", value);
    return g_ascii_strtod(short_text, NULL) == value ? g_steal_pointer(&short_text)
                                                     : g_strdup_printf("%.17g", value);
}

static char *canonicalize_bool(const char *text, GError **err)
{
    static const char *const literals[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < G_N_ELEMENTS(literals); i++)
        if (g_ascii_strcasecmp(text, literals[i]) == 0)
            return g_strdup(literals[i % 2]);
    error_set(err, ERROR_INPUT, "'%s' is neither true nor false", text);
    return NULL;
}

static char *canonicalize_choice(const ParamSpec *spec, const char *text, GError **err)
{
    g_autoptr(GPtrArray) names = param_list_choices(spec);
    for (guint i = 0; i < names->len; i++)
        if (g_ascii_strcasecmp(text, names->pdata[i]) == 0)
            return g_strdup(names->pdata[i]);
    g_autofree char *suggestion = suggest_name_from_array(text, names);
    error_set(err, ERROR_INPUT, "'%s' is not known%s", text, suggestion);
    return NULL;
}

static char *canonicalize_item(const ParamSpec *spec, const char *text, GError **err)
{
    if (spec->check && !spec->check(text, err))
        return NULL;
    switch (spec->type) {
    case PARAM_INT:
    case PARAM_REAL:
        return canonicalize_number(spec, text, err);
    case PARAM_BOOL:
        return canonicalize_bool(text, err);
    case PARAM_CHOICE:
        return canonicalize_choice(spec, text, err);
    default:
        return g_strdup(text);
    }
}

static void setting_free(gpointer data)
{
    Setting *setting = data;
    g_free(setting->text);
    g_strfreev(setting->items);
    g_free(setting);
}

static bool add_setting(Settings *settings, const ParamSpec *spec, const char *text, GError **err)
{
    g_auto(GStrv) items =
        spec->is_list ? g_strsplit(text, ",", -1) : g_strdupv((char *[]){(char *)text, NULL});
    if (!items[0] && !spec->is_optional && g_strcmp0(spec->default_value, "") != 0)
        return fail(err, "setting '%s': the list is empty", spec->name);
    for (char **item = items; *item; item++) {
        char *canonical = canonicalize_item(spec, spec->is_list ? g_strstrip(*item) : *item, err);
        if (!canonical) {
            g_prefix_error(err, "setting '%s': ", spec->name);
            return false;
        }
        g_free(*item);
        *item = canonical;
    }
    Setting *setting = g_new(Setting, 1);
    *setting = (Setting){.spec = spec, .text = g_strjoinv(",", items)};
    setting->items = g_steal_pointer(&items);
    g_hash_table_insert(settings->values, (gpointer)spec->name, setting);
    g_ptr_array_add(settings->names, (gpointer)spec->name);
    return true;
}

/* Collects the names in `params` and in all their variants, selected or not. */
static void collect_names(const ParamSpec *params, GPtrArray *names)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    params_flatten(params, rows);
    for (guint i = 0; i < rows->len; i++) {
        const ParamSpec *spec = rows->pdata[i];
        if (!g_ptr_array_find_with_equal_func(names, spec->name, g_str_equal, NULL))
            g_ptr_array_add(names, (gpointer)spec->name);
        for (const Variant *const *variant = spec->variants; variant && *variant; variant++)
            collect_names((*variant)->params, names);
    }
}

static bool check_names(const ParamSpec *params, GList *supplied, const char **invalid_key, GError **err)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    collect_names(params, known);
    for (GList *name = supplied; name; name = name->next) {
        if (g_ptr_array_find_with_equal_func(known, name->data, g_str_equal, NULL))
            continue;
        g_autofree char *suggestion = suggest_name_from_array(name->data, known);
        *invalid_key = name->data;
        return fail(err, "there is no setting '%s'%s", *invalid_key, suggestion);
    }
    return true;
}

static bool add_settings(Settings *settings, const ParamSpec *params, GHashTable *supplied,
                         GString *selected_variants, const char **invalid_key, GError **err)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    params_flatten(params, rows);
    for (guint i = 0; i < rows->len; i++) {
        const ParamSpec *spec = rows->pdata[i];
        const char *text = g_hash_table_lookup(supplied, spec->name);
        text = text ? text : spec->default_value;
        if (settings_has_value(settings, spec->name) || (!text && spec->is_optional))
            continue;
        *invalid_key = spec->name;
        if (!text) {
            g_autoptr(GPtrArray) names = param_list_choices(spec);
            g_autofree char *suggestion = suggest_name_from_array("", names);
            return fail(err, "the setting '%s' is required (%s)%s", spec->name, spec->help, suggestion);
        }
        if (!add_setting(settings, spec, text, err))
            return false;
        if (spec->variants && !spec->is_list) {
            const Variant *variant = settings_get_variant(settings, spec->name);
            g_string_append_printf(selected_variants, "%s%s '%s'", selected_variants->len ? ", " : "",
                                   spec->name, variant->name);
            params_flatten(variant->params, rows);
        }
    }
    return true;
}

/* Suggests the first variant that declares the setting `name`, among the choices that are unset. */
static char *suggest_choice(const ParamSpec *params, const Settings *settings, const char *name)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    params_flatten(params, rows);
    for (guint i = 0; i < rows->len; i++) {
        const ParamSpec *spec = rows->pdata[i];
        for (const Variant *const *variant = spec->variants; variant && *variant; variant++) {
            g_autoptr(GPtrArray) names = g_ptr_array_new();
            collect_names((*variant)->params, names);
            if (!settings_has_value(settings, spec->name) &&
                g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
                return g_strdup_printf("needs '%s', as in %s=%s", spec->name, spec->name, (*variant)->name);
        }
    }
    return NULL;
}

Settings *settings_new(const ParamSpec *params, GHashTable *supplied, GPtrArray *unused,
                       const char **invalid_key, GError **err)
{
    const char *ignored_key = NULL;
    invalid_key = invalid_key ? invalid_key : &ignored_key;
    g_autoptr(Settings) settings = g_new(Settings, 1);
    settings->values = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, setting_free);
    settings->names = g_ptr_array_new();
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(supplied), (GCompareFunc)strcmp);
    g_autoptr(GString) selected_variants = g_string_new(NULL);
    if (!check_names(params, names, invalid_key, err) ||
        !add_settings(settings, params, supplied, selected_variants, invalid_key, err))
        return NULL;
    for (GList *name = names; name; name = name->next) {
        if (settings_has_value(settings, name->data))
            continue;
        if (!unused) {
            *invalid_key = name->data;
            g_autofree char *suggestion = suggest_choice(params, settings, *invalid_key);
            error_set(err, ERROR_INPUT, "the setting '%s' %s%s", *invalid_key,
                      suggestion ? suggestion : "does not apply to ",
                      suggestion ? "" : selected_variants->str);
            return NULL;
        }
        g_ptr_array_add(unused, name->data);
    }
    g_ptr_array_add(settings->names, NULL);
    *invalid_key = NULL;
    return g_steal_pointer(&settings);
}

void settings_free(Settings *settings)
{
    if (!settings)
        return;
    g_hash_table_unref(settings->values);
    g_ptr_array_unref(settings->names);
    g_free(settings);
}

const char *const *settings_get_names(const Settings *settings)
{
    return (const char *const *)settings->names->pdata;
}

bool settings_has_value(const Settings *settings, const char *name)
{
    return g_hash_table_contains(settings->values, name);
}

static const Setting *get_setting(const Settings *settings, const char *name)
{
    const Setting *setting = g_hash_table_lookup(settings->values, name);
    if (!setting)
        g_error("the setting '%s' has no value", name);
    return setting;
}

const char *settings_get_string(const Settings *settings, const char *name)
{
    return get_setting(settings, name)->text;
}

int64_t settings_get_int(const Settings *settings, const char *name)
{
    return g_ascii_strtoll(settings_get_string(settings, name), NULL, 10);
}

double settings_get_double(const Settings *settings, const char *name)
{
    return g_ascii_strtod(settings_get_string(settings, name), NULL);
}

bool settings_get_bool(const Settings *settings, const char *name)
{
    return g_str_equal(settings_get_string(settings, name), "true");
}

int settings_get_choice_index(const Settings *settings, const char *name)
{
    const Setting *setting = get_setting(settings, name);
    g_autoptr(GPtrArray) names = param_list_choices(setting->spec);
    guint index = 0;
    g_ptr_array_find_with_equal_func(names, setting->text, g_str_equal, &index);
    return (int)index;
}

const void *settings_get_variant(const Settings *settings, const char *name)
{
    return get_setting(settings, name)->spec->variants[settings_get_choice_index(settings, name)];
}

const char *const *settings_get_list(const Settings *settings, const char *name, size_t *count)
{
    char **items = get_setting(settings, name)->items;
    if (count)
        *count = g_strv_length(items);
    return (const char *const *)items;
}

const char *settings_get_string_or_default(const Settings *settings, const char *name,
                                           const char *default_value)
{
    return settings_has_value(settings, name) ? settings_get_string(settings, name) : default_value;
}

const char *const *settings_get_optional_list(const Settings *settings, const char *name)
{
    const char *const *items =
        settings_has_value(settings, name) ? settings_get_list(settings, name, NULL) : NULL;
    return items && items[0] ? items : NULL;
}
