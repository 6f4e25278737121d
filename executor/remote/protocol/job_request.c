#include "executor/remote/protocol/job_request.h"

#include "executor/remote/protocol/environment_message.h"
#include "executor/remote/protocol/snapshot.h"
#include "support/json_writer.h"
#include "support/shell_quote.h"

static const double MAX_BYTE_COUNT = 1e15, MAX_TIMEOUT_SECONDS = 1e10;

static bool is_staged(const char *path)
{
    return path[0] == ACTION_WORK[0];
}

static bool validate_utf8(const Job *job, GError **err)
{
    for (size_t i = 0; i < job->action->file_count; i++)
        if (!g_utf8_validate(job->action->files[i].path, -1, NULL))
            return fail(err, "a file of the input '%s' has a name that is not UTF-8",
                        job->action->files[i].name);
    const KeyValueList variables[] = {job->secrets, job->passed_env};
    for (size_t list = 0; list < G_N_ELEMENTS(variables); list++)
        for (size_t i = 0; i < variables[list].count; i++)
            if (!g_utf8_validate(variables[list].items[i].value, -1, NULL))
                return fail(err, "the value of the variable %s is not UTF-8", variables[list].items[i].name);
    return !job->action->command || g_utf8_validate(job->action->command, -1, NULL) ||
           fail(err, "the task's command is not UTF-8");
}

static void write_variables(GString *json, const char *key, KeyValueList variables)
{
    json_open_container(json, key, '{');
    for (size_t i = 0; i < variables.count; i++)
        json_append_string_member(json, variables.items[i].name, variables.items[i].value);
    g_string_append_c(json, '}');
}

bool job_request_write(GString *json, const Job *job, const CoordinatorId *coordinator_id, GError **err)
{
    protocol_write_number(json, "protocol", PROTOCOL_VERSION);
    json_append_string_member(json, "key", digest_format_hex(&job->key).text);
    json_append_string_member(json, "project", coordinator_id->project);
    json_append_string_member(json, "session", coordinator_id->session);
    protocol_write_number(json, "edition", coordinator_id->generation);
    json_append_key(json, "action");
    action_write_json(job->action, json);
    json_open_container(json, "sources", '[');
    for (const ActionFile *file = job->action->files; file < job->action->files + job->action->file_count;
         file++) {
        json_append_comma(json);
        json_append_string(json, is_staged(file->path) ? NULL : file->source);
    }
    g_string_append_c(json, ']');
    json_open_container(json, "masks", '[');
    for (size_t i = 0; i < job->action->file_count; i++) {
        json_append_comma(json);
        g_string_append_printf(json, "%u", job->action->files[i].mask);
    }
    g_string_append_c(json, ']');
    environment_message_write(json, job->action->environment);
    write_variables(json, "secrets", job->secrets);
    write_variables(json, "passed_env", job->passed_env);
    protocol_write_number(json, "cpus", job->needs.cpus);
    protocol_write_number(json, "gpus", job->needs.gpus);
    protocol_write_number(json, "memory", (double)job->needs.memory);
    protocol_write_number(json, "threads", job->thread_count);
    protocol_write_number(json, "timeout", job->timeout_seconds);
    protocol_write_number(json, "grace_period", job->grace_seconds);
    protocol_write_boolean(json, "observe", job->should_trace);
    protocol_write_boolean(json, "runs_commands", job->runs_commands);
    protocol_write_string(json, "definition", job->workflow_path);
    return validate_utf8(job, err);
}

static bool read_pairs(JobRequest *job_request, const json_t *object, const char *key, KeyValueList *pairs,
                       GError **err)
{
    json_t *fields = json_object_get(object, key), *value = NULL;
    if (fields && !json_is_object(fields))
        return fail(err, "'%s' must map names to strings", key);
    KeyValue *items = ARENA_NEW(&job_request->arena, KeyValue, json_object_size(fields));
    *pairs = (KeyValueList){items, 0};
    const char *name = NULL;
    json_object_foreach(fields, name, value) {
        if (!json_is_string(value))
            return fail(err, "'%s' must map names to strings", key);
        items[pairs->count++] = (KeyValue){name, json_string_value(value)};
    }
    return true;
}

static bool is_safe_path(const char *path)
{
    return is_safe_relative_path(path) && !strstr(path, ACTION_WORK);
}

static bool is_safe_staged_path(const char *path)
{
    return g_str_has_prefix(path, ACTION_INPUTS "/") && is_safe_path(path + strlen(ACTION_INPUTS "/"));
}

static bool read_input_file(const json_t *object, const json_t *source, ActionFile *file, GError **err)
{
    const char *kind = "";
    *file = (ActionFile){.name = json_string_value(json_object_get(object, "name")),
                         .path = json_string_value(json_object_get(object, "path")),
                         .is_stored = true};
    if (!file->name || !file->path || !protocol_read_string(object, "kind", &kind, NULL) ||
        strlen(kind) != 1 ||
        !digest_parse_hex(json_string_value(json_object_get(object, "digest")), &file->content.digest))
        return fail(err, "each of 'files' needs a name, a path, a kind and a digest");
    file->content.kind = kind[0];
    if (!file_digest_is_file(&file->content) && kind[0] != CONTENT_DIRECTORY)
        return fail(err, "the input '%s' is of an unknown kind", file->name);
    if (!is_staged(file->path))
        file->source = json_is_string(source) ? json_string_value(source) : file->path;
    return (file->source ? protocol_is_project_path(file->source) : is_safe_staged_path(file->path)) ||
           fail(err, "the path of the input '%s' is outside its directory", file->name);
}

static bool check_paths(const Action *action, GError **err)
{
    for (const KeyValue *output = action->outputs.items;
         output < action->outputs.items + action->outputs.count; output++) {
        g_autofree char *path =
            g_strndup(output->value, strlen(output->value) - g_str_has_suffix(output->value, "/"));
        if (!is_safe_path(path))
            return fail(err, "the path of the output '%s' is outside its directory", output->name);
    }
    for (size_t i = 0; i < action->generated_files.count; i++)
        if (!is_safe_staged_path(action->generated_files.items[i].name))
            return fail(err, "a path in 'texts' is outside its directory");
    return true;
}

static bool read_ignore_patterns(JobRequest *job_request, const json_t *action, GError **err)
{
    const json_t *list = json_object_get(action, "ignore");
    if (!list)
        return true;
    size_t count = json_array_size(list);
    const char **patterns = ARENA_NEW(&job_request->arena, const char *, count + 1);
    patterns[count] = NULL;
    for (size_t i = 0; i < count; i++)
        patterns[i] = json_string_value(json_array_get(list, i));
    job_request->action.ignore = patterns;
    return (json_is_array(list) && g_strv_length((char **)patterns) == count) ||
           fail(err, "'ignore' must be a list of strings");
}

static bool read_action(JobRequest *job_request, GError **err)
{
    const json_t *json = json_object_get(job_request->json, "action");
    const json_t *files = json_object_get(json, "files"),
                 *sources = json_object_get(job_request->json, "sources");
    Action *action = &job_request->action;
    if (json_integer_value(json_object_get(json, "format")) != 1 || !json_is_array(files))
        return fail(err, "'action' must be an object of format 1, with a list of 'files'");
    if (!protocol_read_string(json, "command", &action->command, err) ||
        !protocol_read_string(json, "shell", &action->shell, err) ||
        !protocol_read_string(json, "builtin", &action->builtin, err) ||
        !protocol_read_string(json, "version", &action->version, err) ||
        !protocol_read_string(json, "identity", &action->identity, err) ||
        !protocol_read_string(json, "checkpoint_seed", &action->checkpoint_seed, err) ||
        !protocol_read_string(json, "checkpoint_output", &action->checkpoint_output, err) ||
        !read_ignore_patterns(job_request, json, err) ||
        !environment_message_read(job_request->json, &job_request->arena, &action->environment, err) ||
        !read_pairs(job_request, json, "arguments", &action->arguments, err) ||
        !read_pairs(job_request, json, "env", &action->env, err) ||
        !read_pairs(job_request, json, "passed_env", &action->passed_env, err) ||
        !read_pairs(job_request, json, "outputs", &action->outputs, err) ||
        !read_pairs(job_request, json, "texts", &action->generated_files, err))
        return false;
    action->has_checkpoint = json_is_true(json_object_get(json, "checkpoint"));
    if (!action->command == !action->builtin || (action->builtin && !action->version))
        return fail(err, "an action needs either a command, or a builtin and its version");
    ActionFile *input_files = ARENA_NEW(&job_request->arena, ActionFile, json_array_size(files));
    for (action->files = input_files; action->file_count < json_array_size(files); action->file_count++)
        if (!read_input_file(json_array_get(files, action->file_count),
                             json_array_get(sources, action->file_count), &input_files[action->file_count],
                             err))
            return false;
    const json_t *masks = json_object_get(job_request->json, "masks");
    for (size_t i = 0; i < action->file_count; i++)
        input_files[i].mask = (mode_t)json_integer_value(json_array_get(masks, i)) & MASK_OWNER_ONLY;
    return check_paths(action, err);
}

static bool validate_responses(GBytes *responses, GError **err)
{
    EntryReader reader = entry_reader_open(responses);
    for (Entry entry; entry_reader_next(&reader, &entry);) {
        if (entry.tag == ENTRY_METADATA)
            continue;
        bool is_child = entry.tag == RESPONSE_CHILD;
        if (!is_child && !protocol_is_query_tag(entry.tag))
            return fail(err, "'answers' has an entry with an unknown tag");
        if (is_child ? !is_safe_relative_path(entry.path) || strchr(entry.path, '/')
                     : !protocol_is_project_path(entry.path))
            return fail(err, "a path in 'answers' is outside its directory");
    }
    return reader.remaining_size == 0 || fail(err, "'answers' is malformed");
}

static bool read_job(JobRequest *job_request, GError **err)
{
    const json_t *json = job_request->json;
    Job *job = &job_request->job;
    double cpus = 1, gpus = 0, memory = 0, threads = 1, generation = 0;
    if (!protocol_read_number(json, "cpus", 0, PROTOCOL_MAX_CPUS, &cpus, err) ||
        !protocol_read_number(json, "gpus", 0, PROTOCOL_MAX_CPUS, &gpus, err) ||
        !protocol_read_number(json, "memory", 0, MAX_BYTE_COUNT, &memory, err) ||
        !protocol_read_number(json, "threads", 0, PROTOCOL_MAX_CPUS, &threads, err) ||
        !protocol_read_number(json, "timeout", 0, MAX_TIMEOUT_SECONDS, &job->timeout_seconds, err) ||
        !protocol_read_number(json, "grace_period", 0, MAX_TIMEOUT_SECONDS, &job->grace_seconds, err) ||
        !protocol_read_number(json, "edition", 0, UINT32_MAX, &generation, err) ||
        !protocol_read_string(json, "definition", &job->workflow_path, err) ||
        !read_pairs(job_request, json, "passed_env", &job->passed_env, err) ||
        !protocol_read_bytes(json, "input_metadata", &job_request->input_metadata, err) ||
        !validate_responses(job_request->input_metadata, err) ||
        !protocol_read_string(json, "checkpoint_id", &job_request->checkpoint_id, err) ||
        !protocol_read_bytes(json, "checkpoint_files", &job_request->checkpoint_manifest, err) ||
        !manifest_validate(job_request->checkpoint_manifest, err) ||
        !read_pairs(job_request, json, "secrets", &job->secrets, err))
        return false;
    job->needs = (Resources){(uint32_t)cpus, (uint32_t)gpus, (uint64_t)memory};
    job->thread_count = (uint32_t)threads;
    job->should_trace = json_is_true(json_object_get(json, "observe"));
    job->runs_commands = json_is_true(json_object_get(json, "runs_commands"));
    job_request->coordinator_id =
        (CoordinatorId){json_string_value(json_object_get(json, "project")),
                        json_string_value(json_object_get(json, "session")), (uint32_t)generation};
    return (protocol_is_valid_id(job_request->coordinator_id.project) &&
            protocol_is_valid_id(job_request->coordinator_id.session)) ||
           fail(err, "'project' and 'session' must be ids: up to %d letters, digits, - and _",
                PROTOCOL_MAX_ID_LENGTH);
}

static JobRequest *job_request_new(json_t *message)
{
    JobRequest *job_request = g_new0(JobRequest, 1);
    job_request->json = json_incref(message);
    job_request->job.action = &job_request->action;
    job_request->job.grace_seconds = DEFAULT_GRACE_SECONDS;
    return job_request;
}

static JobRequest *compute_job_key(JobRequest *job_request)
{
    job_request->job.key = action_compute_key(&job_request->action);
    return job_request;
}

JobRequest *job_request_read(json_t *message, GError **err)
{
    g_autoptr(JobRequest) job_request = job_request_new(message);
    if (!read_action(job_request, err) || !read_job(job_request, err) ||
        !protocol_check_version(message, "coordinator", err))
        return NULL;
    /* A field of the action that this worker does not know would otherwise be dropped silently. */
    const char *expected_key = json_string_value(json_object_get(message, "key"));
    compute_job_key(job_request);
    if (!expected_key || g_str_equal(expected_key, digest_format_hex(&job_request->job.key).text))
        return g_steal_pointer(&job_request);
    error_set(err, ERROR_INPUT,
              "'key' is not the digest of 'action' as this worker reads it; install the same version of "
              "xpflow on both machines");
    return NULL;
}

static bool quote_arguments(const char *command, GString *quoted, GError **err)
{
    g_auto(GStrv) arguments = NULL;
    g_autoptr(GError) error = NULL;
    if (!g_shell_parse_argv(command, NULL, &arguments, &error))
        return fail(err, "'command' cannot be split into words: %s", error->message);
    g_string_assign(quoted, "exec");
    for (char **argument = arguments; *argument; argument++)
        shell_append_quoted(g_string_append_c(quoted, ' '), *argument);
    return true;
}

JobRequest *job_request_read_xperimentor(json_t *message, GError **err)
{
    const char *command = json_string_value(json_object_get(message, "command"));
    if (!command) {
        error_set(err, ERROR_INPUT, "'command' must be a string");
        return NULL;
    }
    g_autoptr(GString) code = g_string_new(command);
    if (json_is_false(json_object_get(message, "shell")) && !quote_arguments(command, code, err))
        return NULL;
    JobRequest *job_request = job_request_new(message);
    g_autofree char *identity = g_uuid_string_random();
    job_request->action.command = arena_strdup(&job_request->arena, code->str);
    job_request->action.identity = arena_strdup(&job_request->arena, identity);
    job_request->job.needs.cpus = job_request->job.thread_count = 1;
    job_request->coordinator_id = (CoordinatorId){.project = "", .session = job_request->action.identity};
    return compute_job_key(job_request);
}

void job_request_free(JobRequest *job_request)
{
    if (!job_request)
        return;
    json_decref(job_request->json);
    g_bytes_unref(job_request->input_metadata);
    g_bytes_unref(job_request->checkpoint_manifest);
    arena_clear(&job_request->arena);
    g_free(job_request);
}

void poll_request_write(GString *json, const PollRequest *poll_request)
{
    protocol_write_number(json, "wait", poll_request->wait_seconds);
    protocol_write_number(json, "stdout", (double)poll_request->log_offsets[0]);
    protocol_write_number(json, "stderr", (double)poll_request->log_offsets[1]);
    protocol_write_number(json, "round", poll_request->round);
    protocol_write_bytes(json, "answers", poll_request->responses);
    protocol_write_boolean(json, "cancel", poll_request->should_cancel);
    protocol_write_string(json, "checkpoint_id", poll_request->checkpoint_id);
    if (poll_request->snapshot_number)
        protocol_write_number(json, "snapshot", poll_request->snapshot_number);
}

bool poll_request_read(const json_t *message, PollRequest *poll_request, GError **err)
{
    double stdout_offset = 0, stderr_offset = 0, round = 0, snapshot_number = 0;
    *poll_request = (PollRequest){.should_cancel = json_is_true(json_object_get(message, "cancel"))};
    if (!protocol_read_number(message, "wait", 0, PROTOCOL_MAX_WAIT_SECONDS, &poll_request->wait_seconds,
                              err) ||
        !protocol_read_number(message, "stdout", 0, MAX_BYTE_COUNT, &stdout_offset, err) ||
        !protocol_read_number(message, "stderr", 0, MAX_BYTE_COUNT, &stderr_offset, err) ||
        !protocol_read_number(message, "round", 0, UINT32_MAX, &round, err) ||
        !protocol_read_number(message, "snapshot", 0, UINT32_MAX, &snapshot_number, err) ||
        !protocol_read_string(message, "checkpoint_id", &poll_request->checkpoint_id, err) ||
        !protocol_read_bytes(message, "answers", &poll_request->responses, err))
        return false;
    poll_request->log_offsets[0] = (uint64_t)stdout_offset;
    poll_request->log_offsets[1] = (uint64_t)stderr_offset;
    poll_request->round = (uint32_t)round;
    poll_request->snapshot_number = (uint32_t)snapshot_number;
    return validate_responses(poll_request->responses, err);
}

void poll_request_clear(PollRequest *poll_request)
{
    g_clear_pointer(&poll_request->responses, g_bytes_unref);
}
