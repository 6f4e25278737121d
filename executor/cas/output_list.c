#include "executor/cas/output_list.h"

#include "executor/cas/tree.h"
#include "support/files.h"

#include <errno.h>

typedef struct {
    Store *store;
    const char *directory;
    KeyValueList outputs;
    StoreFlags flags;
    GByteArray *list;
} Collector;

/* Returns the suffix of `path` after `prefix`, if `path` is `prefix` or is under it; otherwise NULL. */
static const char *skip_path_prefix(const char *path, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(path, prefix, length) == 0 && (!path[length] || path[length] == '/') ? path + length
                                                                                        : NULL;
}

/* Prepares the directories above `name` for its removal, and returns the strictest of their masks. */
static mode_t prepare_parents(const Collector *collector, const char *name)
{
    g_autofree char *path = g_strconcat(collector->directory, "/", name, NULL);
    mode_t mask = MASK_PUBLIC;
    for (char *slash; (slash = strrchr(path, '/')) && slash >= path + strlen(collector->directory);) {
        *slash = '\0';
        mask |= store_prepare_directory(collector->store, path, collector->flags);
    }
    return mask;
}

static bool collect_entry(const Collector *collector, char tag, const char *name, GError **err)
{
    g_autofree char *path = g_strconcat(collector->directory, "/", name, NULL);
    Entry entry = {.tag = tag, .path = name};
    return store_put_entry(collector->store, path, collector->flags, prepare_parents(collector, name), &entry,
                           collector->list, err);
}

/* A symlink to a directory usually refers to input data, so it is not copied. */
static bool can_be_sidecar(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 &&
           (S_ISDIR(status.st_mode) || (stat(path, &status) == 0 && S_ISREG(status.st_mode)));
}

/* `prefix` is empty, or a directory that holds declared outputs followed by a slash. */
static bool collect_sidecars(const Collector *collector, const char *prefix, GError **err)
{
    g_autofree char *directory = g_strconcat(collector->directory, "/", prefix, NULL);
    g_autoptr(GPtrArray) names = tree_list_names(directory);
    if (!names)
        return fail_input_errno(err, "cannot list %s", directory);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *name = g_strconcat(prefix, names->pdata[i], NULL);
        bool is_declared = false, contains_outputs = false;
        for (size_t k = 0; k < collector->outputs.count; k++) {
            const char *suffix = skip_path_prefix(collector->outputs.items[k].value, name);
            is_declared |= suffix && strlen(suffix) <= 1;
            contains_outputs |= suffix != NULL;
        }
        if (is_declared)
            continue;
        g_autofree char *path = g_strconcat(directory, names->pdata[i], NULL);
        g_autofree char *inner_prefix = g_strconcat(name, "/", NULL);
        if (contains_outputs ? !collect_sidecars(collector, inner_prefix, err)
                             : can_be_sidecar(path) && !collect_entry(collector, ENTRY_SIDECAR, name, err))
            return false;
    }
    return true;
}

GBytes *output_list_collect(Store *store, const char *directory, KeyValueList outputs, StoreFlags flags,
                            GError **err)
{
    g_autoptr(GByteArray) list = g_byte_array_new();
    const Collector collector = {store, directory, outputs, flags, list};
    for (const KeyValue *output = outputs.items; output < outputs.items + outputs.count; output++) {
        g_autofree char *name =
            g_strndup(output->value, strlen(output->value) - g_str_has_suffix(output->value, "/"));
        if (!collect_entry(&collector, ENTRY_DEFAULT, name, err)) {
            g_prefix_error(err, "cannot store the output '%s': ", output->name);
            return NULL;
        }
    }
    if (outputs.count > 0 && !collect_sidecars(&collector, "", err)) {
        g_prefix_error(err, "cannot store a file beside the outputs: ");
        return NULL;
    }
    return g_byte_array_free_to_bytes(g_steal_pointer(&list));
}

static size_t get_directory_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash + 1 - path) : 0;
}

/* Both x.bam.bai and x.bai are named after x.bam. */
static bool is_named_after(const char *sidecar_path, const char *output_path)
{
    size_t start = get_directory_length(output_path);
    size_t stem_length = start + 1 + strcspn(output_path + start + 1, ".");
    return get_directory_length(sidecar_path) == start &&
           strncmp(sidecar_path, output_path, stem_length) == 0 && sidecar_path[stem_length] == '.';
}

bool output_list_is_sidecar_of(EntryReader outputs, const Entry *sidecar, const char *output_path)
{
    size_t length = get_directory_length(output_path);
    if (get_directory_length(sidecar->path) != length || strncmp(sidecar->path, output_path, length) != 0)
        return false;
    if (is_named_after(sidecar->path, output_path))
        return true;
    for (Entry output; entry_reader_next(&outputs, &output) && output.tag != ENTRY_SIDECAR;)
        if (is_named_after(sidecar->path, output.path))
            return false;
    return true;
}

static mode_t get_record_mask(const Entry *record)
{
    return (mode_t)record->content.kind & MASK_OWNER_ONLY;
}

/* Advances to the next mask record at or below `output_path`. */
static bool read_next_mask(EntryReader *outputs, const char *output_path, Entry *record)
{
    while (entry_reader_next_record(outputs, record))
        if (record->tag == ENTRY_MASK && skip_path_prefix(record->path, output_path) &&
            is_safe_relative_path(record->path))
            return true;
    return false;
}

mode_t output_list_get_mask(EntryReader outputs, const char *output_path)
{
    Entry record;
    bool found = read_next_mask(&outputs, output_path, &record) && g_str_equal(record.path, output_path);
    return found ? get_record_mask(&record) : MASK_PUBLIC;
}

bool output_list_has_equal_masks(EntryReader left, EntryReader right, const char *output_path)
{
    Entry left_record, right_record;
    while (read_next_mask(&left, output_path, &left_record))
        if (!read_next_mask(&right, output_path, &right_record) ||
            left_record.content.kind != right_record.content.kind ||
            !g_str_equal(left_record.path, right_record.path))
            return false;
    return !read_next_mask(&right, output_path, &right_record);
}

bool output_list_apply_masks(EntryReader outputs, const char *output_path, const char *copy, GError **err)
{
    for (Entry record; read_next_mask(&outputs, output_path, &record);) {
        g_autofree char *path = g_strconcat(copy, record.path + strlen(output_path), NULL);
        if (!permissions_apply_mask(path, get_record_mask(&record)) && errno != ENOENT)
            return fail_errno(err, "cannot set the permissions of %s", path);
    }
    return true;
}

static mode_t get_effective_mask(GHashTable *masks, const char *path)
{
    g_autofree char *prefix = g_strdup(path);
    mode_t mask = MASK_PUBLIC;
    for (char *end = prefix + strlen(prefix); end; end = strrchr(prefix, '/')) {
        *end = '\0';
        mask |= GPOINTER_TO_UINT(g_hash_table_lookup(masks, prefix));
    }
    return mask;
}

void output_list_grant_access(const Store *store, GBytes *outputs)
{
    g_autoptr(GHashTable) masks = g_hash_table_new(g_str_hash, g_str_equal);
    Entry record, file;
    for (EntryReader reader = entry_reader_open(outputs); entry_reader_next_record(&reader, &record);) {
        if (record.tag == ENTRY_MASK) {
            g_hash_table_insert(masks, (gpointer)record.path, GUINT_TO_POINTER(get_record_mask(&record)));
            continue;
        }
        store_grant_access(store, &record.content, get_effective_mask(masks, record.path));
        g_autoptr(GBytes) tree = record.content.kind == CONTENT_DIRECTORY
                                     ? store_get_bytes(store, &record.content.digest, NULL)
                                     : NULL;
        for (EntryReader files = entry_reader_open(tree); entry_reader_next(&files, &file);) {
            g_autofree char *path = g_strconcat(record.path, "/", file.path, NULL);
            if (file_digest_is_file(&file.content))
                store_grant_access(store, &file.content, get_effective_mask(masks, path));
        }
    }
}
