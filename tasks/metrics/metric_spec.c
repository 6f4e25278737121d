#include "tasks/metrics/metric_spec.h"

#include "support/suggest.h"

#include <string.h>

#define METRIC(row) extern const Metric row;
#include "tasks/metrics/metrics.def"
#undef METRIC

static const Metric *const metrics[] = {
#define METRIC(row) &row,
#include "tasks/metrics/metrics.def"
#undef METRIC
};

static bool strip_suffix(char *name, const char *suffix)
{
    bool found = g_str_has_suffix(name, suffix);
    if (found)
        name[strlen(name) - strlen(suffix)] = '\0';
    return found;
}

/* Sets all fields of `spec` except the cut-off. `name` is case-insensitive, and _ is equivalent to -. */
static bool find_metric(const char *name, MetricSpec *spec)
{
    g_autofree char *stem = g_strdelimit(g_ascii_strdown(name, (gssize)strcspn(name, "@")), "_", '-');
    *spec = (MetricSpec){0};
    spec->is_relevance_weighted = strip_suffix(stem, "-rel");
    spec->is_rank_weighted = strip_suffix(stem, "-rank");
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++)
        if (g_str_equal(metrics[i]->name, stem))
            spec->metric = metrics[i];
    return spec->metric &&
           (spec->metric->supports_weighting || (!spec->is_rank_weighted && !spec->is_relevance_weighted));
}

static bool fail_unknown_metric(const char *name, GError **err)
{
    const char *names[G_N_ELEMENTS(metrics)];
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++)
        names[i] = metrics[i]->name;
    g_autofree char *stem = g_strndup(name, strcspn(name, "@"));
    g_autofree char *suggestion = suggest_name(stem, names, G_N_ELEMENTS(names));
    return fail(err, "unknown metric '%s'%s", stem, suggestion);
}

bool metric_spec_parse(const char *name, MetricSpec *spec, GError **err)
{
    if (!find_metric(name, spec))
        return fail_unknown_metric(name, err);
    const char *separator = strchr(name, '@');
    if (metric_spec_needs_predictions(spec))
        return !separator || fail(err, "'%s' accepts no cut-off; write %s", name, spec->metric->name);
    guint64 k = MAX_CUTOFF;
    if (!separator ? !spec->metric->has_optional_cutoff
                   : !g_ascii_string_to_unsigned(separator + 1, 10, 1, MAX_CUTOFF, &k, NULL))
        return fail(err, "'%s' needs a cut-off from 1 to %d, as in %.*s@10", name, MAX_CUTOFF,
                    (int)strcspn(name, "@"), name);
    spec->k = (uint32_t)k;
    return true;
}

bool metric_spec_check_name(const char *name, GError **err)
{
    MetricSpec spec;
    return metric_spec_parse(name, &spec, err);
}

bool metric_spec_is_aggregate_name(const char *name)
{
    MetricSpec spec;
    return strchr(name, '@') && find_metric(name, &spec) && !metric_spec_is_per_user(&spec);
}

MetricDirection metric_spec_find_direction(const char *name)
{
    MetricSpec spec;
    const char *suffix = strstr(name, SAMPLED_SUFFIX);
    g_autofree char *stem = g_strndup(name, suffix ? (size_t)(suffix - name) : strlen(name));
    return find_metric(stem, &spec) ? spec.metric->direction : DIRECTION_UNKNOWN;
}
