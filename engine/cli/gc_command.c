#include "engine/cli/output_format.h"
#include "engine/maintenance/environments.h"
#include "engine/maintenance/gc.h"
#include "support/files.h"
#include "support/units.h"

#include <math.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define DEFAULT_MAX_AGE "30d"

static const Option options[] = {
    {.name = "older-than",
     .value = "AGE",
     .help = "remove results that have not been current for this long, such as 2w"},
    {.name = "max-size",
     .value = "SIZE",
     .help = "remove the least recently used results until the store and logs fit in this, such as 20G"},
    {.name = "environments", .help = "remove unused software environments, instead of results"},
    {.name = "all",
     .letter = 'a',
     .help = "remove every checkpoint, and every result that is neither current nor pinned"},
    {.name = "dry-run", .letter = 'n', .help = "only report what would be removed"},
    OPTION_JSON,
    {0},
};

static bool read_limits(const Arguments *arguments, GcOptions *limits, GError **err)
{
    const char *age = arguments_get_string(arguments, "older-than"),
               *size = arguments_get_string(arguments, "max-size");
    *limits = (GcOptions){.max_age_seconds = INFINITY,
                          .max_size = UINT64_MAX,
                          .is_dry_run = arguments_has_option(arguments, "dry-run")};
    /* A unit is required: 30, meant as days but parsed as seconds, would delete a month of results. */
    for (const char *const *limit = (const char *const[]){age ? age : "0", size ? size : "0", NULL}; *limit;
         limit++)
        if (!(*limit)[strspn(*limit, "0123456789.")] && !g_str_equal(*limit, "0"))
            return fail(err, "'%s' needs a unit, as in %s", *limit,
                        *limit == age ? "30d or 12h" : "500M or 20G");
    if (arguments_has_option(arguments, "all") && (age || size))
        return fail(err, "--all sets no limit; leave it out to use --older-than or --max-size");
    age = arguments_has_option(arguments, "all") ? "0" : age || size ? age : DEFAULT_MAX_AGE;
    return (!age || parse_duration(age, &limits->max_age_seconds, err)) &&
           (!size || parse_size(size, 1, &limits->max_size, err));
}

static void append_size(TextOutput *output, int64_t bytes)
{
    g_autofree char *size = format_size((uint64_t)bytes);
    output_printf(output, "%s", size);
}

static void append_totals(TextOutput *output, const char *verb, const json_t *totals)
{
    output_printf(output, "%s ", verb);
    output_append_count(output, json_get_integer_field(totals, "results"), "result");
    if (json_get_integer_field(totals, "checkpoints") > 0) {
        output_printf(output, ", ");
        output_append_count(output, json_get_integer_field(totals, "checkpoints"), "checkpoint");
    }
    output_printf(output, " and ");
    output_append_count(output, json_get_integer_field(totals, "runs"), "run");
    output_printf(output, ": ");
    append_size(output, json_get_integer_field(totals, "bytes"));
}

static void format_gc_summary(TextOutput *output, json_t *document)
{
    const json_t *retained = json_object_get(document, "kept");
    bool is_dry_run = json_get_boolean_field(document, "dry_run");
    append_totals(output, is_dry_run ? "Would remove" : "Removed", json_object_get(document, "removed"));
    append_totals(output, is_dry_run ? ".\nWould keep" : ".\nKept", retained);
    output_printf(output, ", of which ");
    append_size(output, json_get_integer_field(retained, "needed_bytes"));
    output_printf(output, " is current or pinned.\n");
    if (json_get_integer_field(document, "edited_bytes") == 0)
        return;
    output_printf(output, "Your edits of results in " PROJECT_EDITED " (");
    append_size(output, json_get_integer_field(document, "edited_bytes"));
    output_printf(output, ") are yours to remove.\n");
}

static bool is_disk_nearly_full(const char *path)
{
    enum { MIN_FREE_BYTES = 64 << 20 };
    struct statvfs status;
    return statvfs(path, &status) == 0 && status.f_bavail * status.f_frsize < MIN_FREE_BYTES;
}

/* Upgrading an older index format needs disk space. A reader upgrades a private copy instead, which is enough
 * to decide which files to remove. */
static json_t *collect_with_private_index(const GcOptions *limits)
{
    g_auto(Fd) lock = project_acquire_lock(get_project_root(), print_lock_wait_message, NULL);
    g_autoptr(Project) project = lock >= 0 ? open_project(PROJECT_READ, NULL) : NULL;
    return project ? gc_collect_garbage(project, limits, NULL) : NULL;
}

static void format_environment_summary(TextOutput *output, json_t *document)
{
    bool is_dry_run = json_get_boolean_field(document, "dry_run");
    const char *const verbs[] = {is_dry_run ? "Would remove" : "Removed", is_dry_run ? "Would keep" : "Kept"};
    for (size_t list = 0; list < G_N_ELEMENTS(verbs); list++) {
        const json_t *environments = json_object_get(document, list ? "kept" : "removed");
        output_printf(output, "%s ", verbs[list]);
        output_append_count(output, (int64_t)json_array_size(environments), "environment");
        output_printf(output, json_array_size(environments) ? ":\n" : ".\n");
        for (size_t i = 0; i < json_array_size(environments); i++) {
            const json_t *environment = json_array_get(environments, i);
            const char *specification = json_get_string_field(environment, "specification");
            output_printf(output, "  %s (%s, ", json_get_string_field(environment, "directory"),
                          specification ? specification : "incomplete");
            append_size(output, json_get_integer_field(environment, "bytes"));
            output_printf(output, ")\n");
        }
    }
}

/* Environments belong to the user, so this also works outside a project. */
static int collect_environments(const Arguments *arguments, const GcOptions *limits, GError **err)
{
    if (arguments_has_option(arguments, "max-size"))
        return fail(err, "--max-size applies to results; use --older-than or --all with --environments");
    g_autoptr(Project) project = open_project(PROJECT_READ, err);
    return !project || !print_json_or_text(arguments, remove_unused_environments(project, limits, err),
                                           format_environment_summary);
}

static int run_gc(const Arguments *arguments, GError **err)
{
    GcOptions limits;
    if (!read_limits(arguments, &limits, err))
        return EXIT_BAD_INPUT;
    if (arguments_has_option(arguments, "environments"))
        return collect_environments(arguments, &limits, err);
    g_autofree char *state_directory = g_build_filename(get_project_root(), STATE_DIRECTORY, NULL);
    if (access(state_directory, F_OK) != 0)
        return fail(err, "nothing has run in this directory, so there is nothing to remove");
    g_autoptr(Project) project = open_project(limits.is_dry_run ? PROJECT_READ : PROJECT_WRITE, err);
    json_auto_t *first_pass = !project && !limits.is_dry_run && is_disk_nearly_full(state_directory)
                                  ? collect_with_private_index(&limits)
                                  : NULL;
    if (first_pass) {
        g_clear_error(err);
        project = open_project(PROJECT_WRITE, err);
    }
    json_t *document = project ? gc_collect_garbage(project, &limits, err) : NULL;
    if (document && first_pass)
        json_object_set(document, "removed", json_object_get(first_pass, "removed"));
    return !print_json_or_text(arguments, document, format_gc_summary);
}

const Command command_gc = {
    .name = "gc",
    .usage = "",
    .summary = "remove old results, their logs, and old checkpoints",
    .details = "The default limit is --older-than " DEFAULT_MAX_AGE
               ". Current and pinned results are always retained, with their\n"
               "whole lineage. The command waits for an active run to finish.\n"
               "--environments removes this user's environments that no task has used within the limit, and "
               "that no\n"
               "retained result of this project was produced in.",
    .options = options,
    .run = run_gc,
};
