/* Any bytes as an object of a remote cache, with and without a right checksum, and as the files that
 * configure remote inputs. Whatever is accepted must be safe to write to disk. */
#include "engine/remote/data_manifest.h"
#include "engine/remote/pack.h"
#include "engine/remote/remote_format.h"
#include "engine/remote/url_inputs.h"
#include "executor/objects/object_store.h"
#include "executor/objects/s3_config.h"
#include "executor/trace/portable_paths.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_paths(GBytes *list)
{
    Entry entry;
    for (EntryReader reader = entry_reader_open(list); entry_reader_next(&reader, &entry);) {
        g_autofree char *path = g_canonicalize_filename(entry.path, "/project");
        g_assert(g_str_has_prefix(path, "/project/"));
    }
}

static void check_entry(GBytes *bytes)
{
    g_autoptr(SharedResult) shared = remote_entry_parse(bytes, &(Digest){0}, NULL);
    if (!shared)
        return;
    g_autoptr(GBytes) side_outputs = shared_result_list_stored_writes(shared);
    check_paths(shared->outputs);
    check_paths(side_outputs);
    remote_entry_matches_action(shared, &(Action){.outputs = {&(KeyValue){"o", "o"}, 1}});
    g_autoptr(GBytes) formatted = remote_entry_format(shared);
    g_autoptr(SharedResult) reparsed = remote_entry_parse(formatted, &shared->key, NULL);
    g_assert(reparsed && g_bytes_equal(reparsed->outputs, shared->outputs) &&
             reparsed->writes->len == shared->writes->len);
}

static void check_lists(GBytes *bytes)
{
    g_autoptr(GArray) files = digest_array_new();
    if (read_tree_files(bytes, files, NULL) || validate_output_list(bytes, NULL))
        check_paths(bytes);
    g_array_unref(group_tree_files(files));
    if (validate_dependency_entries(bytes, NULL))
        g_bytes_unref(expand_dependencies("/project", bytes));
}

/* The store cannot be created, so nothing is written. */
static void check_pack(const uint8_t *data, size_t size)
{
    g_autoptr(Store) store = store_open("/dev/null/store");
    g_autoptr(FILE) file = size ? fmemopen((void *)data, size, "r") : NULL;
    Digest digests[2] = {0};
    if (file)
        pack_extract(file, &(FileGroup){.files = digests, .count = G_N_ELEMENTS(digests)}, store, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new(data, size);
    check_entry(bytes);
    check_lists(bytes);
    check_pack(data, size);
    json_auto_t *document = json_loadb((const char *)data, size, 0, NULL);
    if (document) {
        g_autoptr(GBytes) entry = remote_document_format("entry", json_incref(document));
        g_autoptr(GBytes) manifest = remote_document_format("data", json_incref(document));
        check_entry(entry);
        g_bytes_unref(data_manifest_parse(manifest, NULL));
    }
    g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
    g_assert(!object_key_is_valid(text->str) || !strchr(text->str, '.'));
    json_decref(url_lock_parse(text->str, size, NULL));
    g_hash_table_unref(parse_aws_profiles(text->str, size));
    return 0;
}
