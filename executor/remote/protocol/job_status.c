#include "executor/remote/protocol/job_status.h"

#include "executor/checkpoint/read_log.h"
#include "executor/trace/paths.h"
#include "support/json_writer.h"

#include <limits.h>

static const double MAX_QUANTITY = 1e18, MAX_SECONDS = 1e10;
enum { MAX_MESSAGE_LENGTH = 4000 };

static const char *const status_names[] = {
    [JOB_DONE] = "done", [JOB_FAILED] = "failed", [JOB_CANCELLED] = "cancelled", [JOB_LOST] = "lost"};

void remote_result_write(GString *json, const RemoteResult *remote_result)
{
    const JobResult *job_result = remote_result->job_result;
    json_open_container(json, "outcome", '{');
    protocol_write_number(json, "protocol", PROTOCOL_VERSION);
    json_append_string_member(json, "status", status_names[job_result->status]);
    protocol_write_number(json, "exit_code", job_result->exit_code);
    protocol_write_string(json, "message", job_result->message);
    protocol_write_string(json, "disturbed", job_result->modified_input);
    protocol_write_string(json, "uncacheable", job_result->uncacheable_reason);
    protocol_write_boolean(json, "altered_input", job_result->task_modified_input);
    protocol_write_boolean(json, "coarse", job_result->is_untraced);
    protocol_write_number(json, "slot", job_result->slot);
    protocol_write_number(json, "seconds", job_result->seconds);
    protocol_write_number(json, "cpu_seconds", job_result->cpu_seconds);
    protocol_write_number(json, "peak_memory", (double)job_result->peak_memory);
    protocol_write_string(json, "packages", job_result->packages);
    protocol_write_bytes(json, "outputs", job_result->outputs);
    protocol_write_bytes(json, "project", job_result->project_deps);
    protocol_write_bytes(json, "surroundings", job_result->system_deps);
    protocol_write_bytes(json, "side_outputs", job_result->side_outputs);
    protocol_write_bytes(json, "listed_paths", job_result->listed_paths);
    protocol_write_bytes(json, "modified_inputs", job_result->modified_inputs);
    protocol_write_boolean(json, "read_only_old_contents", job_result->read_only_old_contents);
    protocol_write_bytes(json, "changes", remote_result->changes);
    protocol_write_string(json, "home", remote_result->home);
    protocol_write_bytes(json, "sought", remote_result->missing_paths);
    protocol_write_bytes(json, "remains", remote_result->partial_outputs);
    g_string_append_c(json, '}');
}

void remote_result_list_contents(const RemoteResult *remote_result, GArray *contents)
{
    Entry entry;
    for (EntryReader reader = entry_reader_open(remote_result->job_result->outputs);
         entry_reader_next(&reader, &entry);)
        g_array_append_val(contents, entry.content);
    for (EntryReader reader = entry_reader_open(remote_result->partial_outputs);
         entry_reader_next(&reader, &entry);)
        g_array_append_val(contents, entry.content);
    for (EntryReader reader = entry_reader_open(remote_result->changes); entry_reader_next(&reader, &entry);)
        if ((entry.tag == CHANGE_WRITE || entry.tag == CHANGE_APPEND) && file_digest_is_file(&entry.content))
            g_array_append_val(contents, entry.content);
}

void remote_result_clear(RemoteResult *remote_result)
{
    job_result_free(remote_result->job_result);
    g_bytes_unref(remote_result->changes);
    g_bytes_unref(remote_result->missing_paths);
    g_bytes_unref(remote_result->partial_outputs);
    g_free(remote_result->home);
    *remote_result = (RemoteResult){0};
}

void snapshot_write(GString *json, const Snapshot *snapshot)
{
    json_open_container(json, "snapshot", '{');
    protocol_write_number(json, "number", snapshot->number);
    protocol_write_bytes(json, "files", snapshot->manifest);
    protocol_write_bytes(json, "reads", snapshot->reads);
    protocol_write_string(json, "home", snapshot->home);
    g_string_append_c(json, '}');
}

static bool is_storable(const Entry *entry)
{
    return file_digest_is_file(&entry->content) || entry->content.kind == CONTENT_DIRECTORY;
}

static bool is_valid_query(const Entry *entry)
{
    return protocol_is_query_tag(entry->tag) && protocol_is_project_path(entry->path);
}

static bool is_writable_path(const Entry *entry)
{
    return protocol_is_project_path(entry->path) && !g_str_equal(entry->path, ".") &&
           !is_path_within(entry->path, ".git");
}

static bool is_valid_change(const Entry *entry)
{
    switch (entry->tag) {
    case ENTRY_METADATA:
        return true;
    case CHANGE_EXPECT:
        return is_writable_path(entry);
    case CHANGE_APPEND:
        return is_writable_path(entry) && file_digest_is_file(&entry->content);
    case CHANGE_WRITE:
    case CHANGE_REMOVE:
        return is_writable_path(entry) && (is_storable(entry) || entry->content.kind == CONTENT_OTHER);
    default:
        return false;
    }
}

static bool has_project_path(const Entry *entry)
{
    return protocol_is_project_path(entry->path);
}

/* True if `path` is normalized: no empty or "." component, and ".." only at the start. */
static bool is_normalized_path(const char *path)
{
    if (is_project_relative_path(path))
        return protocol_is_project_path(path);
    const char *rest = path + (path[0] == '/');
    while (path[0] != '/' && is_path_within(rest, ".."))
        rest += rest[2] ? 3 : 2;
    return strlen(path) < PATH_MAX && (!*rest || is_safe_relative_path(rest));
}

static bool is_valid_dependency(const Entry *entry)
{
    if (!is_storable(entry) && entry->content.kind != CONTENT_MISSING && entry->content.kind != CONTENT_OTHER)
        return false;
    if (!dependency_tag_has_path(entry->tag))
        return *entry->path && !strchr(entry->path, '/') && strlen(entry->path) <= NAME_MAX;
    return dependency_tag_is_valid(entry->tag) && is_normalized_path(entry->path);
}

static bool has_normalized_path(const Entry *entry)
{
    return is_normalized_path(entry->path);
}

static bool is_valid_read(const Entry *entry)
{
    return dependency_tag_is_valid(entry->tag)
               ? is_valid_dependency(entry)
               : read_log_tag_is_valid(entry->tag) && has_normalized_path(entry);
}

static bool is_directory(const Entry *entry)
{
    return entry->content.kind == CONTENT_DIRECTORY;
}

static bool read_entries(const json_t *object, const char *key, bool (*is_valid)(const Entry *),
                         GBytes **list, GError **err)
{
    if (!protocol_read_bytes(object, key, list, err))
        return false;
    EntryReader reader = entry_reader_open(*list);
    for (Entry entry; entry_reader_next(&reader, &entry);)
        if (!is_valid(&entry))
            return fail(err, "'%s' has an entry that is not allowed there: %.200s", key, entry.path);
    return reader.remaining_size == 0 || fail(err, "'%s' is malformed", key);
}

static bool check_outputs(const JobResult *job_result, const Action *action, GError **err)
{
    EntryReader reader = entry_reader_open(job_result->outputs);
    for (size_t i = 0; job_result->status == JOB_DONE && i < action->outputs.count; i++) {
        Entry entry;
        const char *declared = action->outputs.items[i].value;
        if (!entry_reader_next(&reader, &entry) || entry.tag != ENTRY_DEFAULT ||
            !g_str_has_prefix(declared, entry.path) ||
            !g_str_equal(declared + strlen(entry.path), is_directory(&entry) ? "/" : "") ||
            !is_safe_relative_path(entry.path))
            return fail(err, "'outputs' does not have %s as it was declared", declared);
    }
    for (Entry sidecar; entry_reader_next(&reader, &sidecar);)
        if (job_result->status != JOB_DONE || sidecar.tag != ENTRY_SIDECAR ||
            !is_safe_relative_path(sidecar.path))
            return fail(err, "'outputs' has more than was declared");
    return reader.remaining_size == 0 || fail(err, "'outputs' has more than was declared");
}

static bool read_message_field(const json_t *object, const char *key, char **value, GError **err)
{
    const char *text = NULL;
    if (!protocol_read_string(object, key, &text, err))
        return false;
    *value = text ? g_utf8_make_valid(text, (gssize)strnlen(text, MAX_MESSAGE_LENGTH)) : NULL;
    return true;
}

static bool read_statistics(const json_t *json, JobResult *job_result, GError **err)
{
    double exit_code = -1, slot = 0, peak = 0;
    bool is_valid =
        protocol_read_number(json, "exit_code", -1, UINT8_MAX, &exit_code, err) &&
        protocol_read_number(json, "slot", 0, PROTOCOL_MAX_CPUS, &slot, err) &&
        protocol_read_number(json, "seconds", 0, MAX_SECONDS, &job_result->seconds, err) &&
        protocol_read_number(json, "cpu_seconds", 0, MAX_QUANTITY, &job_result->cpu_seconds, err) &&
        protocol_read_number(json, "peak_memory", 0, MAX_QUANTITY, &peak, err);
    job_result->packages = g_strdup(json_string_value(json_object_get(json, "packages")));
    job_result->exit_code = (int)exit_code;
    job_result->slot = (int)slot;
    job_result->peak_memory = (uint64_t)peak;
    job_result->task_modified_input = json_is_true(json_object_get(json, "altered_input"));
    job_result->is_untraced = json_is_true(json_object_get(json, "coarse"));
    job_result->read_only_old_contents = json_is_true(json_object_get(json, "read_only_old_contents"));
    return is_valid;
}

static bool read_remote_result(const json_t *json, const Action *action, RemoteResult *remote_result,
                               GError **err)
{
    JobResult *job_result = remote_result->job_result = job_result_new();
    const char *status = json_string_value(json_object_get(json, "status"));
    while (g_strcmp0(status, status_names[job_result->status]) != 0)
        if (job_result->status++ == JOB_LOST)
            return fail(err, "'status' must be done, failed, cancelled or lost");
    if (!read_statistics(json, job_result, err) ||
        !read_message_field(json, "message", &job_result->message, err) ||
        !read_message_field(json, "disturbed", &job_result->modified_input, err) ||
        !read_message_field(json, "uncacheable", &job_result->uncacheable_reason, err) ||
        !read_message_field(json, "home", &remote_result->home, err) ||
        !read_entries(json, "outputs", is_storable, &job_result->outputs, err) ||
        !read_entries(json, "project", is_valid_dependency, &job_result->project_deps, err) ||
        !read_entries(json, "surroundings", is_valid_dependency, &job_result->system_deps, err) ||
        !read_entries(json, "side_outputs", has_project_path, &job_result->side_outputs, err) ||
        !read_entries(json, "listed_paths", has_normalized_path, &job_result->listed_paths, err) ||
        !read_entries(json, "modified_inputs", has_normalized_path, &job_result->modified_inputs, err) ||
        !read_entries(json, "changes", is_valid_change, &remote_result->changes, err) ||
        !read_entries(json, "sought", is_valid_dependency, &remote_result->missing_paths, err) ||
        !read_entries(json, "remains", is_directory, &remote_result->partial_outputs, err))
        return false;
    if (job_result->status == JOB_DONE
            ? !job_result->outputs || !job_result->project_deps || !job_result->system_deps
            : !job_result->message)
        return fail(err, "an outcome needs either its outputs and dependencies, or a message");
    return check_outputs(job_result, action, err) && protocol_check_version(json, "worker", err);
}

static bool read_snapshot(const json_t *json, const Action *action, Snapshot *snapshot, GError **err)
{
    double number = 0;
    if (!protocol_read_number(json, "number", 1, UINT32_MAX, &number, err) ||
        !protocol_read_bytes(json, "files", &snapshot->manifest, err) ||
        !manifest_validate(snapshot->manifest, err) ||
        !read_entries(json, "reads", is_valid_read, &snapshot->reads, err) ||
        !read_message_field(json, "home", &snapshot->home, err))
        return false;
    snapshot->number = (uint32_t)number;
    return (action->has_checkpoint && snapshot->number && snapshot->manifest && snapshot->reads) ||
           fail(err, "a snapshot needs a number, files, reads, and an action with a checkpoint");
}

bool job_status_read(const json_t *message, const Action *action, JobStatus *job_status, GError **err)
{
    *job_status = (JobStatus){.missing = digest_array_new()};
    double round = 0;
    const json_t *remote_result = json_object_get(message, "outcome");
    if (!json_is_string(json_object_get(message, "state")))
        return fail(err, "'state' is missing");
    if (!protocol_read_digests(message, "missing", job_status->missing, err) ||
        !read_entries(message, "questions", is_valid_query, &job_status->queries, err) ||
        !protocol_read_number(message, "round", 0, UINT32_MAX, &round, err) ||
        !protocol_read_bytes(message, "stdout", &job_status->logs[0], err) ||
        !protocol_read_bytes(message, "stderr", &job_status->logs[1], err))
        return false;
    job_status->round = (uint32_t)round;
    job_status->is_stopping = json_is_true(json_object_get(message, "stopping"));
    const json_t *snapshot = json_object_get(message, "snapshot");
    if (!read_message_field(message, "snapshot_error", &job_status->snapshot_error, err) ||
        (snapshot && !read_snapshot(snapshot, action, &job_status->snapshot, err)))
        return false;
    return !remote_result || read_remote_result(remote_result, action, &job_status->remote_result, err);
}

void job_status_clear(JobStatus *job_status)
{
    g_clear_pointer(&job_status->missing, g_array_unref);
    g_clear_pointer(&job_status->queries, g_bytes_unref);
    g_clear_pointer(&job_status->logs[0], g_bytes_unref);
    g_clear_pointer(&job_status->logs[1], g_bytes_unref);
    g_clear_pointer(&job_status->snapshot_error, g_free);
    snapshot_clear(&job_status->snapshot);
    remote_result_clear(&job_status->remote_result);
}

void worker_capacity_write(GString *json, const WorkerCapacity *capacity)
{
    protocol_write_number(json, "protocol", PROTOCOL_VERSION);
    protocol_write_string(json, "version", capacity->version);
    protocol_write_string(json, "builtins", capacity->builtins_version);
    protocol_write_string(json, "host", capacity->host);
    protocol_write_number(json, "cpus", capacity->total.cpus);
    protocol_write_number(json, "gpus", capacity->total.gpus);
    protocol_write_number(json, "memory", (double)capacity->total.memory);
    protocol_write_number(json, "store", (double)capacity->store_size);
}

bool worker_capacity_read(const json_t *message, WorkerCapacity *capacity, GError **err)
{
    *capacity = (WorkerCapacity){.host = "", .version = "", .builtins_version = ""};
    double cpus = 0, gpus = 0, memory = 0, store = 0;
    if (!protocol_check_version(message, "worker", err))
        return false;
    bool is_valid = protocol_read_string(message, "host", &capacity->host, err) &&
                    protocol_read_string(message, "version", &capacity->version, err) &&
                    protocol_read_string(message, "builtins", &capacity->builtins_version, err) &&
                    protocol_read_number(message, "cpus", 1, PROTOCOL_MAX_CPUS, &cpus, err) &&
                    protocol_read_number(message, "gpus", 0, PROTOCOL_MAX_CPUS, &gpus, err) &&
                    protocol_read_number(message, "memory", 0, MAX_QUANTITY, &memory, err) &&
                    protocol_read_number(message, "store", 0, MAX_QUANTITY, &store, err);
    capacity->total = (Resources){(uint32_t)cpus, (uint32_t)gpus, (uint64_t)memory};
    capacity->store_size = (uint64_t)store;
    capacity->is_stopping = json_is_true(json_object_get(message, "stopping"));
    return is_valid;
}
