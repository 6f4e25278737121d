#include "engine/cli/project_loader.h"
#include "engine/cli/remote_arguments.h"
#include "engine/cli/terminal.h"
#include "engine/remote/prune.h"
#include "support/units.h"

#include <math.h>
#include <stdio.h>

static const Option options[] = {
    {.include = remote_options},
    {.name = "older-than",
     .value = "TIME",
     .help = "delete the entries that were pushed longer ago, such as 30d"},
    {.name = "max-size",
     .value = "SIZE",
     .help = "keep the newest entries that fit in this size, such as 500G"},
    {.name = "data", .help = "apply the limits to pushed data too"},
    {.name = "dry-run", .letter = 'n', .help = "only report what would be deleted"},
    OPTION_JSON,
    {0},
};

static bool read_limits(const Arguments *arguments, PruneOptions *prune, GError **err)
{
    const char *age = arguments_get_string(arguments, "older-than"),
               *size = arguments_get_string(arguments, "max-size");
    if (age && !parse_duration(age, &prune->max_age_seconds, err))
        return fail_with_context(err, "for --older-than");
    if (size && !parse_size(size, 1 << 20, &prune->max_size, err))
        return fail_with_context(err, "for --max-size");
    return age || size || fail(err, "give a limit: --older-than TIME, --max-size SIZE or both");
}

static json_t *describe_totals(const PruneTotals *totals)
{
    return json_pack("{sI sI sI}", "entries", (json_int_t)totals->entry_count, "blobs",
                     (json_int_t)totals->blob_count, "bytes", (json_int_t)totals->bytes);
}

static void print_totals(const char *label, const PruneTotals *totals)
{
    g_autofree char *size = format_size(totals->bytes);
    printf("%-13s %" G_GUINT64_FORMAT " entries, %" G_GUINT64_FORMAT " blobs, %s\n", label,
           totals->entry_count, totals->blob_count, size);
}

static int prune_cache(const Arguments *arguments, GError **err)
{
    PruneOptions prune = {INFINITY, UINT64_MAX, arguments_has_option(arguments, "data"),
                          arguments_has_option(arguments, "dry-run")};
    const char *operand = arguments_get_operands(arguments)[0];
    g_autofree char *file = operand ? locate_workflow(operand, err) : NULL;
    if ((operand && !file) || !read_limits(arguments, &prune, err))
        return EXIT_BAD_INPUT;
    g_autofree char *default_url = file ? read_remote_cache_key(file) : NULL;
    g_autoptr(RemoteCache) remote = open_remote_cache(arguments, default_url, (RemoteCacheOptions){0}, err);
    if (!remote)
        return EXIT_BAD_INPUT;
    PruneTotals removed = {0}, kept = {0};
    g_autoptr(GError) error = NULL;
    if (!prune_remote_cache(remote, &prune, &removed, &kept, &error))
        g_free(remote_cache_record_error(remote, REMOTE_WRITE, error));
    if (!remote_cache_check_errors(remote, REMOTE_WRITE, err))
        return EXIT_TASK_FAILED;
    if (arguments_has_option(arguments, "json")) {
        print_json_line(json_pack("{sb so so}", "dry_run", prune.is_dry_run, "removed",
                                  describe_totals(&removed), "kept", describe_totals(&kept)));
        return 0;
    }
    print_totals(prune.is_dry_run ? "Would delete:" : "Deleted:", &removed);
    print_totals("Kept:", &kept);
    return 0;
}

const Command command_prune = {
    .name = "prune",
    .usage = "[FILE]",
    .summary = "delete old results from a remote cache",
    .details =
        "FILE only supplies the URL. The limits apply to the whole cache, with the results of every project.",
    .options = options,
    .max_operands = 1,
    .run = prune_cache,
};
