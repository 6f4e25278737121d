/* output_value_source.c: the values of {from: TASK.OUTPUT}: the rows of a file, or the entries of a
 * directory. */
#include "engine/cache/source_archive.h"
#include "engine/scheduler/action_builder.h"
#include "engine/scheduler/value_source.h"
#include "engine/workflow/path_component.h"
#include "engine/workflow/value_table.h"

#include <sys/stat.h>

enum { MAX_TABLE_SIZE = 1 << 30 };

static void *open_output(ValueFeed *feed)
{
    value_feed_watch(feed, value_feed_get_param(feed)->late->task, NO_INDEX);
    return NULL;
}

/* A value is the entry's published path, and is named after the entry. */
static bool list_entries(Arena *arena, const char *directory, GBytes *tree, GArray *values, GError **err)
{
    Entry entry;
    for (EntryReader reader = entry_reader_open(tree); entry_reader_next(&reader, &entry);) {
        if (strchr(entry.path, '/') || entry.path[0] == '.')
            continue;
        if (!g_utf8_validate(entry.path, -1, NULL) || strchr(entry.path, ACTION_WORK[0])) {
            g_autofree char *escaped = g_strescape(entry.path, NULL);
            return fail(err, "%s: the name of the entry '%s' is not printable UTF-8", directory, escaped);
        }
        g_autofree char *joined = g_strconcat(directory, "/", entry.path, NULL);
        const char *path = arena_strdup(arena, joined), *name = path + strlen(directory) + 1,
                   *dot = strrchr(name, '.');
        const KeyValue fields[] = {{"name", name},
                                   {"stem", dot ? arena_strndup(arena, name, (size_t)(dot - name)) : name},
                                   {"path", path}};
        Value value = {.text = path,
                       .label = path_component_escape(arena, name),
                       .fields = {arena_copy(arena, fields, sizeof fields), G_N_ELEMENTS(fields)}};
        g_array_append_val(values, value);
    }
    return true;
}

static bool read_values(ValueFeed *feed, uint32_t producer, GArray *values, GError **err)
{
    const Run *run = value_feed_get_run(feed);
    const Graph *graph = run_get_graph(run);
    const char *output = value_feed_get_param(feed)->late->output;
    Entry entry;
    if (!result_find_output(run_get_result(run, producer),
                            key_value_list_get_value(graph_get_config(graph, producer)->outputs, output),
                            &entry))
        return fail(err, "task '%s' has no output '%s'", graph_get_task(graph, producer)->id, output);
    const char *file = entry.path;
    FileDigest content = entry.content;
    g_autoptr(GString) path = g_string_new(NULL);
    append_output_directory(graph, producer, path);
    g_string_append(g_string_append_c(path, '/'), file);
    if (content.kind == CONTENT_DIRECTORY && !graph_get_task(graph, producer)->publish)
        return fail(err, "the entries of %s have no paths, because task '%s' has publish: false", file,
                    graph_get_task(graph, producer)->id);
    if (!run_fetch_output(run, producer, &content, err))
        return false;
    const Store *store = value_feed_get_project(feed)->store;
    g_autofree char *blob_path = store_format_blob_path(store, &content.digest);
    if (run_get_id(run))
        source_archive_restrict_index(value_feed_get_project(feed),
                                      blob_path); /* the run records the values */
    struct stat status;
    if (stat(blob_path, &status) == 0 && status.st_size > MAX_TABLE_SIZE)
        return fail(err, "%s has %jd bytes, and a table can have %d", path->str, (intmax_t)status.st_size,
                    MAX_TABLE_SIZE);
    g_autoptr(GBytes) bytes = store_get_bytes(store, &content.digest, NULL);
    /* A corrupt blob has now been removed, so this fetches it again or has another pass rerun the producer.
     */
    if (!bytes && !run_fetch_output(run, producer, &content, err))
        return false;
    g_autoptr(GError) error = NULL;
    if (!bytes && !(bytes = store_get_bytes(store, &content.digest, &error)))
        return fail_with_code(err, ERROR_SYSTEM, "%s", error->message);
    if (content.kind == CONTENT_DIRECTORY)
        return list_entries(value_feed_get_arena(feed), path->str, bytes, values, err);
    size_t size = 0;
    char *data = g_bytes_unref_to_data(g_steal_pointer(&bytes), &size);
    g_autofree char *text = g_realloc(data, size + 1);
    text[size] = '\0';
    return value_table_parse(value_feed_get_arena(feed),
                             &(TableText){.path = path->str, .text = text, .size = size}, values, err);
}

static void add_output_values(void *unused G_GNUC_UNUSED, ValueFeed *feed, uint32_t task G_GNUC_UNUSED,
                              uint32_t value G_GNUC_UNUSED, IndexList instances)
{
    if (instances.count == 0) { /* the producer is excluded */
        value_feed_close(feed, NO_INDEX);
        return;
    }
    const Run *run = value_feed_get_run(feed);
    uint32_t producer = instances.items[0];
    InstanceState state = run_get_state(run, producer);
    bool is_current = state == INSTANCE_CACHED || state == INSTANCE_RAN;
    g_autoptr(GArray) values = g_array_new(FALSE, FALSE, sizeof(Value));
    g_autoptr(GError) error = NULL;
    /* In a dry run, a producer that has to run gives its last known values. */
    if (run_get_result(run, producer) && state != INSTANCE_FAILED &&
        read_values(feed, producer, values, &error)) {
        value_feed_add(feed, (Value *)values->data, values->len, producer);
        value_feed_close(feed, producer);
    } else if (is_current && error && !g_error_matches(error, XPFLOW_ERROR, ERROR_TRANSIENT)) {
        g_autofree char *message = g_strdup_printf("cannot read the values of '%s': %s",
                                                   value_feed_get_param(feed)->name, error->message);
        value_feed_fail(feed, producer, message);
    } else {
        value_feed_defer(feed, producer);
    }
}

const ValueSource output_value_source = {.open = open_output, .on_final = add_output_values};
