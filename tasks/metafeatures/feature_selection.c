#include "tasks/metafeatures/feature_selection.h"

#include "support/suggest.h"

FeatureSelection feature_selection_new(void)
{
    return (FeatureSelection){g_ptr_array_new(), g_ptr_array_new()};
}

void feature_selection_clear(FeatureSelection *selection)
{
    g_ptr_array_unref(selection->collaborative);
    g_ptr_array_unref(selection->content);
}

static bool is_same_name(const char *a, const char *b)
{
    return g_ascii_strcasecmp(a, b) == 0;
}

static void add_unique_feature(GPtrArray *features, const void *feature)
{
    if (!g_ptr_array_find(features, feature, NULL))
        g_ptr_array_add(features, (gpointer)feature);
}

static bool check_name(const char *name, GError **err)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const char *const *group = CHOICES("all", "collaborative", "ratings", "dates", "content"); *group;
         group++)
        add_unique_feature(names, *group);
    for (const CollaborativeFeature *feature = collaborative_features; feature->name; feature++)
        add_unique_feature(names, feature->name);
    for (const ContentFeature *feature = content_features; feature->name; feature++)
        add_unique_feature(names, feature->name);
    for (guint i = 0; i < names->len; i++)
        if (is_same_name(name, names->pdata[i]))
            return true;
    g_autofree char *suggestion = suggest_name_from_array(name, names);
    return fail(err, "unknown meta-feature '%s'%s", name, suggestion);
}

bool feature_selection_add(FeatureSelection *selection, const char *name, bool has_time, bool has_items,
                           GError **err)
{
    for (const CollaborativeFeature *feature = collaborative_features; feature->name; feature++) {
        bool is_requested = is_same_name(name, feature->name) ||
                            is_same_name(name, feature->needs_time ? "dates" : "ratings");
        bool is_available = has_time || !feature->needs_time;
        if (is_requested && !is_available)
            return fail(err, "'%s' needs timestamps, and the ratings have none (or only zeros)", name);
        if (is_requested ||
            (is_available && (is_same_name(name, "all") || is_same_name(name, "collaborative"))))
            add_unique_feature(selection->collaborative, feature);
    }
    for (const ContentFeature *feature = content_features; feature->name; feature++) {
        bool is_requested = is_same_name(name, feature->name) || is_same_name(name, "content");
        if (is_requested && !has_items)
            return fail(err, "'%s' is computed from item text, and needs the input 'items'", name);
        if (is_requested || (has_items && is_same_name(name, "all")))
            add_unique_feature(selection->content, feature);
    }
    return check_name(name, err);
}
