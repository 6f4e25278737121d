#include "engine/remote/remote_cache.h"

#define FORMAT_KEY "format"
#define FORMAT_PREFIX "xpflow remote cache "
#define FORMAT_TEXT FORMAT_PREFIX "1\n"

struct RemoteCache {
    RemoteCacheOptions options;
    TransferState state;
    RemoteCounts counts;
    atomic_bool downloads_eagerly;

    GMutex connection_lock; /* over the next three, and held while connecting */
    ObjectStore *store;
    bool is_format_checked, has_format;

    GMutex lock; /* over the rest */
    char *url;
    GError *first_errors[REMOTE_ACCESS_COUNT], *fatal_errors[REMOTE_ACCESS_COUNT];
    GHashTable *object_states;
    GHashTable *transfers; /* the Digest of each TransferLock, to the GCond of its waiters or NULL */
    GCond transfer_ended;
};

RemoteCache *remote_cache_new(const RemoteCacheOptions *options)
{
    RemoteCache *remote = g_new0(RemoteCache, 1);
    remote->options = *options;
    remote->options.url = remote->url = g_strdup(options->url);
    remote->options.should_read &= options->url != NULL;
    remote->object_states = g_hash_table_new_full(digest_hash_key, digest_key_equal, g_free, NULL);
    remote->transfers = g_hash_table_new_full(digest_hash_key, digest_key_equal, g_free, NULL);
    return remote;
}

void remote_cache_free(RemoteCache *remote)
{
    if (!remote)
        return;
    object_store_close(remote->store);
    for (size_t i = 0; i < REMOTE_ACCESS_COUNT; i++) {
        g_clear_error(&remote->first_errors[i]);
        g_clear_error(&remote->fatal_errors[i]);
    }
    g_hash_table_unref(remote->object_states);
    g_hash_table_unref(remote->transfers);
    g_free(remote->url);
    g_free(remote);
}

const RemoteCacheOptions *remote_cache_get_options(const RemoteCache *remote)
{
    return &remote->options;
}

TransferState *remote_cache_get_state(RemoteCache *remote)
{
    return &remote->state;
}

RemoteCounts *remote_cache_get_counts(RemoteCache *remote)
{
    return &remote->counts;
}

void remote_cache_set_fallback_url(RemoteCache *remote, const char *url)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&remote->lock);
    if (!remote->url)
        remote->url = g_strdup(url);
}

static bool check_format(RemoteCache *remote, const char *url, GError **err)
{
    g_autoptr(GBytes) bytes = NULL;
    if (!url)
        return fail_with_code(err, ERROR_TRANSIENT, "no remote cache is configured");
    if (!remote->store && !(remote->store = object_store_open(url, &remote->state, err)))
        return false;
    /* A push creates the directory. */
    if (remote->options.should_push && !is_url(url) && !g_file_test(url, G_FILE_TEST_EXISTS) &&
        !object_store_put_bytes(remote->store, FORMAT_KEY,
                                bytes = g_bytes_new_static(FORMAT_TEXT, strlen(FORMAT_TEXT)), err))
        return false;
    g_clear_pointer(&bytes, g_bytes_unref);
    if (object_store_get_bytes(remote->store, FORMAT_KEY, &bytes, err) == OBJECT_FAILED)
        return false;
    size_t size = bytes ? g_bytes_get_size(bytes) : 0;
    g_autofree char *text = size ? g_strndup(g_bytes_get_data(bytes, NULL), size) : g_strdup("");
    guint64 version =
        g_str_has_prefix(text, FORMAT_PREFIX) ? g_ascii_strtoull(text + strlen(FORMAT_PREFIX), NULL, 10) : 0;
    remote->has_format = version == 1;
    return version <= 1 || fail_with_code(err, ERROR_SYSTEM,
                                          "its layout has version %" G_GUINT64_FORMAT
                                          ", and this xpflow supports version 1; upgrade xpflow",
                                          version);
}

static void keep_first_error(GError **stored, const GError *error)
{
    if (!*stored)
        *stored = g_error_copy(error);
}

static bool has_fatal_error(RemoteCache *remote, RemoteAccess access, GError **err)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&remote->lock);
    const GError *error =
        remote->fatal_errors[REMOTE_READ] ? remote->fatal_errors[REMOTE_READ] : remote->fatal_errors[access];
    if (error)
        g_propagate_error(err, g_error_copy(error));
    return error;
}

ObjectStore *remote_cache_connect(RemoteCache *remote, RemoteAccess access, GError **err)
{
    g_autoptr(GMutexLocker) connection_locker = g_mutex_locker_new(&remote->connection_lock);
    if (has_fatal_error(remote, access, err))
        return NULL;
    g_mutex_lock(&remote->lock);
    const char *url = remote->url;
    g_mutex_unlock(&remote->lock);
    g_autoptr(GError) error = NULL;
    remote->is_format_checked = remote->is_format_checked || check_format(remote, url, &error);
    if (!error && access == REMOTE_WRITE && !remote->has_format) {
        g_autoptr(GBytes) text = g_bytes_new_static(FORMAT_TEXT, strlen(FORMAT_TEXT));
        remote->has_format = object_store_put_bytes(remote->store, FORMAT_KEY, text, &error);
    }
    if (!error)
        return remote->store;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&remote->lock);
    if (url)
        keep_first_error(&remote->fatal_errors[remote->is_format_checked ? access : REMOTE_READ], error);
    g_propagate_error(err, g_steal_pointer(&error));
    return NULL;
}

/* Omits the pin, and anything that might be a credential. */
static char *format_error(const RemoteCache *remote, const GError *error)
{
    const char *url = remote->url ? remote->url : "";
    bool has_credentials = is_url(url) && strchr(url, '@');
    int length = has_credentials ? 0 : (int)(is_url(url) ? strcspn(url, "#?") : strlen(url));
    return g_strdup_printf("remote cache%s%.*s: %s", length ? " " : "", length, url, error->message);
}

char *remote_cache_record_error(RemoteCache *remote, RemoteAccess access, const GError *error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&remote->lock);
    const GError *read_error = remote->first_errors[REMOTE_READ];
    bool is_repeated = remote->first_errors[access] || (read_error && read_error->code != ERROR_TRANSIENT);
    if (remote->state.is_cancelled)
        return NULL;
    keep_first_error(&remote->first_errors[access], error);
    if (error->code != ERROR_TRANSIENT)
        keep_first_error(&remote->fatal_errors[access], error);
    return is_repeated ? NULL : format_error(remote, error);
}

bool remote_cache_check_errors(RemoteCache *remote, RemoteAccess access, GError **err)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&remote->lock);
    const GError *error = remote->first_errors[access];
    g_autofree char *message = error ? format_error(remote, error) : NULL;
    return !error || fail_with_code(err, (ErrorCode)error->code, "%s", message);
}

ObjectState remote_cache_get_object_state(RemoteCache *remote, const Digest *digest)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&remote->lock);
    return (ObjectState)GPOINTER_TO_UINT(g_hash_table_lookup(remote->object_states, digest));
}

void remote_cache_set_object_state(RemoteCache *remote, const Digest *digest, ObjectState state)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&remote->lock);
    g_hash_table_insert(remote->object_states, g_memdup2(digest, sizeof *digest), GUINT_TO_POINTER(state));
}

TransferLock transfer_lock_acquire(RemoteCache *remote, const Digest *digest)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&remote->lock);
    while (g_hash_table_contains(remote->transfers, digest)) {
        g_hash_table_insert(remote->transfers, g_memdup2(digest, sizeof *digest), &remote->transfer_ended);
        g_cond_wait(&remote->transfer_ended, &remote->lock);
    }
    g_hash_table_insert(remote->transfers, g_memdup2(digest, sizeof *digest), NULL);
    return (TransferLock){remote, *digest};
}

void transfer_lock_release(TransferLock *lock)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock->remote->lock);
    GCond *waiters = g_hash_table_lookup(lock->remote->transfers, &lock->digest);
    g_hash_table_remove(lock->remote->transfers, &lock->digest);
    if (waiters)
        g_cond_broadcast(waiters);
}

bool remote_cache_defers_downloads(const RemoteCache *remote)
{
    return !remote->downloads_eagerly;
}

void remote_cache_stop_deferring(RemoteCache *remote)
{
    remote->downloads_eagerly = true;
}

char *format_object_key(const char *section, const Digest *digest)
{
    return g_strconcat(section, "/", digest_format_hex(digest).text, NULL);
}
