#include "executor/cluster/kube_config.h"

#include "support/files.h"
#include "support/suggest.h"

#define SERVICE_ACCOUNT_DIRECTORY "/var/run/secrets/kubernetes.io/serviceaccount"

static json_t *copy_nonempty_fields(json_t *entry, json_t *directory)
{
    json_t *section = json_object(), *value = NULL;
    const char *key = NULL;
    json_object_foreach(entry, key, value) {
        if (!json_is_null(value) && g_strcmp0(json_string_value(value), "") != 0)
            json_object_set(section, key, value);
    }
    json_object_set(section, "folder", directory);
    return section;
}

/* The first file that defines `name` takes precedence. */
static json_t *find_named_section(const json_t *kubeconfigs, const char *kind, const char *name, GError **err)
{
    g_autofree char *list = g_strconcat(kind, "s", NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t file_index = 0; file_index < json_array_size(kubeconfigs); file_index++) {
        const json_t *file = json_array_get(kubeconfigs, file_index), *items = json_object_get(file, list);
        for (size_t i = 0; i < json_array_size(items); i++) {
            const json_t *item = json_array_get(items, i);
            const char *item_name = json_get_nested_string(item, "name", NULL);
            if (item_name && g_strcmp0(item_name, name) == 0)
                return copy_nonempty_fields(json_object_get(item, kind), json_object_get(file, "folder"));
            if (item_name)
                g_ptr_array_add(names, (gpointer)item_name);
        }
    }
    g_autofree char *suggestion = suggest_name_from_array(name ? name : "", names);
    error_set(err, ERROR_INPUT, "the kubeconfig has no %s '%s'%s", kind, name ? name : "", suggestion);
    return NULL;
}

static bool load_context(KubeConfig *config, const json_t *kubeconfigs, const char *name, GError **err)
{
    json_auto_t *context = find_named_section(kubeconfigs, "context", name, err);
    const char *user = json_get_nested_string(context, "user", NULL),
               *namespace = json_get_nested_string(context, "namespace", NULL);
    if (!context ||
        !(config->cluster = find_named_section(kubeconfigs, "cluster",
                                               json_get_nested_string(context, "cluster", NULL), err)) ||
        (user && !(config->user = find_named_section(kubeconfigs, "user", user, err))))
        return false;
    config->namespace = g_strdup(namespace ? namespace : "default");
    return json_get_nested_string(config->cluster, "server", NULL) ||
           fail(err, "the kubeconfig's cluster has no server");
}

static bool load_in_cluster_config(KubeConfig *config, const char *host, const char *port, GError **err)
{
    config->in_cluster = true;
    config->cluster = json_pack(
        "{s:s, s:s, s:o}", "folder", SERVICE_ACCOUNT_DIRECTORY, "certificate-authority", "ca.crt", "server",
        json_sprintf(strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port));
    config->user = json_pack("{s:s, s:s}", "folder", SERVICE_ACCOUNT_DIRECTORY, "tokenFile", "token");
    config->namespace = files_read(SERVICE_ACCOUNT_DIRECTORY "/namespace", NULL, err);
    return config->namespace && g_strstrip(config->namespace);
}

bool kube_config_select_context(KubeConfig *config, const json_t *kubeconfigs, const char *context,
                                GError **err)
{
    for (size_t file_index = 0; (!context || !*context) && file_index < json_array_size(kubeconfigs);
         file_index++)
        context = json_get_nested_string(json_array_get(kubeconfigs, file_index), "current-context", NULL);
    if (context && *context)
        return load_context(config, kubeconfigs, context, err);
    const char *host = g_getenv("KUBERNETES_SERVICE_HOST"), *port = g_getenv("KUBERNETES_SERVICE_PORT");
    if (host && port)
        return load_in_cluster_config(config, host, port, err);
    return fail(err, json_array_size(kubeconfigs)
                         ? "the kubeconfig has no current-context; give the executor a `context`"
                         : "there is no kubeconfig (KUBECONFIG or ~/.kube/config), and this is not a pod");
}

void kube_config_clear(KubeConfig *config)
{
    json_decref(config->cluster);
    json_decref(config->user);
    g_free(config->namespace);
}

bool kube_config_read_file(const json_t *section, const char *key, char **text, GError **err)
{
    const char *name = json_get_nested_string(section, key, NULL);
    g_autofree char *path =
        name ? g_canonicalize_filename(name, json_get_nested_string(section, "folder", NULL)) : NULL;
    return !path || (*text = files_read(path, NULL, err)) ||
           fail_with_context(err, "for the kubeconfig's %s", key);
}

bool kube_config_read_pem(const json_t *section, const char *key, char **text, GError **err)
{
    g_autofree char *inline_key = g_strconcat(key, "-data", NULL);
    if (!json_get_nested_string(section, inline_key, NULL))
        return kube_config_read_file(section, key, text, err);
    gsize size = 0;
    g_autofree guchar *decoded = g_base64_decode(json_get_nested_string(section, inline_key, NULL), &size);
    *text = g_strndup((const char *)decoded, size);
    return true;
}
