#include "engine/remote/remote_format.h"

#include "engine/git/git_status.h"
#include "engine/history/sql_json.h"
#include "executor/trace/dependencies.h"
#include "executor/trace/paths.h"
#include "support/files.h"
#include "support/json_writer.h"

#include <limits.h>

enum {
    MAX_INLINE_SET_SIZE = 2048,
    MAX_EMBEDDED_SIZE = 4096,
    MAX_PATH_LENGTH = 3072,
    MAX_ORIGIN_TEXT_LENGTH = 1024
};

static const char *const set_names[SET_COUNT] = {"project_dependencies", "system_dependencies"};

#define fail_malformed(err, ...) fail_with_code(err, ERROR_TRANSIENT, __VA_ARGS__)

static char *format_header(const char *type, const void *json, size_t size)
{
    Digest checksum = compute_digest(json, size);
    return g_strdup_printf("xpflow %s 1 %s\n", type, digest_format_hex(&checksum).text);
}

GBytes *remote_document_format(const char *type, json_t *document)
{
    g_autofree char *json = json_dumps(document, JSON_COMPACT);
    json_decref(document);
    g_autofree char *header = format_header(type, json, strlen(json));
    char *text = g_strconcat(header, json, NULL);
    return g_bytes_new_take(text, strlen(text));
}

json_t *remote_document_parse(const char *type, GBytes *bytes, GError **err)
{
    size_t size = 0;
    const char *text = g_bytes_get_data(bytes, &size), *line_end = size ? memchr(text, '\n', size) : NULL;
    size_t header_size = line_end ? (size_t)(line_end + 1 - text) : 0;
    g_autofree char *header = line_end ? format_header(type, line_end + 1, size - header_size) : NULL;
    bool is_intact = header && strlen(header) == header_size && memcmp(header, text, header_size) == 0;
    json_auto_t *document = is_intact ? json_loadb(line_end + 1, size - header_size, 0, NULL) : NULL;
    if (json_is_object(document))
        return json_incref(document);
    error_set(err, ERROR_TRANSIENT, is_intact ? "the JSON is invalid" : "the checksum does not match");
    return NULL;
}

json_t *json_from_bytes(GBytes *bytes)
{
    g_autofree char *text =
        bytes ? g_base64_encode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)) : NULL;
    return json_from_string(text);
}

GBytes *json_get_bytes_field(const json_t *object, const char *key)
{
    const char *text = json_get_string_field(object, key);
    gsize size = 0;
    guchar *data = text ? g_base64_decode(text, &size) : NULL;
    return data ? g_bytes_new_take(data, size) : NULL;
}

static bool is_creatable_path(const char *path)
{
    for (const char *component = path; *component; component += strcspn(component, "/")) {
        component += *component == '/';
        if (strcspn(component, "/") > NAME_MAX)
            return false;
    }
    return is_safe_relative_path(path) && strlen(path) <= MAX_PATH_LENGTH;
}

bool is_shareable_path(const char *path)
{
    g_autofree char *lower_case = g_ascii_strdown(path, -1);
    return is_creatable_path(path) && !is_git_metadata_path(lower_case) &&
           !is_path_within(lower_case, STATE_DIRECTORY) && !is_path_within(path, RESULTS_DIRECTORY);
}

bool is_shareable_write(const SideWrite *write)
{
    return is_shareable_path(write->path) &&
           (write->content.kind != SIDE_OUTPUT_SYMLINK ||
            (write->symlink_target && is_shareable_path(write->symlink_target)));
}

bool has_symlink_parent(const Project *project, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        g_autofree char *parent = g_strndup(path, (gsize)(slash - path));
        struct stat status;
        if (!stat_project_path(project, parent, &status))
            return false;
        if (S_ISLNK(status.st_mode))
            return true;
    }
    return false;
}

static bool check_entry(const Entry *entry, GError **err)
{
    if (!is_creatable_path(entry->path))
        return fail_malformed(err, "a path is too long or leaves its directory");
    return file_digest_is_file(&entry->content) || entry->content.kind == CONTENT_DIRECTORY ||
           fail_malformed(err, "an output is neither a file nor a directory");
}

bool validate_output_list(GBytes *outputs, GError **err)
{
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    EntryReader reader = entry_reader_open(outputs);
    Entry entry;
    while (entry_reader_next(&reader, &entry)) {
        if (!check_entry(&entry, err))
            return false;
        if (!g_hash_table_add(paths, (gpointer)entry.path))
            return fail_malformed(err, "an output is listed twice");
    }
    if (!outputs || reader.remaining_size > 0)
        return fail_malformed(err, "the list of outputs is incomplete");
    for (reader = entry_reader_open(outputs); entry_reader_next(&reader, &entry);) {
        g_autofree char *parent = g_path_get_dirname(entry.path);
        if (lookup_enclosing_path(paths, parent, &(size_t){0}))
            return fail_malformed(err, "an output is inside another");
    }
    return true;
}

bool read_tree_files(GBytes *tree, GArray *files, GError **err)
{
    g_autoptr(GHashTable) kinds = g_hash_table_new(g_str_hash, g_str_equal);
    EntryReader reader = entry_reader_open(tree);
    for (Entry entry; entry_reader_next(&reader, &entry);) {
        if (!check_entry(&entry, err))
            return false;
        g_autofree char *parent = strchr(entry.path, '/') ? g_path_get_dirname(entry.path) : NULL;
        if ((parent && GPOINTER_TO_INT(g_hash_table_lookup(kinds, parent)) != CONTENT_DIRECTORY) ||
            !g_hash_table_insert(kinds, (gpointer)entry.path, GINT_TO_POINTER(entry.content.kind)))
            return fail_malformed(err, "a path is listed twice, or before its directory");
        if (file_digest_is_file(&entry.content))
            g_array_append_val(files, entry.content.digest);
    }
    return reader.remaining_size == 0 || fail_malformed(err, "the list of files is incomplete");
}

bool validate_dependency_entries(GBytes *set, GError **err)
{
    EntryReader reader = entry_reader_open(set);
    for (Entry entry; entry_reader_next_record(&reader, &entry);)
        if (!dependency_tag_is_valid(entry.tag) || entry.tag == DEPENDENCY_WRITTEN || !*entry.path)
            return fail_malformed(err, "a dependency has an unknown type");
    return reader.remaining_size == 0 || fail_malformed(err, "the list of dependencies is incomplete");
}

bool is_inline_set(const SharedResult *shared, size_t index)
{
    return index == PROJECT_SET && shared->sets[index] &&
           g_bytes_get_size(shared->sets[index]) <= MAX_INLINE_SET_SIZE;
}

void remote_entry_embed_outputs(SharedResult *shared, const Store *store)
{
    size_t remaining_size = MAX_EMBEDDED_SIZE;
    shared->small_blobs = json_object();
    Entry output;
    for (EntryReader reader = entry_reader_open(shared->outputs); entry_reader_next(&reader, &output);) {
        g_autofree char *path = store_format_blob_path(store, &output.content.digest);
        g_autoptr(GBytes) bytes = files_read_with_limit(path, remaining_size, NULL);
        if (!digest_matches_bytes(bytes, &output.content.digest))
            continue;
        remaining_size -= g_bytes_get_size(bytes);
        json_object_set_new(shared->small_blobs, digest_format_hex(&output.content.digest).text,
                            json_from_bytes(bytes));
    }
}

void remote_entry_extract_outputs(const SharedResult *shared, Store *store)
{
    Entry output;
    for (EntryReader reader = entry_reader_open(shared->outputs); entry_reader_next(&reader, &output);) {
        g_autoptr(GBytes) bytes =
            json_get_bytes_field(shared->small_blobs, digest_format_hex(&output.content.digest).text);
        if (digest_matches_bytes(bytes, &output.content.digest))
            store_put_masked_bytes(store, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes),
                                   MASK_OWNER_ONLY, &output.content.digest, NULL);
    }
}

Digest remote_entry_compute_id(const SharedResult *shared)
{
    return compute_digest(shared->set_digests, sizeof shared->set_digests);
}

static json_t *format_write(const SharedWrite *item)
{
    const SideWrite *write = &item->write;
    return json_pack("{so so si ss# ss# so si sb sb sb}", "path", json_from_string(write->path), "target",
                     json_from_string(write->symlink_target), "role", (int)item->role, "tag", &write->tag, 1,
                     "kind", &write->content.kind, 1, "digest", json_from_digest(&write->content.digest),
                     "mode", (int)write->mode, "in_place", write->is_in_place, "ambiguous",
                     write->is_ambiguous, "stored", item->is_stored);
}

GBytes *remote_entry_format(const SharedResult *shared)
{
    json_t *writes = json_array();
    for (guint i = 0; i < shared->writes->len; i++)
        json_array_append_new(writes, format_write(shared_result_get_write(shared, i)));
    json_t *document =
        json_pack("{so so so so so sb sO}", "key", json_from_digest(&shared->key), "outputs",
                  json_from_bytes(shared->outputs), "side_outputs", writes, "listing",
                  json_from_bytes(shared->listing), "relocations", json_from_bytes(shared->relocations),
                  "untraced", shared->is_untraced, "origin", shared->origin);
    if (shared->small_blobs)
        json_object_set(document, "blobs", shared->small_blobs);
    for (size_t i = 0; i < SET_COUNT; i++)
        json_object_set_new(document, set_names[i],
                            json_pack("{so so}", "digest", json_from_digest(&shared->set_digests[i]),
                                      "entries",
                                      json_from_bytes(is_inline_set(shared, i) ? shared->sets[i] : NULL)));
    return remote_document_format("entry", document);
}

static bool read_digest_field(const json_t *object, const char *key, Digest *digest)
{
    const char *hex = json_get_string_field(object, key);
    return hex && digest_parse_hex(hex, digest);
}

/* 0 unless the field is one of the characters of `choices`. */
static char read_character_field(const json_t *object, const char *key, const char *choices)
{
    const char *text = json_get_string_field(object, key);
    return text && strlen(text) == 1 && strchr(choices, *text) ? *text : (char)0;
}

static char *read_path_field(const json_t *object, const char *key)
{
    const char *text = json_get_string_field(object, key);
    return text ? json_unescape_invalid_bytes(text) : NULL;
}

static bool read_write(const json_t *object, SharedResult *shared, GError **err)
{
    static const char tags[] = {SIDE_OUTPUT_CREATED, SIDE_OUTPUT_REPLACED, SIDE_OUTPUT_UPDATED, 0};
    static const char kinds[] = {CONTENT_MISSING,
                                 CONTENT_FILE,
                                 CONTENT_EXECUTABLE,
                                 CONTENT_DIRECTORY,
                                 CONTENT_OTHER,
                                 SIDE_OUTPUT_SYMLINK,
                                 0};
    g_autofree char *path = read_path_field(object, "path"), *target = read_path_field(object, "target");
    int64_t role = json_get_integer_field(object, "role");
    SideWrite write = {.path = path,
                       .symlink_target = target,
                       .tag = read_character_field(object, "tag", tags),
                       .content.kind = read_character_field(object, "kind", kinds),
                       .is_in_place = json_get_boolean_field(object, "in_place"),
                       .is_ambiguous = json_get_boolean_field(object, "ambiguous"),
                       .mode = (unsigned)(json_get_integer_field(object, "mode") & ACCESSPERMS)};
    if (!path || !write.tag || !write.content.kind || role < 0 || role >= WRITER_ROLE_COUNT ||
        !read_digest_field(object, "digest", &write.content.digest))
        return fail_malformed(err, "a side output is incomplete");
    if (!is_shareable_write(&write))
        return fail_malformed(err, "a side output leaves the project's own files");
    bool is_stored = json_get_boolean_field(object, "stored") && file_digest_is_file(&write.content);
    shared_result_add_write(shared, (SharedWrite){write, (WriterRole)role, is_stored});
    return true;
}

static bool is_origin_text(const json_t *value)
{
    const char *text = json_string_value(value);
    for (const char *next = text; next && *next; next++)
        if (g_ascii_iscntrl(*next))
            return false;
    return text && strlen(text) <= MAX_ORIGIN_TEXT_LENGTH;
}

/* A field with another type than its readers expect becomes null. */
static json_t *read_origin(const json_t *source)
{
    static const double max_number = 1e11; /* as a time, a date that can be formatted */
    json_t *origin = json_pack("{sb sI so}", "dirty", json_get_boolean_field(source, "dirty"), "peak_memory",
                               (json_int_t)MAX(json_get_integer_field(source, "peak_memory"), 0), "packages",
                               json_from_string(json_get_string_field(source, "packages")));
    for (const char *const *key =
             (const char *const[]){"user", "host", "commit", "branch", "remote", "version", NULL};
         *key; key++) {
        json_t *value = json_object_get(source, *key);
        json_object_set(origin, *key, is_origin_text(value) ? value : json_null());
    }
    for (const char *const *key =
             (const char *const[]){"started", "seconds", "cpu_seconds", "replaced", NULL};
         *key; key++)
        json_object_set_new(origin, *key,
                            json_real(CLAMP(json_get_number_field(source, *key), 0, max_number)));
    return origin;
}

static bool read_entry(const json_t *document, const Digest *key, SharedResult *shared, GError **err)
{
    if (!read_digest_field(document, "key", &shared->key) || !digest_equal(&shared->key, key))
        return fail_malformed(err, "the entry belongs to another action");
    shared->outputs = json_get_bytes_field(document, "outputs");
    shared->listing = json_get_bytes_field(document, "listing");
    shared->relocations = json_get_bytes_field(document, "relocations");
    shared->small_blobs = json_incref(json_object_get(document, "blobs"));
    shared->is_untraced = json_get_boolean_field(document, "untraced");
    shared->origin = read_origin(json_object_get(document, "origin"));
    for (size_t i = 0; i < SET_COUNT; i++) {
        const json_t *set = json_object_get(document, set_names[i]);
        shared->sets[i] = json_get_bytes_field(set, "entries");
        if (!read_digest_field(set, "digest", &shared->set_digests[i]) ||
            (shared->sets[i] && !digest_matches_bytes(shared->sets[i], &shared->set_digests[i])))
            return fail_malformed(err, "'%s' lacks the right digest", set_names[i]);
        if (!validate_dependency_entries(shared->sets[i], err))
            return false;
    }
    size_t index = 0;
    json_t *write = NULL;
    json_array_foreach(json_object_get(document, "side_outputs"), index, write)
        if (!read_write(write, shared, err))
            return false;
    return validate_output_list(shared->outputs, err);
}

SharedResult *remote_entry_parse(GBytes *bytes, const Digest *key, GError **err)
{
    json_auto_t *document = remote_document_parse("entry", bytes, err);
    g_autoptr(SharedResult) shared = shared_result_new();
    return document && read_entry(document, key, shared, err) ? g_steal_pointer(&shared) : NULL;
}

bool remote_entry_matches_action(const SharedResult *shared, const Action *action)
{
    size_t count = 0;
    Entry entry;
    for (EntryReader reader = entry_reader_open(shared->outputs); entry_reader_next(&reader, &entry);
         count++) {
        g_autofree char *name =
            g_strconcat(entry.path, entry.content.kind == CONTENT_DIRECTORY ? "/" : "", NULL);
        if (count < action->outputs.count
                ? entry.tag != ENTRY_DEFAULT || !g_str_equal(name, action->outputs.items[count].value)
                : entry.tag != ENTRY_SIDECAR)
            return false;
    }
    return count >= action->outputs.count;
}

GArray *list_output_contents(GBytes *outputs)
{
    GArray *contents = g_array_new(FALSE, FALSE, sizeof(FileDigest));
    Entry output;
    for (EntryReader reader = entry_reader_open(outputs); entry_reader_next(&reader, &output);)
        g_array_append_val(contents, output.content);
    return contents;
}
