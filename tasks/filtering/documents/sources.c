#include "tasks/filtering/documents/sources.h"

#include "tasks/filtering/documents/local.h"
#include "tasks/filtering/documents/url.h"
#include "tasks/io/download.h"
#include "tasks/io/text_source.h"

#include <string.h>

enum { MAX_DEPTH = 5, MAX_SOURCES = 10000, NAME_DIGITS = 6 };

/* Feed URLs often differ only in their query, which may contain a key, so a checksum prefix replaces the
 * query. */
static char *format_source_name(const char *location)
{
    g_autofree char *url = url_is_http(location) ? url_normalize(location) : NULL;
    if (!url)
        return g_utf8_make_valid(location, -1);
    g_autofree char *redacted_url = download_redact_url(url), *checksum = text_compute_checksum(url);
    return strchr(url, '?') ? g_strdup_printf("%s (%.*s)", redacted_url, NAME_DIGITS, checksum)
                            : g_steal_pointer(&redacted_url);
}

Source *source_new(const char *location)
{
    Source source = {g_strdup(location), format_source_name(location), -1, false,
                     url_is_http(location) && strstr(location, QUERY_PLACEHOLDER)};
    return g_memdup2(&source, sizeof source);
}

void source_free(Source *source)
{
    if (!source)
        return;
    g_free(source->location);
    g_free(source->name);
    g_free(source);
}

Source *source_new_query(const Source *endpoint, const char *query)
{
    g_autofree char *escaped = g_uri_escape_string(query, NULL, FALSE);
    GString *url = g_string_new(endpoint->location);
    g_string_replace(url, QUERY_PLACEHOLDER, escaped, 0);
    Source source = {g_string_free(url, FALSE), g_strdup(endpoint->name), endpoint->depth, false, true};
    return g_memdup2(&source, sizeof source);
}

char *sources_resolve_path(const char *directory, const char *path)
{
    if (g_str_equal(path, "~") || g_str_has_prefix(path, "~/"))
        return g_build_filename(g_get_home_dir(), path + 1, NULL);
    return g_path_is_absolute(path) ? g_strdup(path) : g_build_filename(directory, path, NULL);
}

/* Strips comments and surrounding whitespace. Blank lines are retained, to preserve line numbers. */
static GStrv split_lines(const char *text)
{
    GStrv lines = g_strsplit_set(text, strchr(text, '\n') ? "\n" : "\r", -1);
    for (char **line = lines; *line; line++) {
        char *end = *line;
        while (*end && !(*end == '#' && (end == *line || g_ascii_isspace(end[-1]))))
            end++;
        *end = '\0';
        g_strstrip(*line);
    }
    return lines;
}

GStrv sources_parse_url_list(const char *text)
{
    g_auto(GStrv) lines = split_lines(text);
    g_autoptr(GStrvBuilder) urls = g_strv_builder_new();
    bool has_url = false;
    for (char **line = lines; *line; line++) {
        if (!**line)
            continue;
        if (!url_is_http(*line) || strpbrk(*line, " \t"))
            return NULL;
        g_strv_builder_add(urls, *line);
        has_url = true;
    }
    return has_url ? g_strv_builder_end(urls) : NULL;
}

typedef struct {
    int depth;
    bool is_watched;
} SourceOptions;

/* Removes the options from the end of `line`, because a path may contain spaces. */
static bool strip_options(char *line, SourceOptions *options, GError **err)
{
    for (char *token = NULL; (token = strrchr(line, ' ')); *token = '\0', g_strchomp(line)) {
        gint64 depth = 0;
        if (g_ascii_strcasecmp(token + 1, "watch") == 0)
            options->is_watched = true;
        else if (g_ascii_strncasecmp(token + 1, "depth=", strlen("depth=")) != 0)
            break;
        else if (g_ascii_string_to_signed(strchr(token, '=') + 1, 10, 0, MAX_DEPTH, &depth, NULL))
            options->depth = (int)depth;
        else
            return fail(err, "'%s' needs an integer from 0 to %d", token + 1, MAX_DEPTH);
    }
    return true;
}

static bool add_source(GPtrArray *sources, const char *location, SourceOptions options, GError **err)
{
    g_autofree char *url = url_resolve(NULL, location);
    if (url_is_http(location) && strchr(location, ' '))
        return fail(err, "invalid option '%s' after the URL; expected 'watch' or 'depth=N'",
                    strchr(location, ' ') + 1);
    if (url_is_http(location) && !url)
        return fail(err, "the URL is not valid");
    if (sources->len == MAX_SOURCES)
        return fail(err, "there are more than %d sources", MAX_SOURCES);
    Source *source = source_new(location);
    source->depth = options.depth;
    source->is_watched = options.is_watched;
    g_ptr_array_add(sources, source);
    return !(source->is_search && source->is_watched) || fail(err, "a search endpoint cannot be watched");
}

static bool parse_source_line(GPtrArray *sources, const char *directory, char *line, GError **err)
{
    SourceOptions options = {.depth = -1};
    if (!strip_options(g_strdelimit(line, "\t", ' '), &options, err))
        return false;
    if (url_is_http(line))
        return add_source(sources, line, options, err);
    if (strstr(line, "://") || g_str_has_prefix(line, "www."))
        return fail(err, "a source is a path, or a URL that starts the line with http:// or https://");
    g_autofree char *path = sources_resolve_path(directory, line);
    /* An unreadable file is reported during the crawl, like an unreachable site. */
    g_autofree char *text = g_file_test(path, G_FILE_TEST_IS_REGULAR)
                                ? text_source_read_all(path, MAX_LOCAL_FILE_BYTES, NULL)
                                : NULL;
    g_auto(GStrv) urls = text ? sources_parse_url_list(text) : NULL;
    for (char **url = urls; url && *url; url++)
        if (!add_source(sources, *url, options, err))
            return fail_with_context(err, "in the list %s", path);
    if (urls)
        return true;
    if (!add_source(sources, line, options, err))
        return false;
    /* The name remains the path as written, which is independent of the working directory. */
    Source *source = sources->pdata[sources->len - 1];
    g_free(source->location);
    source->location = g_steal_pointer(&path);
    return true;
}

GPtrArray *sources_read(const char *path, GError **err)
{
    g_autofree char *text = text_source_read_all(path, MAX_LOCAL_FILE_BYTES, err);
    if (!text)
        return NULL;
    g_autofree char *directory = g_path_get_dirname(path);
    g_auto(GStrv) lines = split_lines(text);
    g_autoptr(GPtrArray) sources = g_ptr_array_new_with_free_func((GDestroyNotify)source_free);
    for (char **line = lines; *line; line++) {
        if (**line && !parse_source_line(sources, directory, *line, err)) {
            g_prefix_error(err, "%s:%td: ", path, line - lines + 1);
            return NULL;
        }
    }
    return g_steal_pointer(&sources);
}
