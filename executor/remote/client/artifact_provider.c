#include "executor/remote/client/artifact_provider.h"

#include "executor/cas/file_state.h"
#include "executor/environment/installation.h"
#include "executor/remote/protocol/protocol.h"
#include "executor/trace/paths.h"
#include "support/files.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { THREAD_COUNT = 4, MAX_DOWNLOAD_ATTEMPTS = 3, STALL_TIMEOUT_SECONDS = 60, MAX_ERROR_LENGTH = 1000 };

typedef struct {
    const Environment *environment;
    char *name;
    /* Set under the provider's lock once it is prepared. */
    FileDigest content; /* CONTENT_OTHER until then, and CONTENT_MISSING after a failure */
    char *escaped_error;
} Artifact;

struct ArtifactProvider {
    const ExecutorContext *context;
    EnvironmentListener listener;
    gint is_closing;
    GMutex lock; /* guards the rest */
    GThreadPool *threads;
    GHashTable *artifacts;     /* by environment and name */
    GHashTable *package_lists; /* an id, to a table from artifact names to a URL and its digest */
    GHashTable *paths;         /* by digest */
};

static void free_artifact(gpointer data)
{
    g_free(((Artifact *)data)->name);
    g_free(((Artifact *)data)->escaped_error);
    g_free(data);
}

static char *get_file_path(const ArtifactProvider *provider, const ActionFile *file, GError **err)
{
    g_autofree char *path = get_absolute_path(provider->context->root, file->source);
    FileState state = file_state_read_shallow(provider->context->digests, path);
    if (digest_equal(&state.content.digest, &file->content.digest))
        return g_steal_pointer(&path);
    error_set(err, ERROR_TASK, "%s changed during the run; run the workflow again", file->source);
    return NULL;
}

static GHashTable *read_package_list(const ArtifactProvider *provider, const Environment *environment,
                                     GError **err)
{
    const EnvironmentKind *kind = kind_select(environment, err);
    const ActionFile *file = environment_find_file(environment, ROLE_LOCK);
    g_autoptr(GArray) packages = locked_packages_new();
    if (kind && kind->list_packages && file) {
        g_autofree char *path = get_file_path(provider, file, err);
        g_autofree char *lock = path ? read_normalized_text(path, file->source, err) : NULL;
        if (!lock)
            return NULL;
        kind->list_packages(lock, environment, packages);
    }
    GHashTable *table =
        kind ? g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_strfreev) : NULL;
    for (guint i = 0; i < packages->len; i++) {
        const LockedPackage *package = &g_array_index(packages, LockedPackage, i);
        g_hash_table_insert(table, format_package_artifact_name(package->location),
                            g_strdupv((char *[]){package->location, package->sha256, NULL}));
    }
    return table;
}

/* Returns the package's URL and its digest, which may be NULL. */
static char **find_package(ArtifactProvider *provider, const Artifact *artifact, GError **err)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&provider->lock);
    GHashTable *packages = g_hash_table_lookup(provider->package_lists, artifact->environment->id);
    if (!packages && (packages = read_package_list(provider, artifact->environment, err)))
        g_hash_table_insert(provider->package_lists, (gpointer)artifact->environment->id, packages);
    char **package = packages ? g_hash_table_lookup(packages, artifact->name) : NULL;
    if (packages && !package)
        error_set(err, ERROR_INPUT, "the lock has no such package for this platform");
    return package;
}

static int check_closing(void *provider, curl_off_t download_size G_GNUC_UNUSED,
                         curl_off_t downloaded G_GNUC_UNUSED, curl_off_t upload_size G_GNUC_UNUSED,
                         curl_off_t uploaded G_GNUC_UNUSED)
{
    return g_atomic_int_get(&((ArtifactProvider *)provider)->is_closing);
}

static bool download_file(ArtifactProvider *provider, const char *url, const char *path, GError **err)
{
    FILE *file = fopen(path, "wbe");
    if (!file)
        return fail_errno(err, "cannot create %s", path);
    char message[CURL_ERROR_SIZE] = "";
    CURL *handle = curl_easy_init();
    curl_easy_setopt(handle, CURLOPT_URL, url);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, file);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, message);
    curl_easy_setopt(handle, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(handle, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)STALL_TIMEOUT_SECONDS);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, (long)STALL_TIMEOUT_SECONDS);
    curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, check_closing);
    curl_easy_setopt(handle, CURLOPT_XFERINFODATA, provider);
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    CURLcode code = curl_easy_perform(handle);
    curl_easy_cleanup(handle);
    if (fclose(file) != 0)
        return fail_errno(err, "cannot write %s", path);
    return code == CURLE_OK || fail_with_code(err, ERROR_TRANSIENT, "cannot download %s: %s", url, message);
}

/* Returns the path at which the file for `source` is kept. Sets `*temporary_path` if it is not there yet. */
static char *find_download(const char *source, char **temporary_path)
{
    Digest digest = compute_digest(source, strlen(source));
    g_autofree char *base = environment_get_base_directory(), *unique = g_uuid_string_random();
    g_autofree char *directory = g_build_filename(base, DOWNLOADS_DIRECTORY, NULL);
    char *path = g_build_filename(directory, digest_format_hex(&digest).text, NULL);
    g_mkdir_with_parents(directory, S_IRWXU);
    if (access(path, R_OK) != 0)
        *temporary_path = g_strconcat(path, ".", unique, NULL);
    return path;
}

static bool has_digest(const ArtifactProvider *provider, const char *path, const char *sha256)
{
    Digest digest = file_state_read_shallow(provider->context->digests, path).content.digest;
    return !sha256 || g_ascii_strcasecmp(digest_format_hex(&digest).text, sha256) == 0;
}

static char *prepare_package(ArtifactProvider *provider, const Artifact *artifact, GError **err)
{
    char **package = find_package(provider, artifact, err);
    if (!package)
        return NULL;
    const char *url = package[0], *sha256 = package[1];
    g_autofree char *source = g_strconcat(url, "#", sha256, NULL), *temporary_path = NULL;
    g_autofree char *path = g_str_has_prefix(url, "file://") ? g_filename_from_uri(url, NULL, NULL) : NULL;
    path = path ? path : find_download(source, &temporary_path);
    bool is_present = !temporary_path;
    for (int attempt = 1; !is_present && attempt <= MAX_DOWNLOAD_ATTEMPTS; attempt++)
        is_present =
            download_file(provider, url, temporary_path, attempt == MAX_DOWNLOAD_ATTEMPTS ? err : NULL);
    if (temporary_path && (!is_present || rename(temporary_path, path) != 0))
        unlink(temporary_path);
    if (!is_present || has_digest(provider, path, sha256))
        return is_present ? g_steal_pointer(&path) : NULL;
    if (!g_str_has_prefix(url, "file://"))
        unlink(path);
    error_set(err, ERROR_TASK, "%s is missing, or does not have the SHA-256 that the lock gives", url);
    return NULL;
}

static char *prepare_image(ArtifactProvider *provider, const Environment *environment, GError **err)
{
    const InstallationOptions options = {.root = provider->context->root, .listener = provider->listener};
    g_autoptr(Installation) installation = installation_acquire(environment, &options, err);
    if (!installation || !installation->kind->export_image)
        return installation ? g_strdup(installation->image) : NULL;
    g_autofree char *temporary_path = NULL, *path = find_download(installation->directory, &temporary_path);
    if (!temporary_path)
        return g_steal_pointer(&path);
    g_autofree char *tool = kind_find_tool(installation->kind, err);
    const ToolContext tool_context = {&provider->listener, "exporting an image", 0};
    if (tool &&
        installation->kind->export_image(&tool_context, tool, installation->image, temporary_path, err) &&
        (rename(temporary_path, path) == 0 || fail_errno(err, "cannot create %s", path)))
        return g_steal_pointer(&path);
    unlink(temporary_path);
    return NULL;
}

/* Returns the absolute path of a file with the artifact. */
static char *prepare_file(ArtifactProvider *provider, const Artifact *artifact, GError **err)
{
    const Environment *environment = artifact->environment;
    const char *name = artifact->name;
    const EnvironmentKind *kind = kind_select(environment, NULL);
    guint64 index = 0;
    if (g_str_has_prefix(name, ARTIFACT_FILE) &&
        g_ascii_string_to_unsigned(name + strlen(ARTIFACT_FILE), 10, 0, G_MAXUINT, &index, NULL) &&
        index < environment->file_count)
        return get_file_path(provider, &environment->files[index], err);
    if (g_str_has_prefix(name, ARTIFACT_PACKAGE))
        return prepare_package(provider, artifact, err);
    if (kind && !kind->prefix && g_str_equal(name, ARTIFACT_IMAGE))
        return prepare_image(provider, environment, err);
    bool is_tool = kind && kind->prefix && g_str_has_prefix(name, ARTIFACT_TOOL) &&
                   g_str_equal(name + strlen(ARTIFACT_TOOL), kind->tools[0]);
    g_autofree char *tool = is_tool ? g_find_program_in_path(kind->tools[0]) : NULL;
    if (!tool)
        error_set(err, ERROR_INPUT, "there is no artifact '%s'", name);
    return tool ? g_canonicalize_filename(tool, NULL) : NULL;
}

static void prepare_artifact(gpointer data, gpointer user)
{
    Artifact *artifact = data;
    ArtifactProvider *provider = user;
    g_autoptr(GError) error = NULL;
    g_autofree char *path = prepare_file(provider, artifact, &error);
    FileDigest content =
        path ? file_state_read_shallow(provider->context->digests, path).content : (FileDigest){0};
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&provider->lock);
    if (file_digest_is_file(&content)) {
        artifact->content = content;
        g_hash_table_insert(provider->paths, g_memdup2(&content.digest, sizeof(Digest)),
                            g_steal_pointer(&path));
        return;
    }
    if (!error)
        error_set(&error, ERROR_SYSTEM, "cannot read %s", path);
    g_autofree char *cleaned = clean_tool_output(error->message),
                    *message = g_strndup(cleaned, MAX_ERROR_LENGTH);
    artifact->content.kind = CONTENT_MISSING;
    artifact->escaped_error = g_uri_escape_string(message, NULL, FALSE);
}

static bool is_closing(void *provider)
{
    return g_atomic_int_get(&((ArtifactProvider *)provider)->is_closing);
}

static void report_notice(void *provider, const char *message)
{
    const ExecutorContext *context = ((ArtifactProvider *)provider)->context;
    context->on_notice(context->user, message);
}

ArtifactProvider *artifact_provider_new(const ExecutorContext *context)
{
    ArtifactProvider *provider = g_new(ArtifactProvider, 1);
    *provider =
        (ArtifactProvider){.context = context,
                           .listener = {report_notice, is_closing, provider},
                           .artifacts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_artifact),
                           .package_lists = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
                                                                  (GDestroyNotify)g_hash_table_unref),
                           .paths = g_hash_table_new_full(digest_hash_key, digest_key_equal, g_free, g_free)};
    return provider;
}

void artifact_provider_free(ArtifactProvider *provider)
{
    g_atomic_int_set(&provider->is_closing, TRUE);
    if (provider->threads)
        g_thread_pool_free(provider->threads, TRUE, TRUE);
    g_hash_table_unref(provider->artifacts);
    g_hash_table_unref(provider->package_lists);
    g_hash_table_unref(provider->paths);
    g_free(provider);
}

bool artifact_provider_handles_queries(GBytes *queries)
{
    EntryReader reader = entry_reader_open(queries);
    Entry first;
    return entry_reader_next(&reader, &first) && (first.tag == QUERY_ARTIFACT || first.tag == QUERY_NOTICE);
}

static void append_artifact_response(ArtifactProvider *provider, const Environment *environment,
                                     const char *name, GByteArray *responses)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&provider->lock);
    g_autofree char *key = g_strdup_printf("%p %s", (const void *)environment, name);
    Artifact *artifact = g_hash_table_lookup(provider->artifacts, key);
    if (!artifact) {
        artifact = g_new(Artifact, 1);
        *artifact = (Artifact){environment, g_strdup(name), {.kind = CONTENT_OTHER}, NULL};
        g_hash_table_insert(provider->artifacts, g_steal_pointer(&key), artifact);
        if (!provider->threads)
            provider->threads = g_thread_pool_new(prepare_artifact, provider, THREAD_COUNT, FALSE, NULL);
        g_thread_pool_push(provider->threads, artifact, NULL);
    }
    entries_append(responses, &(Entry){QUERY_ARTIFACT, artifact->content,
                                       artifact->escaped_error ? artifact->escaped_error : name});
}

GBytes *artifact_provider_respond(ArtifactProvider *provider, const Environment *environment,
                                  const char *worker_name, GBytes *queries)
{
    GByteArray *responses = g_byte_array_new();
    Entry query;
    for (EntryReader reader = entry_reader_open(queries); entry_reader_next(&reader, &query);) {
        if (query.tag == QUERY_ARTIFACT && environment) {
            append_artifact_response(provider, environment, query.path, responses);
            continue;
        }
        g_autofree char *message = query.tag == QUERY_NOTICE ? g_uri_unescape_string(query.path, NULL) : NULL;
        g_autofree char *text = message ? clean_tool_output(message) : NULL;
        if (text)
            listener_report_notice(&provider->listener, "on the worker %s: %s", worker_name, text);
        entries_append(responses, &(Entry){query.tag, {.kind = CONTENT_MISSING}, "."});
    }
    return g_byte_array_free_to_bytes(responses);
}

char *artifact_provider_find_path(ArtifactProvider *provider, const Digest *digest)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&provider->lock);
    return g_strdup(g_hash_table_lookup(provider->paths, digest));
}
