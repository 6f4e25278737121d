#include "engine/remote/url_inputs.h"

#include "engine/remote/download.h"
#include "executor/cas/blob_writer.h"
#include "executor/cas/file_state.h"
#include "support/files.h"
#include "support/json_read.h"

#include <fcntl.h>
#include <unistd.h>

enum { LOCK_FORMAT = 1, MAX_LOCK_SIZE = 256 << 20, MAX_NAME_LENGTH = 200 };

struct UrlInputs {
    const Project *project;
    RemoteCache *remote;
    UnpinnedPolicy policy;
    GMutex lock;  /* over `pins` */
    json_t *pins; /* NULL until the lock file is read */
};

UrlInputs *url_inputs_new(const Project *project, RemoteCache *remote, UnpinnedPolicy policy)
{
    return g_memdup2(&(UrlInputs){.project = project, .remote = remote, .policy = policy}, sizeof(UrlInputs));
}

void url_inputs_free(UrlInputs *inputs)
{
    json_decref(inputs->pins);
    g_free(inputs);
}

json_t *url_lock_parse(const char *text, size_t size, GError **err)
{
    size_t start = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t error;
    json_auto_t *document = json_loadb(text + start, size - start, JSON_REJECT_DUPLICATES, &error);
    json_t *pins = json_object_get(document, "inputs"), *pin = NULL;
    if (!document) {
        error_set(err, ERROR_INPUT,
                  URL_LOCK_FILE ":%d: %s; it must be JSON in UTF-8, without merge conflicts", error.line,
                  error.text);
        return NULL;
    }
    if (json_get_integer_field(document, "format") != LOCK_FORMAT || !json_is_object(pins)) {
        error_set(err, ERROR_INPUT,
                  URL_LOCK_FILE " needs \"format\": %d and \"inputs\"; a newer xpflow may have written it",
                  LOCK_FORMAT);
        return NULL;
    }
    const char *url = NULL;
    json_object_foreach(pins, url, pin) {
        const char *hex = json_get_string_field(pin, "sha256");
        if (!hex || !digest_parse_hex(hex, &(Digest){0})) {
            error_set(err, ERROR_INPUT, URL_LOCK_FILE ": the sha256 of %s must be 64 lower-case hex digits",
                      url);
            return NULL;
        }
    }
    return json_incref(pins);
}

/* The caller holds `inputs->lock`. Like the paths of a workflow, this one is relative to the project. */
static bool load_pins(UrlInputs *inputs, GError **err)
{
    if (inputs->pins || (access(URL_LOCK_FILE, F_OK) != 0 && (inputs->pins = json_object())))
        return true;
    g_autoptr(GBytes) text = files_read_with_limit(URL_LOCK_FILE, MAX_LOCK_SIZE, err);
    return text && (inputs->pins = url_lock_parse(g_bytes_get_data(text, NULL), g_bytes_get_size(text), err));
}

static bool find_pin(UrlInputs *inputs, const char *url, FileDigest *content, GError **err)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&inputs->lock);
    if (!load_pins(inputs, err))
        return false;
    const char *hex = json_get_string_field(json_object_get(inputs->pins, url), "sha256");
    *content = (FileDigest){.kind = hex ? CONTENT_FILE : CONTENT_MISSING};
    return !hex || digest_parse_hex(hex, &content->digest);
}

/* The file is read again under a lock, as a run of another workflow may have added to it. */
static bool save_pin(UrlInputs *inputs, const char *url, const Digest *digest, uint64_t size, GError **err)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&inputs->lock);
    g_autofree char *lock_path = project_get_path(inputs->project, PROJECT_URL_INPUTS "/lock");
    g_auto(Fd) fd = files_create(lock_path, 0);
    fcntl(fd, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK});
    json_decref(g_steal_pointer(&inputs->pins));
    if (!load_pins(inputs, err))
        return false;
    json_object_set_new(
        inputs->pins, url,
        json_pack("{ss sI}", "sha256", digest_format_hex(digest).text, "size", (json_int_t)size));
    json_auto_t *document = json_pack("{si sO}", "format", LOCK_FORMAT, "inputs", inputs->pins);
    g_autofree char *json = json_dumps(document, JSON_INDENT(2) | JSON_SORT_KEYS);
    g_autofree char *text = g_strconcat(json, "\n", NULL);
    return g_file_set_contents(URL_LOCK_FILE, text, -1, NULL) ||
           fail_errno(err, "cannot write " URL_LOCK_FILE);
}

static bool check_url(const char *url, GError **err)
{
    const char *host = strstr(url, "://") + strlen("://");
    if (memchr(host, '@', strcspn(host, "/?#")))
        return fail(err,
                    "an input URL must not contain a user or password, since " URL_LOCK_FILE " records it");
    if (g_str_has_prefix(url, "file://"))
        return fail(err, "write the path of a local file without file://");
    if (!object_store_check_url(url, err))
        return false;
    return g_utf8_validate(url, -1, NULL) || fail(err, "an input URL must be UTF-8");
}

typedef struct {
    const char *url;
    TransferState *state;
} UrlSource;

static ObjectStatus read_url(const ObjectSink *sink, void *user, GError **err)
{
    const UrlSource *source = user;
    g_autoptr(GError) error = NULL;
    ObjectStatus status = download_url(source->url, source->state, sink, &error);
    if (status != OBJECT_FOUND)
        error_set(err, error ? (ErrorCode)error->code : ERROR_INPUT, "cannot download %s: %s", source->url,
                  error ? error->message : "the server has no such file");
    return status == OBJECT_FOUND ? status : OBJECT_FAILED;
}

static bool download_and_pin(UrlInputs *inputs, const char *url, FileDigest *content, GError **err)
{
    Store *store = inputs->project->store;
    g_autofree char *temp_path = store_create_temp_path(store), *path = store_create_temp_path(store);
    g_autoptr(BlobWriter) writer =
        blob_writer_open(&(BlobWriterOptions){.destination = path, .temp_path = temp_path, .mode = 0644});
    ObjectSink sink = create_blob_sink(writer);
    sink.is_unverified = true;
    return read_url(&sink, &(UrlSource){url, remote_cache_get_state(inputs->remote)}, err) == OBJECT_FOUND &&
           blob_writer_commit(writer, false, err) &&
           store_put_path(store, path, STORE_OWNED | STORE_CONSUME, content, err) &&
           save_pin(inputs, url, &content->digest, blob_writer_get_size(writer), err);
}

bool url_inputs_resolve(UrlInputs *inputs, const char *url, FileDigest *content, GError **err)
{
    if (!check_url(url, err) || !find_pin(inputs, url, content, err))
        return false;
    if (content->kind != CONTENT_MISSING || inputs->policy == UNPINNED_IS_MISSING)
        return true;
    if (inputs->policy == UNPINNED_IS_ERROR)
        return fail(err, "%s is not in " URL_LOCK_FILE "; run `xpflow update FILE`, and commit that file",
                    url);
    Digest url_digest = compute_digest(url, strlen(url));
    g_auto(TransferLock) lock = transfer_lock_acquire(inputs->remote, &url_digest);
    return find_pin(inputs, url, content, err) &&
           (content->kind != CONTENT_MISSING || download_and_pin(inputs, url, content, err));
}

char *url_input_format_path(const char *url, const FileDigest *content)
{
    bool has_query = g_ascii_strncasecmp(url, "http", strlen("http")) == 0;
    g_autofree char *path = g_strndup(url, has_query ? strcspn(url, "?#") : strlen(url));
    const char *name = strrchr(path, '/') + 1;
    bool is_usable = is_safe_relative_path(name) && strlen(name) <= MAX_NAME_LENGTH;
    return g_strconcat(PROJECT_URL_INPUTS "/", digest_format_hex(&content->digest).text, "/",
                       is_usable ? name : "download", NULL);
}

static bool download_pinned_url(UrlInputs *inputs, const char *url, const FileDigest *content, GError **err)
{
    const Project *project = inputs->project;
    g_autoptr(GError) error = NULL;
    if (remote_cache_get_options(inputs->remote)->should_read &&
        download_content(inputs->remote, project, content, NULL))
        return true;
    if (download_blob_from(read_url, &(UrlSource){url, remote_cache_get_state(inputs->remote)}, project,
                           &content->digest, &error) == OBJECT_FOUND)
        return true;
    return error->code == ERROR_TRANSIENT ? fail(err,
                                                 "%s no longer has the contents that " URL_LOCK_FILE
                                                 " pins; `xpflow update` accepts the new ones",
                                                 url)
                                          : fail_with_code(err, (ErrorCode)error->code, "%s", error->message);
}

static bool extract_copy(const Project *project, const FileDigest *content, const char *path, GError **err)
{
    g_autofree char *temp_path = store_create_temp_path(project->store);
    store_grant_access(project->store, content, MASK_PUBLIC);
    bool is_extracted = store_extract_content(project->store, content, temp_path, err) &&
                        (files_rename(temp_path, path) || fail_errno(err, "cannot write %s", path));
    if (is_extracted)
        file_state_cache_digest(project->digest_cache, path, &content->digest);
    else
        unlink(temp_path);
    return is_extracted;
}

bool url_inputs_materialize(UrlInputs *inputs, const char *url, const FileDigest *content, GError **err)
{
    const Project *project = inputs->project;
    g_autofree char *relative_path = url_input_format_path(url, content);
    g_autofree char *path = project_get_path(project, relative_path);
    Digest path_digest = compute_digest(path, strlen(path));
    g_auto(TransferLock) lock = transfer_lock_acquire(inputs->remote, &path_digest);
    FileDigest current = file_state_read_shallow(project->digest_cache, path).content;
    if (store_has_blob(project->store, &content->digest) &&
        (file_digest_equal(&current, content) || extract_copy(project, content, path, NULL)))
        return true;
    return (store_has_blob(project->store, &content->digest) ||
            download_pinned_url(inputs, url, content, err)) &&
           extract_copy(project, content, path, err);
}

bool url_inputs_has_read_lock(UrlInputs *inputs)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&inputs->lock);
    return json_object_size(inputs->pins) > 0;
}

GStrv url_inputs_list_pinned(UrlInputs *inputs, GError **err)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&inputs->lock);
    if (!load_pins(inputs, err))
        return NULL;
    g_autoptr(GStrvBuilder) urls = g_strv_builder_new();
    for (void *item = json_object_iter(inputs->pins); item; item = json_object_iter_next(inputs->pins, item))
        g_strv_builder_add(urls, json_object_iter_key(item));
    return g_strv_builder_end(urls);
}

bool url_inputs_update(UrlInputs *inputs, const char *url, FileDigest *previous, FileDigest *current,
                       GError **err)
{
    return (is_url(url) || fail(err, "'%s' is not a URL", url)) && check_url(url, err) &&
           find_pin(inputs, url, previous, err) && download_and_pin(inputs, url, current, err);
}
