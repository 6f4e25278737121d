#include "engine/scheduler/action_builder.h"

#include "engine/scheduler/gather_index.h"
#include "engine/workflow/builtins.h"
#include "engine/workflow/search_tasks.h"
#include "executor/cas/output_list.h"
#include "executor/trace/paths.h"
#include "support/csv.h"
#include "support/string_append.h"

typedef enum {
    BUILD_KEY,
    BUILD_EXECUTE, /* also sets the source path of each input */
    BUILD_DISPLAY, /* and uses those paths in the command */
} BuildMode;

typedef struct {
    ActionFile file;
    uint32_t producer;
} Sidecar;

typedef struct {
    BuiltAction *built_action;
    const ActionContext *action_context;
    const Graph *graph;
    const Task *task;
    BuildMode mode;
    EntryReader sources;
    const Span *edge;
    ActionFile *files;
    const char **origins; /* for each file, what the first column of an index says of it */
    uint32_t count;
    GArray *sidecars;          /* of the inputs so far, or NULL */
    uint32_t *first_missing;   /* by input, in BuiltAction.missing; NULL unless the task tolerates failures */
    const char **config_texts; /* by input; NULL if there is no config input */
} ActionBuilder;

void built_action_trim(BuiltAction *built_action)
{
    if (built_action->text)
        g_string_free(g_steal_pointer(&built_action->text), TRUE);
}

void built_action_clear(BuiltAction *built_action)
{
    built_action_trim(built_action);
    arena_clear(&built_action->arena);
    if (built_action->sources)
        g_byte_array_unref(built_action->sources);
    *built_action = (BuiltAction){0};
}

void append_output_directory(const Graph *graph, uint32_t instance, GString *out)
{
    string_append(string_append(out, RESULTS_DIRECTORY "/"), graph->workflow->name);
    graph_append_path(graph, instance, g_string_append_c(out, '/'));
}

static GString *reset_buffer(const ActionBuilder *builder)
{
    return g_string_truncate(builder->built_action->text, 0);
}

static const char *intern_buffer(const ActionBuilder *builder)
{
    return arena_strndup(&builder->built_action->arena, builder->built_action->text->str,
                         builder->built_action->text->len);
}

static const char *get_basename(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static GString *start_staged_path(const ActionBuilder *builder, const Input *input)
{
    return g_string_append_c(
        string_append(string_append(reset_buffer(builder), ACTION_INPUTS "/"), input->name), '/');
}

static FileDigest get_output_digest(const Result *result, size_t position)
{
    Entry output = {.content.kind = CONTENT_MISSING};
    for (EntryReader reader = result ? result_read_outputs(result) : (EntryReader){0};
         entry_reader_next(&reader, &output) && position > 0;)
        position--;
    return output.content;
}

static const char *intern_file_path(const ActionBuilder *builder, const char *file)
{
    GString *text = string_append(builder->built_action->text, file);
    g_string_truncate(text, text->len - (text->str[text->len - 1] == '/'));
    return intern_buffer(builder);
}

/* The path omits the producer's name and directory, which can change without changing this action. */
static const char *build_staged_path(const ActionBuilder *builder, const Input *input,
                                     const InputSource *source, uint32_t producer, const char *file)
{
    GString *text = start_staged_path(builder, input);
    size_t start = text->len;
    if (input->is_list)
        g_string_append_printf(text, "%td%s", source - input->sources + 1, source->gathered ? "," : "/");
    if (source->gathered) {
        graph_append_label(builder->graph, producer, builder->task, &builder->task->gather, text);
        g_string_append_c(text, '/');
    }
    for (char *comma = text->str + start; (comma = strchr(comma, ','));)
        *comma = '+'; /* so that an index can be split at its commas */
    const char *directory_end = memrchr(file, '/', strlen(file) - 1);
    return intern_file_path(builder, directory_end ? directory_end + 1 : file);
}

static const char *intern_sibling_path(const ActionBuilder *builder, const char *path, const char *name)
{
    string_append(string_append_bytes(reset_buffer(builder), path, (size_t)(get_basename(path) - path)),
                  get_basename(name));
    return intern_buffer(builder);
}

/* `file` is the output at `position` in the result. What was written beside it is staged beside it. */
static void find_sidecars(ActionBuilder *builder, ActionFile *file, uint32_t producer, const Result *result,
                          size_t position)
{
    EntryReader outputs = result_read_outputs(result), reader = outputs;
    const char *output_path = NULL;
    Entry entry;
    for (size_t i = 0; entry_reader_next(&reader, &entry); i++) {
        output_path = i == position ? entry.path : output_path;
        if (entry.tag != ENTRY_SIDECAR || !output_path ||
            !output_list_is_sidecar_of(outputs, &entry, output_path))
            continue;
        Sidecar sidecar = {*file, producer};
        sidecar.file.path = intern_sibling_path(builder, file->path, entry.path);
        sidecar.file.source = file->source ? intern_sibling_path(builder, file->source, entry.path) : NULL;
        sidecar.file.content = entry.content;
        sidecar.file.mask = output_list_get_mask(outputs, entry.path);
        if (!builder->sidecars)
            builder->sidecars = g_array_new(FALSE, FALSE, sizeof(Sidecar));
        g_array_append_val(builder->sidecars, sidecar);
    }
    if (output_path && builder->mode == BUILD_EXECUTE)
        file->mask = output_list_get_mask(outputs, output_path);
}

/* They follow all declared inputs, so that no placeholder or index lists them. */
static void append_sidecars(ActionBuilder *builder)
{
    g_autoptr(GArray) sidecars = g_steal_pointer(&builder->sidecars);
    if (!sidecars)
        return;
    BuiltAction *built_action = builder->built_action;
    size_t total = builder->count + sidecars->len;
    builder->files = memcpy(ARENA_NEW(&built_action->arena, ActionFile, total), builder->files,
                            builder->count * sizeof(ActionFile));
    built_action->producers = memcpy(ARENA_NEW(&built_action->arena, uint32_t, total),
                                     built_action->producers, builder->count * sizeof(uint32_t));
    for (guint i = 0; i < sidecars->len; i++) {
        built_action->producers[builder->count] = g_array_index(sidecars, Sidecar, i).producer;
        builder->files[builder->count++] = g_array_index(sidecars, Sidecar, i).file;
    }
}

static void add_output(ActionBuilder *builder, const Input *input, const InputSource *source,
                       uint32_t producer)
{
    KeyValueList outputs = graph_get_config(builder->graph, producer)->outputs;
    size_t position = 0;
    while (position < outputs.count && !g_str_equal(outputs.items[position].name, source->output))
        position++;
    /* A built-in's outputs are unknown while its settings are pending. */
    const char *name = position < outputs.count ? outputs.items[position].value : source->output,
               *published = NULL;
    if (builder->mode != BUILD_KEY) {
        append_output_directory(builder->graph, producer, reset_buffer(builder));
        g_string_append_c(builder->built_action->text, '/');
        published = intern_file_path(builder, name);
    }
    const Result *result =
        builder->action_context->results ? builder->action_context->results[producer] : NULL;
    builder->built_action->producers[builder->count] = producer;
    builder->origins[builder->count] = graph_get_task(builder->graph, producer)->short_id;
    builder->files[builder->count++] = (ActionFile){
        .name = input->name,
        .path = builder->mode == BUILD_DISPLAY ? published
                                               : build_staged_path(builder, input, source, producer, name),
        .content = get_output_digest(result, position),
        .source = graph_get_task(builder->graph, producer)->publish ? published : NULL,
        .is_stored = true};
    if (result && builder->mode != BUILD_DISPLAY)
        find_sidecars(builder, &builder->files[builder->count - 1], producer, result, position);
}

/* A project file keeps its path. An external one is staged, so that the action contains no path of this
 * machine. */
static void add_file(ActionBuilder *builder, const Input *input, const Entry *entry, uint32_t first)
{
    ActionFile file = {
        .name = input->name, .path = entry->path, .content = entry->content, .source = entry->path};
    if (entry->tag == SOURCE_PATH && is_url(entry->path)) {
        g_autofree char *copy = url_input_format_path(entry->path, &entry->content);
        file.url = entry->path;
        file.path = file.source = arena_strdup(&builder->built_action->arena, copy);
        file.is_stored = true;
    } else if (!is_safe_relative_path(entry->path)) {
        g_autofree char *name = normalize_path(builder->action_context->root, ".", entry->path);
        file.source = arena_strdup(&builder->built_action->arena, name);
    }
    bool is_external = file.url || !is_project_relative_path(file.source);
    if (is_external && builder->mode != BUILD_DISPLAY) {
        GString *text = start_staged_path(builder, input);
        if (input->is_list || entry->tag != SOURCE_PATH)
            g_string_append_printf(text, "file-%u/", builder->count - first + 1);
        string_append(text, get_basename(file.source));
        file.path = intern_buffer(builder);
    } else if (!is_external &&
               (entry->path[0] == '/' || entry->path[0] == '-' || strstr(entry->path, "../"))) {
        string_append(string_append(reset_buffer(builder), "./"), file.source);
        file.path = intern_buffer(builder);
    }
    builder->built_action->producers[builder->count] = NO_INDEX;
    builder->origins[builder->count] = is_external ? get_basename(file.source) : file.source;
    builder->files[builder->count++] = file;
}

static void add_config_input(ActionBuilder *builder, const Input *input)
{
    Arena *arena = &builder->built_action->arena;
    Entry entry = {.path = ""};
    entry_reader_next(&builder->sources, &entry);
    if (!builder->config_texts)
        builder->config_texts = ARENA_NEW(arena, const char *, builder->task->input_count);
    builder->config_texts[input - builder->task->inputs] = arena_strdup(arena, entry.path);
}

static bool is_missing(const ActionBuilder *builder, const InputSource *source, uint32_t producer)
{
    return source->allows_missing && builder->built_action->missing.items &&
           builder->action_context->results && !builder->action_context->results[producer];
}

static void add_input(ActionBuilder *builder, const Input *input)
{
    uint32_t first = builder->count;
    IndexList *missing = &builder->built_action->missing;
    for (const InputSource *source = input->sources; source < input->sources + input->count; source++) {
        if (source->producer != NO_INDEX) {
            const uint32_t *producers = builder->graph->producers + builder->edge->first;
            for (uint32_t i = 0; i < builder->edge->count; i++)
                if (!missing->items || !is_missing(builder, source, producers[i]))
                    add_output(builder, input, source, producers[i]);
                else
                    missing->items[missing->count++] = producers[i];
            builder->edge++;
            continue;
        }
        Entry entry;
        while (entry_reader_next(&builder->sources, &entry)) {
            if (*entry.path)
                add_file(builder, input, &entry, first);
            if (builder->sources.remaining_size == 0 || *builder->sources.next != SOURCE_NEXT_MATCH)
                break;
        }
    }
}

static KeyValue build_index_file(const ActionBuilder *builder, const Input *input, uint32_t first,
                                 uint32_t end)
{
    const char *origin = input->is_list ? "source" : input->sources[0].producer == NO_INDEX ? "name" : NULL;
    GString *text = reset_buffer(builder);
    if (origin)
        g_string_append_c(string_append(text, origin), ',');
    gather_index_append_headings(builder->graph, builder->task, input, text);
    string_append(text, "path\n");
    for (uint32_t i = first; i < end; i++) {
        if (origin) {
            csv_append_field(text, builder->origins[i]);
            g_string_append_c(text, ',');
        }
        gather_index_append_values(builder->graph, builder->task, input, builder->built_action->producers[i],
                                   text);
        csv_append_field(text, builder->files[i].path);
        g_string_append_c(text, '\n');
    }
    KeyValue index = {.value = intern_buffer(builder)};
    template_append_index_path(input, reset_buffer(builder));
    index.name = intern_buffer(builder);
    return index;
}

static KeyValue build_missing_file(const ActionBuilder *builder, const Input *input, uint32_t first,
                                   uint32_t end)
{
    GString *text = string_append(reset_buffer(builder), "source,");
    gather_index_append_headings(builder->graph, builder->task, input, text);
    text->str[text->len - 1] = '\n';
    for (uint32_t i = first; i < end; i++) {
        uint32_t producer = builder->built_action->missing.items[i];
        csv_append_field(text, graph_get_task(builder->graph, producer)->short_id);
        gather_index_append_values(builder->graph, builder->task, input, producer,
                                   g_string_append_c(text, ','));
        text->str[text->len - 1] = '\n';
    }
    KeyValue file = {.value = intern_buffer(builder)};
    template_append_missing_path(input, reset_buffer(builder));
    file.name = intern_buffer(builder);
    return file;
}

/* A built-in's inputs are among its arguments: NAME=PATH, or NAME.index=PATH for several files. */
static void add_arguments_and_indexes(ActionBuilder *builder, KeyValueList settings, const Bindings *bindings)
{
    const uint32_t *first_file = bindings->first_file;
    const Task *task = builder->task;
    Action *action = &builder->built_action->action;
    KeyValue *arguments =
        task->builtin ? ARENA_NEW(&builder->built_action->arena, KeyValue, settings.count + task->input_count)
                      : NULL;
    KeyValue *texts = ARENA_NEW(&builder->built_action->arena, KeyValue, 2 * (size_t)task->input_count);
    action->generated_files.items = texts;
    for (uint32_t i = 0; i < task->input_count; i++) {
        const Input *input = &task->inputs[i];
        bool has_multiple_files = input_has_multiple_files(input) || first_file[i + 1] - first_file[i] > 1;
        const char *path = first_file[i + 1] > first_file[i] ? builder->files[first_file[i]].path : "";
        if (input->config_keys) {
            template_append_config_path(input, bindings, reset_buffer(builder));
            path = intern_buffer(builder);
            texts[action->generated_files.count++] = (KeyValue){path, builder->config_texts[i]};
        }
        const uint32_t *first_missing = builder->first_missing;
        if (input->uses_missing || (first_missing && first_missing[i + 1] > first_missing[i]))
            texts[action->generated_files.count++] =
                build_missing_file(builder, input, first_missing ? first_missing[i] : 0,
                                   first_missing ? first_missing[i + 1] : 0);
        if (input->uses_index || (arguments && has_multiple_files))
            texts[action->generated_files.count++] =
                build_index_file(builder, input, first_file[i], first_file[i + 1]);
        if (!arguments)
            continue;
        string_append(string_append(reset_buffer(builder), input->name), has_multiple_files ? ".index" : "");
        arguments[i] = (KeyValue){intern_buffer(builder),
                                  has_multiple_files ? texts[action->generated_files.count - 1].name : path};
    }
    if (!arguments)
        return;
    memcpy(arguments + task->input_count, settings.items, settings.count * sizeof(KeyValue));
    action->arguments = (KeyValueList){arguments, settings.count + task->input_count};
    qsort(arguments, action->arguments.count, sizeof(KeyValue), key_value_compare_names);
}

static bool fill_templates(const ActionBuilder *builder, uint32_t instance, const Bindings *bindings,
                           GError **err)
{
    const Task *task = builder->task;
    Action *action = &builder->built_action->action;
    KeyValue *env = ARENA_NEW(&builder->built_action->arena, KeyValue, task->env.count);
    action->env = (KeyValueList){env, task->env.count};
    for (uint32_t i = 0; i < task->env.count; i++) {
        if (!template_fill(&task->env.items[i].value, bindings, reset_buffer(builder), err))
            return false;
        env[i] = (KeyValue){task->env.items[i].name, intern_buffer(builder)};
    }
    if (action->outputs.count == 0 || graph_get_config(builder->graph, instance)->is_volatile) {
        graph_append_label(builder->graph, instance, task, &task->params,
                           g_string_append_c(string_append(reset_buffer(builder), task->short_label), '/'));
        action->identity = intern_buffer(builder);
    }
    if (!task->builtin && !template_fill(&task->command, bindings, reset_buffer(builder), err))
        return false;
    action->command = task->builtin ? NULL : intern_buffer(builder);
    return true;
}

static void add_search_parts(const ActionBuilder *builder, uint32_t instance)
{
    Action *action = &builder->built_action->action;
    const SearchEntry *search =
        builder->task->summarized_search
            ? search_set_find_finished(builder->action_context->searches, builder->graph, instance)
            : NULL;
    if (search)
        action->generated_files = search->tables;
    if (!builder->task->halving_search)
        return;
    action->checkpoint_output = RUNG_CHECKPOINT_NAME;
    for (uint32_t i = 0; i < builder->count; i++)
        if (g_str_equal(builder->files[i].name, RUNG_CHECKPOINT_NAME))
            action->checkpoint_seed = RUNG_CHECKPOINT_NAME;
}

static bool build_in_mode(BuiltAction *built_action, const ActionContext *action_context, uint32_t instance,
                          EntryReader sources, BuildMode mode, GError **err)
{
    const Graph *graph = action_context->graph;
    const Task *task = graph_get_task(graph, instance);
    const InstanceConfig *config = graph_get_config(graph, instance);
    arena_reset(&built_action->arena);
    built_action->text = built_action->text ? built_action->text : g_string_new(NULL);
    ActionBuilder builder = {.built_action = built_action,
                             .action_context = action_context,
                             .graph = graph,
                             .task = task,
                             .mode = mode,
                             .sources = sources,
                             .edge = graph->links + graph->instances[instance].links};
    size_t count = 0;
    for (uint32_t i = 0; i < task->link_count; i++)
        count += builder.edge[i].count;
    for (Entry entry; entry_reader_next(&sources, &entry);)
        count++;
    builder.files = ARENA_NEW(&built_action->arena, ActionFile, count);
    builder.origins = ARENA_NEW(&built_action->arena, const char *, count);
    built_action->producers = ARENA_NEW(&built_action->arena, uint32_t, count);
    uint32_t *first_file = ARENA_NEW(&built_action->arena, uint32_t, task->input_count + 1);
    built_action->instance = instance;
    built_action->missing = (IndexList){0};
    if (task->tolerates_failures) {
        built_action->missing.items = ARENA_NEW(&built_action->arena, uint32_t, count);
        builder.first_missing = ARENA_NEW(&built_action->arena, uint32_t, task->input_count + 1);
    }
    for (uint32_t i = 0; i < task->input_count; i++) {
        (task->inputs[i].config_keys ? add_config_input : add_input)(&builder, &task->inputs[i]);
        first_file[i + 1] = builder.count;
        if (builder.first_missing)
            builder.first_missing[i + 1] = built_action->missing.count;
    }
    append_sidecars(&builder);
    built_action->action = (Action){.builtin = task->builtin,
                                    .version = config->version,
                                    .shell = task->shell,
                                    .passed_env = task->passed_env_digests,
                                    .outputs = config->outputs,
                                    .ignore = task->ignore,
                                    .has_checkpoint = task->checkpoint,
                                    .files = builder.files,
                                    .file_count = builder.count};
    Bindings bindings = graph_get_bindings(graph, instance);
    bindings.files = builder.files;
    bindings.first_file = first_file;
    bindings.outputs = config->outputs;
    add_arguments_and_indexes(&builder, config->settings, &bindings);
    add_search_parts(&builder, instance);
    return fill_templates(&builder, instance, &bindings, err);
}

static bool build_and_compute_key(BuiltAction *built_action, const ActionContext *action_context,
                                  uint32_t instance, EntryReader sources, BuildMode mode, GError **err)
{
    if (!build_in_mode(built_action, action_context, instance, sources, mode, err) ||
        (action_context->environments &&
         !environment_set_resolve(action_context->environments, action_context->graph, instance,
                                  &built_action->action.environment, err)))
        return false;
    built_action->key = action_compute_key(&built_action->action);
    return true;
}

bool build_action(BuiltAction *built_action, const ActionContext *action_context, uint32_t instance,
                  EntryReader sources, GError **err)
{
    return build_and_compute_key(built_action, action_context, instance, sources, BUILD_EXECUTE, err);
}

bool compute_instance_key(BuiltAction *built_action, const ActionContext *action_context, uint32_t instance,
                          DependencyValidator *validator, bool must_exist, GError **err)
{
    return resolve_file_inputs(built_action, action_context, instance, validator, must_exist, err) &&
           build_and_compute_key(built_action, action_context, instance,
                                 built_action_get_sources(built_action), BUILD_KEY, err);
}

char *format_instance_command(const ActionContext *action_context, uint32_t instance, EntryReader sources,
                              const char *directory)
{
    g_auto(BuiltAction) built_action = {0};
    return build_in_mode(&built_action, action_context, instance, sources, BUILD_DISPLAY, NULL)
               ? action_format_command(&built_action.action, directory)
               : g_strdup("");
}
