#include "executor/remote/protocol/blobs.h"

void blob_write_json(GString *json, const Digest *digest, GBytes *bytes)
{
    protocol_write_bytes(json, digest_format_hex(digest).text, bytes);
}

bool blobs_read_json(const json_t *message, BlobCallback *callback, void *user, GError **err)
{
    json_t *blobs = json_object_get(message, "blobs"), *value = NULL;
    if (blobs && !json_is_object(blobs))
        return fail(err, "'blobs' must map digests to base64");
    const char *name = NULL;
    json_object_foreach(blobs, name, value) {
        Digest expected;
        g_autoptr(GBytes) bytes = NULL;
        if (!digest_parse_hex(name, &expected) || !protocol_read_bytes(blobs, name, &bytes, NULL) || !bytes)
            return fail(err, "'blobs' must map digests to base64");
        if (!digest_matches_bytes(bytes, &expected))
            return report_digest_mismatch(&expected, err);
        if (!callback(user, &expected, bytes, err))
            return false;
    }
    return true;
}

bool blobs_list_tree_files(const Store *store, const Digest *tree, GArray *contents, GError **err)
{
    g_autoptr(GBytes) entries = store_get_bytes(store, tree, err);
    if (!entries)
        return false;
    EntryReader reader = entry_reader_open(entries);
    for (Entry entry; entry_reader_next(&reader, &entry);) {
        if (!is_safe_relative_path(entry.path))
            return fail(err, "the directory %s has an entry with a path outside it",
                        digest_format_hex(tree).text);
        if (file_digest_is_file(&entry.content))
            g_array_append_val(contents, entry.content);
        else if (entry.content.kind != CONTENT_DIRECTORY)
            return fail(err, "the directory %s has an entry of an unknown kind",
                        digest_format_hex(tree).text);
    }
    return reader.remaining_size == 0 ||
           fail(err, "the directory %s is malformed", digest_format_hex(tree).text);
}
