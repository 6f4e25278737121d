#include "tasks/core/task.h"
#include "tasks/core/text_decoder.h"
#include "tasks/io/decompress.h"
#include "tasks/io/download.h"
#include "tasks/io/output.h"
#include "tasks/io/text_source.h"

#include <string.h>

typedef struct {
    Variant variant;
    const char *sha256, *ratings, *items;
} Preset;

#define MOVIELENS_URL "https://files.grouplens.org/datasets/movielens/"
#define PRESET(name, help, ...) &(const Preset){{name, help, NULL}, __VA_ARGS__}.variant
static const Variant *const presets[] = {
    PRESET("ml-100k", "MovieLens 100K", "50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229",
           "u.data", "u.item"),
    PRESET("ml-1m", "MovieLens 1M", "a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20",
           "ratings.dat", "movies.dat"),
    PRESET("ml-latest-small", "MovieLens latest small, as of 2018",
           "696d65a3dfceac7c45750ad32df2c259311949efec81f0f144fdfb91ebc9e436", "ratings.csv", "movies.csv"),
    NULL,
};

static const Preset *get_preset(const Settings *settings)
{
    return settings_has_value(settings, "preset") ? settings_get_variant(settings, "preset") : NULL;
}

static char *build_url(const Settings *settings)
{
    if (settings_has_value(settings, "url"))
        return g_strdup(settings_get_string(settings, "url"));
    return g_strconcat(MOVIELENS_URL, settings_get_string(settings, "preset"), ".zip", NULL);
}

static const char *get_expected_sha256(const Settings *settings)
{
    if (settings_has_value(settings, "sha256"))
        return settings_get_string(settings, "sha256");
    return get_preset(settings) ? get_preset(settings)->sha256 : NULL;
}

/* The name depends only on `settings`, never on the server or the archive. */
static char *build_file_name(const Settings *settings)
{
    bool has_member = settings_has_value(settings, "member");
    if (!has_member && (get_preset(settings) || !settings_has_value(settings, "url")))
        return NULL;
    g_autofree char *path = has_member ? g_strdup(settings_get_string(settings, "member"))
                                       : download_redact_url(settings_get_string(settings, "url"));
    const char *base_name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    base_name += strspn(base_name, ".-");
    return g_strcanon(g_strndup(*base_name ? base_name : "download", 200),
                      G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS ".-_", '_');
}

static char *build_ratings_file_name(const Settings *settings)
{
    return get_preset(settings) ? g_strdup("ratings.txt") : NULL;
}

static char *build_items_file_name(const Settings *settings)
{
    return get_preset(settings) ? g_strdup("items.txt") : NULL;
}

typedef struct {
    const char *path, *name;
    int64_t max_bytes;
} Archive;

static bool extract_member(const Archive *archive, const char *member, const char *path, GError **err)
{
    g_autoptr(ArchiveReader) reader = archive_reader_open(archive->path, archive->name, member, err);
    g_auto(Fd) fd = reader ? output_create(path, err) : -1;
    if (fd < 0)
        return false;
    char block[1 << 16];
    int64_t total = 0;
    ssize_t size;
    while ((size = archive_reader_read(reader, block, sizeof block, err)) > 0) {
        if ((total += size) > archive->max_bytes)
            return fail(err, "'%s' in %s is larger than the limit of %" G_GINT64_FORMAT " MiB", member,
                        archive->name, archive->max_bytes >> 20);
        if (!fd_write_all(fd, block, (size_t)size))
            return fail_errno(err, "cannot write %s", path);
    }
    return size == 0 && output_close(&fd, path, err);
}

/* The older MovieLens sets are published in Latin-1. */
static bool convert_items_to_utf8(const char *path, size_t max_bytes, GError **err)
{
    text_decoder_set_encoding("windows-1252");
    g_autofree char *text = text_source_read_all(path, max_bytes, err);
    return text && (g_file_set_contents(path, text, -1, NULL) || fail_errno(err, "cannot write %s", path));
}

static bool verify_checksum(const Settings *settings, const char *name, const char *actual, GError **err)
{
    const char *expected = get_expected_sha256(settings);
    if (!expected)
        task_log_message("set sha256 to %s to verify and cache this download", actual);
    else if (g_ascii_strcasecmp(expected, actual) != 0)
        return fail(err, "%s has the SHA-256 %s, not %s; if the change is expected, update sha256", name,
                    actual, expected);
    return true;
}

static bool run_fetch(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    const Preset *preset = get_preset(settings);
    bool has_member = settings_has_value(settings, "member");
    g_autofree char *url = build_url(settings), *name = download_redact_url(url);
    /* An archive is stored in the temporary output directory, which is removed when the task exits. */
    g_autofree char *path = g_strconcat(task_get_output_path(task, preset ? "ratings" : "file"),
                                        preset || has_member ? ".archive" : "", NULL);
    Archive archive = {path, name, settings_get_int(settings, "max_mib") << 20};
    g_autofree char *sha256 = download_file(url, path, archive.max_bytes, err);
    if (!sha256 || !verify_checksum(settings, name, sha256, err))
        return false;
    if (has_member && !extract_member(&archive, settings_get_string(settings, "member"),
                                      task_get_output_path(task, "file"), err))
        return false;
    if (!preset)
        return true;
    task_log_message(
        "MovieLens is by GroupLens Research; its README gives the terms of use and the paper to cite");
    return extract_member(&archive, preset->ratings, task_get_output_path(task, "ratings"), err) &&
           extract_member(&archive, preset->items, task_get_output_path(task, "items"), err) &&
           convert_items_to_utf8(task_get_output_path(task, "items"), (size_t)archive.max_bytes, err);
}

static bool check_fetch(const Task *task, GError **err)
{
    const Settings *settings = task_get_settings(task);
    return settings_has_value(settings, "url") || get_preset(settings) ||
           fail(err, "'fetch' needs a url or a preset");
}

static bool check_sha256(const char *text, GError **err)
{
    return (strlen(text) == 64 && strspn(text, "0123456789abcdefABCDEF") == 64) ||
           fail(err, "'%s' is not a SHA-256, which has 64 hexadecimal digits", text);
}

static bool is_volatile(const Settings *settings)
{
    return !get_expected_sha256(settings);
}

static const OutputSpec outputs[] = {
    {.name = "file",
     .format_filename = build_file_name,
     .help = "the archive member or the download, under its original name"},
    {.name = "ratings",
     .format_filename = build_ratings_file_name,
     .help = "a preset's ratings, as published"},
    {.name = "items", .format_filename = build_items_file_name, .help = "a preset's items, in UTF-8"},
    {0},
};

static const ParamSpec params[] = {
    {.name = "url",
     .is_optional = true,
     .check = download_check_url,
     .help = "an http or https URL; with a preset, a mirror of its archive"},
    {.name = "sha256",
     .is_optional = true,
     .check = check_sha256,
     .help = "checksum of the download; without one, it is fetched on every run"},
    {.name = "member", .is_optional = true, .help = "the file to extract from a zip or tar archive"},
    {.name = "preset",
     .type = PARAM_CHOICE,
     .variants = presets,
     .is_optional = true,
     .help = "a known data set, with its url and sha256"},
    {.name = "max_mib",
     .type = PARAM_INT,
     .default_value = "16384",
     .min = 1,
     .max = 1e9,
     .help = "the largest download or member, in MiB"},
    {0},
};

const TaskType task_fetch = {
    .name = "fetch",
    .help = "Download a file, verify its checksum, and extract an archive member",
    .outputs = outputs,
    .params = params,
    .check = check_fetch,
    .is_volatile = is_volatile,
    .run = run_fetch,
};
