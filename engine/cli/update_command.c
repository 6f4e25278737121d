#include "engine/cli/output_format.h"
#include "engine/cli/project_loader.h"
#include "engine/cli/remote_arguments.h"
#include "engine/remote/data_inputs.h"
#include "engine/remote/url_inputs.h"

static const Option options[] = {{.include = sweep_options}, OPTION_JSON, {0}};

static GStrv list_workflow_urls(const Arguments *arguments, GError **err)
{
    g_auto(LoadedWorkflow) loaded = {0};
    if (!loaded_workflow_read(&loaded, arguments, err))
        return NULL;
    g_autoptr(GStrvBuilder) urls = g_strv_builder_new();
    g_autoptr(GHashTable) seen_urls = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t task = 0; task < loaded.workflow->task_count; task++) {
        g_autoptr(GPtrArray) inputs = list_declared_inputs(loaded.graph, task);
        for (guint i = 0; i < inputs->len; i++)
            if (is_url(inputs->pdata[i]) && g_hash_table_add(seen_urls, g_strdup(inputs->pdata[i])))
                g_strv_builder_add(urls, inputs->pdata[i]);
    }
    return g_strv_builder_end(urls);
}

static json_t *describe_update(const char *url, const FileDigest *previous, const FileDigest *current)
{
    bool was_pinned = previous->kind != CONTENT_MISSING;
    const char *state = !was_pinned ? "new" : file_digest_equal(previous, current) ? "unchanged" : "changed";
    return json_pack("{ss ss so so}", "url", url, "state", state, "digest",
                     json_from_digest(&current->digest), "previous",
                     was_pinned ? json_from_digest(&previous->digest) : json_null());
}

static void format_updates(TextOutput *output, json_t *document)
{
    size_t index = 0;
    json_t *input = NULL;
    json_array_foreach(json_object_get(document, "inputs"), index, input)
        output_printf(output, "%-9s  %.10s  %s\n", json_get_string_field(input, "state"),
                      json_get_string_field(input, "digest"), json_get_string_field(input, "url"));
    if (index == 0)
        output_printf(output, "No input is a URL.\n");
}

static json_t *update_urls(UrlInputs *inputs, RemoteCache *remote, char **urls, GError **err)
{
    g_autoptr(TransferProgress) progress = transfer_progress_start(remote, false);
    json_auto_t *updates = json_array();
    for (; *urls; urls++) {
        FileDigest previous, current;
        if (!url_inputs_update(inputs, *urls, &previous, &current, err))
            return NULL;
        json_array_append_new(updates, describe_update(*urls, &previous, &current));
    }
    return json_pack("{sO}", "inputs", updates);
}

static int update_inputs(const Arguments *arguments, GError **err)
{
    const char *const *operands = arguments_get_operands(arguments);
    g_autoptr(Project) project = open_project(PROJECT_CHECK, err);
    if (!project)
        return EXIT_TASK_FAILED;
    g_autoptr(RemoteCache) remote = remote_cache_new(&(RemoteCacheOptions){0});
    g_autoptr(UrlInputs) inputs = url_inputs_new(project, remote, UNPINNED_IS_DOWNLOADED);
    g_auto(GStrv) urls = !operands[0]          ? url_inputs_list_pinned(inputs, err)
                         : is_url(operands[0]) ? g_strdupv((char **)operands)
                                               : list_workflow_urls(arguments, err);
    return !urls || !print_json_or_text(arguments, update_urls(inputs, remote, urls, err), format_updates);
}

const Command command_update = {
    .name = "update",
    .usage = "[FILE [TASK...] | URL...]",
    .summary = "download URL inputs again, and pin their current contents",
    .details = "Without operands, every URL in " URL_LOCK_FILE
               ". No other command checks whether a pinned URL has changed.",
    .options = options,
    .max_operands = -1,
    .run = update_inputs,
};
