#include "engine/provenance/result_metrics.h"

bool output_can_have_metrics(const char *path)
{
    return metric_format_from_name(path) != METRIC_FORMAT_NONE;
}

static bool read_file(MetricSet *set, const Store *store, const char *name, const Digest *digest,
                      GError **err)
{
    if (metric_format_from_name(name) == METRIC_FORMAT_NONE)
        return true;
    g_autofree char *blob = store_format_blob_path(store, digest);
    g_autoptr(GBytes) bytes = metric_file_read_bytes(blob, name, NULL);
    if (!bytes || (g_bytes_get_size(bytes) > 0 && !digest_matches_bytes(bytes, digest)))
        return fail_with_code(err, ERROR_TRANSIENT, "%s: its copy in the store is missing or corrupt", name);
    return metric_set_parse_text(set, name, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), err);
}

bool result_metrics_read_output(MetricSet *set, const Store *store, const Entry *output, GError **err)
{
    if (file_digest_is_file(&output->content))
        return read_file(set, store, output->path, &output->content.digest, err);
    if (output->content.kind != CONTENT_DIRECTORY)
        return true;
    g_autoptr(GBytes) tree = store_get_bytes(store, &output->content.digest, NULL);
    bool is_valid = tree || fail_with_code(err, ERROR_TRANSIENT, "%s: its listing is missing from the store",
                                           output->path);
    size_t file_count = 0;
    Entry entry;
    for (EntryReader reader = entry_reader_open(tree);
         file_count < MAX_METRIC_FILE_COUNT && entry_reader_next(&reader, &entry);) {
        MetricFormat format = metric_format_from_name(entry.path);
        if (!file_digest_is_file(&entry.content) || format == METRIC_FORMAT_NONE)
            continue;
        g_autofree char *name = g_build_filename(output->path, entry.path, NULL);
        size_t first_metric = set->count, first_curve = metric_set_count_curves(set);
        is_valid &= read_file(set, store, name, &entry.content.digest, is_valid ? err : NULL);
        metric_set_assign_file(set, first_metric, first_curve, entry.path);
        file_count += format != METRIC_FORMAT_PLAIN || set->count > first_metric;
    }
    return is_valid;
}
