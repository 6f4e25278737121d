/* factories.c: creates a cluster executor from its entry in the config file. Part of the network module. */
#include "engine/cli/executor_config.h"

#include <sys/stat.h>

ExecutorFactory slurm_open, kubernetes_open;

Executor *slurm_open(const ExecutorContext *context, const ExecutorOptions *options, GError **err)
{
    g_auto(ExecutorConfig) config = {0};
    return executor_config_read(&config, options->name, err)
               ? autoscaler_open(slurm_new(config.settings), &config.limits, context, options, err)
               : NULL;
}

/* As in kubectl: reads the files in KUBECONFIG, or else ~/.kube/config. Skips missing and empty files. */
static bool read_kubeconfigs(json_t *files, GError **err)
{
    g_autofree char *default_path = g_build_filename(g_get_home_dir(), ".kube", "config", NULL);
    const char *path_list = g_getenv("KUBECONFIG");
    g_auto(GStrv) paths = g_strsplit(path_list && *path_list ? path_list : default_path, ":", -1);
    for (char **path = paths; *path; path++) {
        struct stat status;
        if (stat(*path, &status) != 0 || (S_ISREG(status.st_mode) && status.st_size == 0))
            continue;
        g_auto(Arena) arena = {0};
        const Node *root = config_file_read(&arena, *path, err);
        if (!root)
            return false;
        g_autofree char *absolute_path = g_canonicalize_filename(*path, NULL);
        g_autofree char *directory = g_path_get_dirname(absolute_path);
        json_t *file = config_to_json(root, true);
        json_object_set_new(file, "folder", json_string(directory));
        json_array_append_new(files, file);
    }
    return true;
}

Executor *kubernetes_open(const ExecutorContext *context, const ExecutorOptions *options, GError **err)
{
    g_auto(ExecutorConfig) config = {0};
    json_auto_t *kubeconfigs = json_array();
    if (!executor_config_read(&config, options->name, err) || !read_kubeconfigs(kubeconfigs, err))
        return NULL;
    Cluster *cluster = kubernetes_new(config.settings, kubeconfigs, err);
    return cluster ? autoscaler_open(cluster, &config.limits, context, options, err) : NULL;
}
