#include "executor/objects/object_store.h"

#include "executor/network_module.h"
#include "executor/objects/directory_store.h"

enum { MAX_HELPER_THREADS = 24, MAX_THREADS_PER_LOOP = 8 };

typedef struct {
    const char *prefix, *opener_name, *downloader_name;
} Backend;

#define OBJECT_STORE(scheme, opener, downloader) {scheme "://", #opener, #downloader},
static const Backend backends[] = {
#include "executor/objects/object_stores.def"
};

bool is_url(const char *text)
{
    size_t length = 0;
    while (g_ascii_isalnum(text[length]) || text[length] == '+')
        length++;
    return length > 0 && g_str_has_prefix(text + length, "://");
}

static const Backend *find_backend(const char *url, GError **err)
{
    g_autoptr(GString) prefixes = g_string_new(NULL);
    for (const Backend *backend = backends; backend < backends + G_N_ELEMENTS(backends); backend++) {
        if (g_ascii_strncasecmp(url, backend->prefix, strlen(backend->prefix)) == 0)
            return backend;
        g_string_append_printf(prefixes, "%s%s", prefixes->len ? ", " : "", backend->prefix);
    }
    error_set(err, ERROR_INPUT, "the URL scheme %.*s:// is not supported; use one of %s",
              (int)strcspn(url, ":"), url, prefixes->str);
    return NULL;
}

static bool is_directory_url(const char *url)
{
    return !is_url(url) || g_str_has_prefix(url, "file://");
}

bool object_store_check_url(const char *url, GError **err)
{
    return is_directory_url(url) || find_backend(url, err);
}

ObjectStore *object_store_open(const char *url, TransferState *state, GError **err)
{
    if (is_directory_url(url))
        return directory_store_open(url, state, err);
    const Backend *backend = find_backend(url, err);
    ObjectStoreOpener *open_store =
        backend ? (ObjectStoreOpener *)network_module_load_symbol(backend->opener_name, err) : NULL;
    return open_store ? open_store(url, state, err) : NULL;
}

void object_store_close(ObjectStore *store)
{
    if (store)
        store->ops->destroy(store);
}

ObjectStatus download_url(const char *url, TransferState *state, const ObjectSink *sink, GError **err)
{
    const Backend *backend = find_backend(url, err);
    UrlDownloader *download =
        backend ? (UrlDownloader *)network_module_load_symbol(backend->downloader_name, err) : NULL;
    return download ? download(url, state, sink, err) : OBJECT_FAILED;
}

static bool append_to_buffer(void *user, const void *data, size_t size)
{
    GByteArray *buffer = user;
    g_byte_array_append(buffer, data, (guint)size);
    return buffer->len <= OBJECT_MAX_MEMORY_SIZE;
}

ObjectStatus object_store_get_bytes(ObjectStore *store, const char *key, GBytes **bytes, GError **err)
{
    g_autoptr(GByteArray) buffer = g_byte_array_new();
    ObjectStatus status =
        store->ops->get_object(store, key, &(ObjectSink){.write = append_to_buffer, .user = buffer}, err);
    *bytes = status == OBJECT_FOUND ? g_byte_array_free_to_bytes(g_steal_pointer(&buffer)) : NULL;
    return status;
}

bool object_store_put_bytes(ObjectStore *store, const char *key, GBytes *bytes, GError **err)
{
    return store->ops->put_object(store, key, &(ObjectBody){.bytes = bytes, .size = g_bytes_get_size(bytes)},
                                  err);
}

static void append_object(const ObjectInfo *object, void *objects)
{
    g_array_append_vals(objects,
                        &(ObjectInfo){g_strdup(object->key), object->size, object->modification_time}, 1);
}

static int compare_newest_first(const void *left, const void *right)
{
    const ObjectInfo *a = left, *b = right;
    return (a->modification_time < b->modification_time) - (a->modification_time > b->modification_time);
}

GPtrArray *object_store_list_keys(ObjectStore *store, const char *prefix, GError **err)
{
    g_autoptr(GArray) objects = g_array_new(FALSE, FALSE, sizeof(ObjectInfo));
    bool is_listed = store->ops->list_objects(store, prefix, append_object, objects, err);
    g_array_sort(objects, compare_newest_first);
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < objects->len; i++)
        g_ptr_array_add(keys, (gpointer)g_array_index(objects, ObjectInfo, i).key);
    return is_listed ? g_steal_pointer(&keys) : NULL;
}

bool for_each_transfer(TransferState *state, size_t count, ParallelCallback *callback, void *user,
                       GError **err)
{
    int requested_count = (int)CLAMP(count, 1, MAX_THREADS_PER_LOOP) - 1;
    int available_count = MAX_HELPER_THREADS - atomic_fetch_add(&state->helper_thread_count, requested_count);
    int helper_count = CLAMP(available_count, 0, requested_count);
    state->helper_thread_count -= requested_count - helper_count;
    bool is_complete = parallel_for_each_blocking(count, (size_t)helper_count + 1, callback, user, err);
    state->helper_thread_count -= helper_count;
    return is_complete;
}

/* Returns what follows a directory name of the layout and its slash, or NULL. */
static const char *skip_section(const char *key, bool *is_nested)
{
    static const struct {
        const char *name;
        bool is_nested;
    } sections[] = {{"cas/", false}, {"packs/", false}, {"ac/", true}, {"data/", true}};
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        *is_nested = sections[i].is_nested;
        if (g_str_has_prefix(key, sections[i].name))
            return key + strlen(sections[i].name);
    }
    return NULL;
}

static size_t count_hex_digits(const char *text)
{
    return strspn(text, "0123456789abcdef");
}

bool object_key_is_valid(const char *key)
{
    enum { SHA1_HEX_LENGTH = 40 };
    bool is_nested = false;
    const char *rest = skip_section(key, &is_nested);
    if (!rest || count_hex_digits(rest) != DIGEST_HEX_LENGTH)
        return g_str_equal(key, "format");
    rest += DIGEST_HEX_LENGTH;
    if (!is_nested || *rest++ != '/')
        return !is_nested && !*rest;
    size_t length = count_hex_digits(rest);
    return g_str_equal(rest, "latest") ||
           (!rest[length] && (length == DIGEST_HEX_LENGTH || length == SHA1_HEX_LENGTH));
}

bool object_prefix_is_valid(const char *prefix)
{
    bool is_nested = false;
    const char *rest = skip_section(prefix, &is_nested);
    return rest && (!*rest || (is_nested && count_hex_digits(rest) == DIGEST_HEX_LENGTH &&
                               g_str_equal(rest + DIGEST_HEX_LENGTH, "/")));
}

static bool write_to_blob(void *writer, const void *data, size_t size)
{
    return blob_writer_write(writer, data, size);
}

ObjectSink create_blob_sink(BlobWriter *writer)
{
    return (ObjectSink){.write = write_to_blob, .user = writer, .offset = blob_writer_get_size(writer)};
}
