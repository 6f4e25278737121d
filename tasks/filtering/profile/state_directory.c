#include "tasks/filtering/profile/state_directory.h"

#include "support/files.h"
#include "tasks/filtering/documents/sources.h"
#include "tasks/filtering/profile/digest_html.h"
#include "tasks/filtering/profile/ratings.h"

#include <string.h>

extern const char asset_starter_sources_txt[];

void state_directory_free(StateDirectory *directory)
{
    if (!directory)
        return;
    char *strings[] = {directory->name,    directory->sources,        directory->profile, directory->ratings,
                       directory->digests, directory->event_log_path, directory->inbox};
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        g_free(strings[i]);
    g_free(directory);
}

/* Creates `path` atomically. Never overwrites an existing file, which the user may have edited. */
static bool create_file(const char *path, const char *text, GError **err)
{
    g_autoptr(GError) error = NULL;
    return g_file_test(path, G_FILE_TEST_EXISTS) || g_file_set_contents(path, text, -1, &error) ||
           fail_with_code(err, ERROR_SYSTEM, "%s", error->message);
}

static char *get_download_directory(void)
{
    const char *configured = g_get_user_special_dir(G_USER_DIRECTORY_DOWNLOAD);
    return configured ? g_strdup(configured) : sources_resolve_path(".", "~/Downloads");
}

StateDirectory *state_directory_open(const char *path, const char *inbox, GError **err)
{
    g_autofree char *root = *path == '~' ? sources_resolve_path(".", path) : g_strdup(path),
                    *absolute = g_canonicalize_filename(root, NULL);
    g_autoptr(StateDirectory) directory = g_new(StateDirectory, 1);
    *directory =
        (StateDirectory){.name = g_filename_display_basename(absolute),
                         .sources = g_build_filename(root, "sources.txt", NULL),
                         .profile = g_build_filename(root, "profile", NULL),
                         .ratings = g_build_filename(root, "ratings", NULL),
                         .digests = g_build_filename(absolute, "digests", NULL),
                         .event_log_path = g_build_filename(root, "journal.jsonl", NULL),
                         .inbox = inbox ? sources_resolve_path(".", inbox) : get_download_directory()};
    bool is_created = files_create_directory(directory->profile, err) &&
                      files_create_directory(directory->ratings, err) &&
                      files_create_directory(directory->digests, err) &&
                      create_file(directory->sources, asset_starter_sources_txt, err);
    return is_created ? g_steal_pointer(&directory) : NULL;
}

static char *format_numbered_path(const char *directory, uint32_t number, const char *extension)
{
    return g_strdup_printf("%s/%04u.%s", directory, number, extension);
}

static char *render_digest(const StateDirectory *directory, const EventLog *event_log, const json_t *digest,
                           const char *previous)
{
    g_autofree char *prefix = ratings_format_file_prefix(event_log),
                    *inbox = g_filename_display_name(directory->inbox);
    return digest_html_render(digest, &(DigestHtmlContext){directory->name, prefix, inbox, previous});
}

typedef struct {
    const StateDirectory *directory;
    const EventLog *event_log;
    GError *error;
} ArchiveContext;

/* The page is written last, because its existence marks both files as complete. */
static void archive_event(json_t *event, void *data)
{
    ArchiveContext *archive = data;
    uint32_t number = (uint32_t)json_integer_value(json_object_get(event, "digest"));
    g_autofree char *page_path = format_numbered_path(archive->directory->digests, number, "html");
    if (!number || archive->error || g_file_test(page_path, G_FILE_TEST_EXISTS))
        return;
    g_autofree char *csv_path = format_numbered_path(archive->directory->ratings, number, "csv"),
                    *csv = ratings_format_template(event);
    g_autofree char *previous = number > 1 ? format_numbered_path(".", number - 1, "html") : NULL;
    g_autofree char *page = render_digest(archive->directory, archive->event_log, event, previous);
    if (create_file(csv_path, csv, &archive->error))
        create_file(page_path, page, &archive->error);
}

bool state_directory_archive_digests(const StateDirectory *directory, const EventLog *event_log, GError **err)
{
    ArchiveContext archive = {directory, event_log, NULL};
    g_autoptr(GError) read_error = NULL;
    event_log_replay_events(event_log, archive_event, &archive, &read_error);
    GError *error = archive.error ? archive.error : g_steal_pointer(&read_error);
    if (error)
        g_propagate_error(err, error);
    return !error;
}

bool state_directory_publish_digest(const StateDirectory *directory, const EventLog *event_log,
                                    const json_t *digest, uint32_t previous, const char *path, GError **err)
{
    g_autofree char *previous_path = format_numbered_path(directory->digests, previous, "html");
    g_autofree char *url = previous ? g_filename_to_uri(previous_path, NULL, NULL) : NULL;
    g_autofree char *page = render_digest(directory, event_log, digest, url);
    return files_write(path, page, strlen(page), err);
}
