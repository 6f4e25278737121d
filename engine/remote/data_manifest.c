#include "engine/remote/data_manifest.h"

#include "engine/git/git_process.h"
#include "engine/remote/remote_format.h"
#include "engine/workflow/workflow_reader.h"

GBytes *data_manifest_parse(GBytes *object, GError **err)
{
    json_auto_t *document = remote_document_parse("data", object, err);
    GBytes *manifest = json_get_bytes_field(document, "tasks");
    if (document && !manifest)
        error_set(err, ERROR_TRANSIENT, "'tasks' is missing");
    return manifest;
}

/* data/WORKFLOW/ */
static char *format_manifest_prefix(const char *workflow_file)
{
    g_autofree char *name = workflow_derive_name(workflow_file);
    Digest digest = compute_digest(name, strlen(name));
    return g_strconcat("data/", digest_format_hex(&digest).text, "/", NULL);
}

/* The names to try, best first. */
static GStrv list_manifest_names(const Project *project, const char *workflow_file, bool includes_ancestors,
                                 GError **err)
{
    size_t size = 0;
    g_autofree char *text = workflow_read_text(workflow_file, &size, err);
    if (!text)
        return NULL;
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_autoptr(GBytes) commits = run_git(
        project->root,
        GIT_ARGUMENTS("rev-list", "--topo-order", includes_ancestors ? "-10000" : "-1", "HEAD"), NULL, NULL);
    g_auto(GStrv) lines =
        g_strsplit(commits && g_bytes_get_size(commits) ? g_bytes_get_data(commits, NULL) : "", "\n", -1);
    for (char **line = lines; *line && **line; line++)
        g_strv_builder_add(names, *line);
    Digest digest = compute_digest(text, size);
    g_strv_builder_add(names, digest_format_hex(&digest).text);
    return g_strv_builder_end(names);
}

bool data_manifest_download(RemoteCache *remote, const Project *project, const char *workflow_file,
                            GBytes **manifest, GError **err)
{
    ObjectStore *objects = remote_cache_connect(remote, REMOTE_READ, err);
    g_autofree char *prefix = format_manifest_prefix(workflow_file);
    g_autoptr(GPtrArray) keys = objects ? object_store_list_keys(objects, prefix, err) : NULL;
    if (!keys || keys->len == 0)
        return keys;
    g_auto(GStrv) names = list_manifest_names(project, workflow_file, true, err);
    for (char **name = names; name && *name; name++) {
        g_autofree char *key = g_strconcat(prefix, *name, NULL);
        g_autoptr(GBytes) object = NULL;
        if (!g_ptr_array_find_with_equal_func(keys, key, g_str_equal, NULL))
            continue;
        if (object_store_get_bytes(objects, key, &object, err) == OBJECT_FAILED)
            return false;
        if (!object || (*manifest = data_manifest_parse(object, err)))
            return true;
        g_prefix_error(err, "%s is malformed: ", key);
        return false;
    }
    return names;
}

bool data_manifest_upload(RemoteCache *remote, const Project *project, const char *workflow_file,
                          GBytes *manifest, GError **err)
{
    ObjectStore *objects = remote_cache_connect(remote, REMOTE_WRITE, err);
    g_auto(GStrv) names = objects ? list_manifest_names(project, workflow_file, false, err) : NULL;
    g_autofree char *prefix = format_manifest_prefix(workflow_file);
    g_autoptr(GBytes) object =
        remote_document_format("data", json_pack("{so}", "tasks", json_from_bytes(manifest)));
    for (char **name = names; name && *name; name++) {
        g_autofree char *key = g_strconcat(prefix, *name, NULL);
        if (!object_store_put_bytes(objects, key, object, err))
            return false;
    }
    return names;
}
