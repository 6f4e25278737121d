#include "engine/remote/prune.h"

#include "engine/remote/data_manifest.h"
#include "engine/remote/download.h"
#include "engine/remote/pack.h"
#include "engine/remote/remote_format.h"
#include "support/units.h"

/* A blob that no entry names may belong to a push in progress. */
enum { ORPHAN_GRACE_SECONDS = 24 * 3600 };

typedef struct {
    char *key;
    uint64_t size;
    double modification_time;
    GPtrArray *references; /* of an entry or a tree: Object; NULL if they have not been read */
    bool is_malformed, is_kept, was_referenced;
} Object;

typedef struct {
    RemoteCache *remote;
    ObjectStore *objects;
    GPtrArray *entries, *blobs; /* own their Objects */
    GHashTable *blobs_by_key;
} Inventory;

static void free_object(gpointer data)
{
    Object *object = data;
    g_free(object->key);
    g_clear_pointer(&object->references, g_ptr_array_unref);
    g_free(object);
}

static void add_object(const ObjectInfo *info, void *objects)
{
    Object object = {
        .key = g_strdup(info->key), .size = info->size, .modification_time = info->modification_time};
    g_ptr_array_add(objects, g_memdup2(&object, sizeof object));
}

static Object *add_reference(const Inventory *inventory, Object *object, const char *section,
                             const Digest *digest)
{
    g_autofree char *key = format_object_key(section, digest);
    Object *blob = g_hash_table_lookup(inventory->blobs_by_key, key);
    if (blob)
        g_ptr_array_add(object->references, blob);
    return blob;
}

/* A damaged tree refers to nothing. */
static bool read_tree_references(const Inventory *inventory, Object *tree, const Digest *digest, GError **err)
{
    g_auto(TransferLock) lock = transfer_lock_acquire(inventory->remote, digest);
    if (tree->references)
        return true;
    tree->references = g_ptr_array_new();
    g_autoptr(GBytes) bytes = NULL;
    if (object_store_get_bytes(inventory->objects, tree->key, &bytes, err) == OBJECT_FAILED)
        return false;
    g_autoptr(GArray) files = digest_array_new();
    if (!digest_matches_bytes(bytes, digest) || !read_tree_files(bytes, files, NULL))
        return true;
    g_autoptr(GArray) groups = group_tree_files(files);
    for (guint i = 0; i < groups->len; i++)
        add_reference(inventory, tree, "packs", &g_array_index(groups, FileGroup, i).pack_id);
    for (guint i = 0; i < files->len; i++)
        add_reference(inventory, tree, "cas", &g_array_index(files, Digest, i));
    return true;
}

static bool add_list_references(const Inventory *inventory, Object *entry, GBytes *list, GError **err)
{
    Entry item;
    for (EntryReader reader = entry_reader_open(list); entry_reader_next(&reader, &item);) {
        Object *blob = add_reference(inventory, entry, "cas", &item.content.digest);
        if (blob && item.content.kind == CONTENT_DIRECTORY &&
            !read_tree_references(inventory, blob, &item.content.digest, err))
            return false;
    }
    return true;
}

static bool is_data_manifest(const Object *entry)
{
    return g_str_has_prefix(entry->key, "data/");
}

static bool read_entry_references(size_t index, void *user, GError **err)
{
    const Inventory *inventory = user;
    Object *entry = inventory->entries->pdata[index];
    entry->references = g_ptr_array_new();
    g_autoptr(GBytes) bytes = NULL;
    if (object_store_get_bytes(inventory->objects, entry->key, &bytes, err) == OBJECT_FAILED)
        return false;
    if (bytes && is_data_manifest(entry)) {
        g_autoptr(GBytes) contents = data_manifest_parse(bytes, NULL);
        entry->is_malformed = !contents;
        return add_list_references(inventory, entry, contents, err);
    }
    g_autofree char *hex = g_strndup(strchr(entry->key, '/') + 1, DIGEST_HEX_LENGTH);
    Digest key;
    g_autoptr(SharedResult) shared =
        bytes && digest_parse_hex(hex, &key) ? remote_entry_parse(bytes, &key, NULL) : NULL;
    if ((entry->is_malformed = !shared))
        return true;
    for (size_t i = 0; i < SET_COUNT; i++)
        add_reference(inventory, entry, "cas", &shared->set_digests[i]);
    g_autoptr(GBytes) side_outputs = shared_result_list_stored_writes(shared);
    return add_list_references(inventory, entry, shared->outputs, err) &&
           add_list_references(inventory, entry, side_outputs, err);
}

/* Appends each object that becomes kept to `added`, and returns their total size. */
static uint64_t keep_object(Object *object, GPtrArray *added)
{
    if (object->is_kept)
        return 0;
    object->is_kept = true;
    g_ptr_array_add(added, object);
    uint64_t size = object->size;
    for (guint i = 0; object->references && i < object->references->len; i++)
        size += keep_object(object->references->pdata[i], added);
    return size;
}

static void mark_referenced(Object *object)
{
    if (object->was_referenced)
        return;
    object->was_referenced = true;
    for (guint i = 0; object->references && i < object->references->len; i++)
        mark_referenced(object->references->pdata[i]);
}

static bool is_latest_entry(const Object *entry)
{
    return g_str_has_suffix(entry->key, "/" LATEST_ENTRY);
}

/* The other entries of an action are found through its `latest`, so that is the last to go. */
static int compare_newest_first(gconstpointer left, gconstpointer right)
{
    const Object *a = *(Object *const *)left, *b = *(Object *const *)right;
    int order = (a->modification_time < b->modification_time) - (a->modification_time > b->modification_time);
    return order ? order : is_latest_entry(b) - is_latest_entry(a);
}

static void mark_kept_objects(const Inventory *inventory, const PruneOptions *options, double now)
{
    GPtrArray *entries = inventory->entries;
    g_ptr_array_sort(entries, compare_newest_first);
    g_autoptr(GPtrArray) added = g_ptr_array_new();
    uint64_t total_size = 0;
    for (guint i = 0; i < entries->len; i++) {
        mark_referenced(entries->pdata[i]);
        if (is_data_manifest(entries->pdata[i]) && !options->includes_data)
            total_size += keep_object(entries->pdata[i], added);
    }
    for (guint i = 0; i < entries->len; i++) {
        Object *entry = entries->pdata[i];
        if (entry->is_malformed || MAX(now - entry->modification_time, 0) >= options->max_age_seconds)
            continue;
        g_ptr_array_set_size(added, 0);
        uint64_t size = keep_object(entry, added);
        bool fits = total_size + size <= options->max_size;
        total_size += fits ? size : 0;
        for (guint k = 0; !fits && k < added->len; k++)
            ((Object *)added->pdata[k])->is_kept = false;
    }
    for (guint i = 0; i < inventory->blobs->len; i++) {
        Object *blob = inventory->blobs->pdata[i];
        blob->is_kept |= !blob->was_referenced && now - blob->modification_time < ORPHAN_GRACE_SECONDS;
    }
}

typedef struct {
    ObjectStore *objects;
    const GPtrArray *list;
} Deletion;

static bool delete_unless_kept(size_t index, void *user, GError **err)
{
    const Deletion *deletion = user;
    const Object *object = deletion->list->pdata[index];
    return object->is_kept || deletion->objects->ops->delete_object(deletion->objects, object->key, err);
}

static void count_objects(const GPtrArray *list, bool are_entries, PruneTotals *removed, PruneTotals *kept)
{
    for (guint i = 0; i < list->len; i++) {
        const Object *object = list->pdata[i];
        PruneTotals *totals = object->is_kept ? kept : removed;
        totals->bytes += object->size;
        totals->blob_count += !are_entries;
        totals->entry_count += are_entries && !is_latest_entry(object);
    }
}

/* Entries are deleted before blobs, so that an interruption leaves none that is incomplete. */
bool prune_remote_cache(RemoteCache *remote, const PruneOptions *options, PruneTotals *removed,
                        PruneTotals *kept, GError **err)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(free_object);
    g_autoptr(GPtrArray) blobs = g_ptr_array_new_with_free_func(free_object);
    g_autoptr(GHashTable) blobs_by_key = g_hash_table_new(g_str_hash, g_str_equal);
    ObjectStore *objects = remote_cache_connect(remote, REMOTE_READ, err);
    if (!objects || !objects->ops->list_objects(objects, "cas/", add_object, blobs, err) ||
        !objects->ops->list_objects(objects, "packs/", add_object, blobs, err) ||
        !objects->ops->list_objects(objects, "ac/", add_object, entries, err) ||
        !objects->ops->list_objects(objects, "data/", add_object, entries, err))
        return false;
    for (guint i = 0; i < blobs->len; i++)
        g_hash_table_insert(blobs_by_key, ((Object *)blobs->pdata[i])->key, blobs->pdata[i]);
    Inventory inventory = {remote, objects, entries, blobs, blobs_by_key};
    if (!for_each_transfer(objects->state, entries->len, read_entry_references, &inventory, err))
        return false;
    double now = get_unix_seconds();
    mark_kept_objects(&inventory, options, now);
    count_objects(entries, true, removed, kept);
    count_objects(blobs, false, removed, kept);
    return options->is_dry_run ||
           (for_each_transfer(objects->state, entries->len, delete_unless_kept, &(Deletion){objects, entries},
                              err) &&
            for_each_transfer(objects->state, blobs->len, delete_unless_kept, &(Deletion){objects, blobs},
                              err) &&
            objects->ops->delete_partial_uploads(objects, now - ORPHAN_GRACE_SECONDS, err));
}
