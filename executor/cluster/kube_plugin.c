#include "executor/cluster/kube_plugin.h"

#include <unistd.h>

static json_t *build_cluster_info(const json_t *cluster, const char *ca_certificate)
{
    static const char *const copied_keys[] = {"server", "tls-server-name", "insecure-skip-tls-verify",
                                              "proxy-url", "disable-compression"};
    g_autofree char *encoded =
        ca_certificate ? g_base64_encode((const guchar *)ca_certificate, strlen(ca_certificate)) : NULL;
    const json_t *exec_extension = json_find_array_item(json_object_get(cluster, "extensions"), "name",
                                                        "client.authentication.k8s.io/exec");
    json_t *cluster_info = json_pack("{s:s*, s:O*}", "certificate-authority-data", encoded, "config",
                                     json_object_get(exec_extension, "extension"));
    for (size_t i = 0; i < G_N_ELEMENTS(copied_keys); i++)
        json_object_set(cluster_info, copied_keys[i], json_object_get(cluster, copied_keys[i]));
    return cluster_info;
}

static char **build_environment(const json_t *plugin, json_t *cluster, bool is_interactive)
{
    char **environment = g_get_environ();
    const json_t *variables = json_object_get(plugin, "env");
    for (size_t i = 0; i < json_array_size(variables); i++) {
        const char *name = json_get_nested_string(json_array_get(variables, i), "name", NULL),
                   *value = json_get_nested_string(json_array_get(variables, i), "value", NULL);
        if (name && value && !strchr(name, '='))
            environment = g_environ_setenv(environment, name, value, TRUE);
    }
    json_auto_t *request = json_pack(
        "{s:s?, s:s, s:{s:b, s:O*}}", "apiVersion", json_get_nested_string(plugin, "apiVersion", NULL),
        "kind", "ExecCredential", "spec", "interactive", is_interactive, "cluster",
        json_is_true(json_object_get(plugin, "provideClusterInfo")) ? cluster : NULL);
    g_autofree char *text = json_dumps(request, JSON_COMPACT);
    return g_environ_setenv(environment, "KUBERNETES_EXEC_INFO", text, TRUE);
}

static char **build_arguments(const json_t *plugin, const char *directory, GError **err)
{
    const char *command = json_get_nested_string(plugin, "command", NULL);
    const json_t *arguments = json_object_get(plugin, "args");
    g_autofree char *path =
        command && strchr(command, '/') ? g_canonicalize_filename(command, directory) : NULL;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (size_t i = 0; i <= json_array_size(arguments); i++) {
        const char *argument = i      ? json_string_value(json_array_get(arguments, i - 1))
                               : path ? path
                                      : command;
        if (!argument) {
            error_set(err, ERROR_INPUT,
                      "`command` and each item of `args` must be strings; put numbers in quotes");
            return NULL;
        }
        g_strv_builder_add(builder, argument);
    }
    return g_strv_builder_end(builder);
}

static bool run_plugin(const KubeConfig *config, const char *ca_certificate, bool may_use_terminal,
                       char **output, GError **err)
{
    const json_t *plugin = json_object_get(config->user, "exec");
    const char *mode = json_get_nested_string(plugin, "interactiveMode", NULL),
               *hint = json_get_nested_string(plugin, "installHint", NULL);
    bool is_interactive = may_use_terminal && g_strcmp0(mode, "Never") != 0 && isatty(STDIN_FILENO);
    if (!is_interactive && g_strcmp0(mode, "Always") == 0)
        return fail(err, "the plug-in needs a terminal, which is available only at the start of a run");
    g_auto(GStrv) arguments =
        build_arguments(plugin, json_get_nested_string(config->user, "folder", NULL), err);
    if (!arguments)
        return false;
    json_auto_t *cluster = build_cluster_info(config->cluster, ca_certificate);
    g_auto(GStrv) environment = build_environment(plugin, cluster, is_interactive);
    g_autoptr(GError) error = NULL;
    int status = 0;
    if (!g_spawn_sync(NULL, arguments, environment,
                      G_SPAWN_SEARCH_PATH | (is_interactive ? G_SPAWN_CHILD_INHERITS_STDIN : 0), NULL, NULL,
                      output, NULL, &status, &error))
        return fail(err, "%s%s%s", error->message, hint ? "\n" : "", hint ? hint : "");
    return g_spawn_check_wait_status(status, &error) ||
           fail_with_code(err, ERROR_TRANSIENT, "%s", error->message);
}

json_t *kube_plugin_fetch_credential(const KubeConfig *config, const char *ca_certificate,
                                     bool may_use_terminal, GError **err)
{
    g_autofree char *output = NULL;
    if (run_plugin(config, ca_certificate, may_use_terminal, &output, err)) {
        json_auto_t *credential = json_loads(output, 0, NULL);
        json_t *status = json_object_get(credential, "status");
        if (json_get_nested_string(status, "token", NULL) ||
            (json_get_nested_string(status, "clientCertificateData", NULL) &&
             json_get_nested_string(status, "clientKeyData", NULL)))
            return json_incref(status);
        error_set(err, ERROR_INPUT,
                  "the plug-in printed no ExecCredential with a token, or a certificate and its key");
    }
    const char *command = json_get_nested_string(config->user, "exec", "command", NULL);
    error_add_context(err, "from the kubeconfig's credential plug-in %s", command ? command : "");
    return NULL;
}
