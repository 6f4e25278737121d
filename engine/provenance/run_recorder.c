#include "engine/provenance/run_recorder.h"

#include "engine/cache/dependency_validator.h"
#include "engine/cache/source_archive.h"
#include "engine/provenance/source_archiver.h"
#include "engine/provenance/source_recovery.h"
#include "engine/provenance/workflow_secrets.h"
#include "engine/workflow/graph_growth.h"
#include "executor/environment/environment.h"
#include "support/json_writer.h"

/* A larger image is not copied into the store: its environment has a copy. */
enum { MAX_STORED_IMAGE_BYTES = 256 << 20 };

struct RunRecorder {
    Project *project;
    const Workflow *workflow;
    int64_t run_id;
    unsigned source_version; /* see source_files_visit_new() */
    GMutex git_lock;         /* over `git_thread` */
    GThread *git_thread;
    GitStatus git;
    SourceArchiver *archiver;
    KeyValueList secrets;
    SecretSet *secret_set;
    Arena arena;
};

static void append_value(GString *json, const Value *value)
{
    json_append_comma(json);
    if (value->fields.count == 0) {
        json_append_string(json, value->text);
        return;
    }
    g_string_append_c(json, '{');
    for (size_t i = 0; i < value->fields.count; i++)
        json_append_string_member(json, value->fields.items[i].name, value->fields.items[i].value);
    g_string_append_c(json, '}');
}

/* The workflow text does not determine the values: a param may list the files that existed during the run. */
static Digest store_params(const RunRecorder *recorder, const Graph *graph)
{
    const Workflow *workflow = recorder->workflow;
    g_autoptr(GString) json = g_string_new("{");
    for (const Param *param = workflow->params; param < workflow->params + workflow->param_count; param++) {
        json_append_key(json, param->name);
        g_string_append_c(json, '[');
        for (uint32_t i = 0; i < param->count; i++)
            append_value(json, &param->values[i]);
        g_autoptr(GPtrArray) late_values =
            graph && param->late ? graph_list_late_values(graph, (uint32_t)(param - workflow->params)) : NULL;
        for (guint i = 0; late_values && i < late_values->len; i++)
            append_value(json, late_values->pdata[i]);
        g_string_append_c(json, ']');
    }
    g_string_append_c(json, '}');
    g_autofree char *masked = secret_set_mask_json(recorder->secret_set, json->str);
    return source_archive_store_bytes(recorder->project->db, masked, strlen(masked));
}

static gpointer read_git_in_background(gpointer data)
{
    RunRecorder *recorder = data;
    read_git_status(recorder->project->root, &recorder->git);
    return NULL;
}

static bool store_definition(Project *project, const Workflow *workflow, const SecretSet *secrets,
                             Digest *digest, GError **err)
{
    g_autofree char *text = g_strndup(workflow->text, workflow->size);
    g_autofree char *masked = secret_set_mask_text(secrets, text);
    bool has_secret = !g_str_equal(masked, text);
    mode_t mask = has_secret ? MASK_OWNER_ONLY : permissions_get_copy_mask(workflow->file, PROJECT_STORE);
    if (!store_put_masked_bytes(project->store, workflow->text, workflow->size, mask, digest, err))
        return false;
    if (has_secret)
        source_archive_mark_secret(project->db, digest, masked);
    source_archive_restrict_index(project, workflow->file);
    return true;
}

static bool record_source_file(void *user, const char *name, const char *path, GBytes *contents)
{
    const RunRecorder *recorder = user;
    Digest digest = compute_bytes_digest(contents);
    source_archiver_add_definition(recorder->archiver, path, contents, &digest);
    history_add_run_source(recorder->project->db, recorder->run_id, name, &digest);
    return true;
}

static void record_source_files(RunRecorder *recorder)
{
    source_files_visit_new(recorder->workflow->source_files, &recorder->source_version, record_source_file,
                           recorder);
}

RunRecorder *run_recorder_start(Project *project, const Workflow *workflow, const RunRequest *request,
                                GError **err)
{
    g_auto(Arena) arena = {0};
    KeyValueList secrets = read_workflow_secrets(workflow, &arena);
    g_autoptr(SecretSet) secret_set = secret_set_new(secrets);
    Digest definition;
    if (!store_definition(project, workflow, secret_set, &definition, err))
        return NULL;
    g_autoptr(GString) json = g_string_new("{");
    json_append_strings_member(json, "sets", request->sets);
    json_append_strings_member(json, "recipes", request->recipes);
    json_append_strings_member(json, "targets", request->targets);
    if (request->scope)
        json_append_strings_member(json, "scope", request->scope);
    g_string_append_c(json, '}');
    RunRecorder *recorder = g_new(RunRecorder, 1);
    *recorder = (RunRecorder){.project = project,
                              .workflow = workflow,
                              .secrets = secrets,
                              .secret_set = g_steal_pointer(&secret_set),
                              .arena = arena};
    arena = (Arena){0};
    recorder->git_thread = g_thread_new("git", read_git_in_background, recorder);
    recorder->archiver = source_archiver_new(project, &recorder->git, recorder->secret_set);
    Digest params = store_params(recorder, NULL);
    g_autofree char *masked_request = secret_set_mask_json(recorder->secret_set, json->str);
    GRecMutexLocker *transaction = db_defer_commits(project->db);
    recorder->run_id =
        history_insert_run(project->db, &(NewRun){workflow->name, workflow->file, project->root,
                                                  masked_request, definition, params});
    /* Before the row is committed, since a running row without this lock means a killed run. */
    lock_file_try_acquire(project->lock_fd, lock_file_get_run_offset(recorder->run_id), LOCK_SHARED);
    g_rec_mutex_locker_free(transaction);
    if (!recorder->run_id && !db_commit(project->db, err)) {
        run_recorder_finish(recorder, "failed", &(RunTotals){0});
        return NULL;
    }
    record_source_files(recorder);
    return recorder;
}

int64_t run_recorder_get_run_id(const RunRecorder *recorder)
{
    return recorder->run_id;
}

KeyValueList run_recorder_get_secrets(const RunRecorder *recorder)
{
    return recorder->secrets;
}

char *run_recorder_format_action(const RunRecorder *recorder, const Action *action)
{
    const SecretSet *secrets = recorder->secret_set;
    if (!secrets)
        return action_format_json(action);
    /* Short values stay in the paths, which the lineage needs. */
    g_autoptr(GPtrArray) strings = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *command = secret_set_mask_text(secrets, action->command);
    g_autofree KeyValue *variables = g_new(KeyValue, action->env.count);
    for (size_t i = 0; i < action->env.count; i++) {
        g_ptr_array_add(strings, secret_set_mask_text(secrets, action->env.items[i].value));
        variables[i] = (KeyValue){action->env.items[i].name, strings->pdata[i]};
    }
    Action masked = *action;
    masked.command = command;
    masked.env.items = variables;
    g_autofree char *json = action_format_json(&masked);
    return secret_set_mask_string(secrets, json);
}

void run_recorder_wait_for_git(RunRecorder *recorder)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recorder->git_lock);
    if (!recorder->git_thread)
        return;
    g_thread_join(g_steal_pointer(&recorder->git_thread));
    const GitStatus *git = &recorder->git;
    if (!git->repository)
        return;
    Db *db = recorder->project->db;
    const GByteArray *deleted_entries = git->deleted_files;
    Digest deleted = deleted_entries->len
                         ? source_archive_store_bytes(db, deleted_entries->data, deleted_entries->len)
                         : (Digest){0};
    history_set_git_state(db, recorder->run_id,
                          &(RunGitState){git->commit, git->branch, git->remote, git->prefix, git->error,
                                         git->is_dirty, deleted_entries->len ? &deleted : NULL});
}

char *run_recorder_format_git_warning(const RunRecorder *recorder)
{
    const GitStatus *git = &recorder->git;
    return git->error ? g_strdup_printf("cannot read the git repository in %s, so this run records no commit "
                                        "and copies no source files: %s",
                                        repository_get_root(git->repository), git->error)
                      : NULL;
}

void run_recorder_add_late_values(const RunRecorder *recorder, const Graph *graph)
{
    if (!graph->growth)
        return;
    Digest params = store_params(recorder, graph);
    history_set_run_params(recorder->project->db, recorder->run_id, &params);
}

void run_recorder_finish(RunRecorder *recorder, const char *status, const RunTotals *totals)
{
    run_recorder_wait_for_git(recorder);
    record_source_files(recorder);
    history_finish_run(recorder->project->db, recorder->run_id, status, totals);
    source_archiver_free(recorder->archiver);
    clear_git_status(&recorder->git);
    secret_set_free(recorder->secret_set);
    arena_clear(&recorder->arena);
    g_free(recorder);
}

int64_t run_recorder_start_attempt(RunRecorder *recorder, const AttemptStart *start)
{
    record_source_files(recorder); /* a lookup reads config inputs */
    g_autofree char *params = secret_set_mask_json(recorder->secret_set, start->params);
    g_autofree char *reason = secret_set_mask_text(recorder->secret_set, start->reason);
    g_autofree char *command = secret_set_mask_text(recorder->secret_set, start->command);
    return history_insert_attempt(
        recorder->project->db, recorder->run_id,
        &(AttemptStart){start->task, start->path, params, reason, command, start->number, start->key});
}

/* `xpflow accept` needs the dependencies of a failed attempt. */
static void store_attempt_dependencies(const RunRecorder *recorder, int64_t attempt,
                                       const JobResult *job_result)
{
    g_autoptr(DependencyValidator) validator = dependency_validator_new(recorder->project);
    history_set_attempt_dependencies(recorder->project->db, attempt,
                                     dependency_validator_store_set(validator, job_result->project_deps),
                                     dependency_validator_store_set(validator, job_result->system_deps));
}

void run_recorder_finish_attempt(RunRecorder *recorder, int64_t attempt, const char *state,
                                 const JobResult *job_result)
{
    g_autofree char *message = secret_set_mask_text(recorder->secret_set, job_result->message);
    history_finish_attempt(recorder->project->db, attempt, state, message, job_result);
    if (job_result->status == JOB_FAILED && job_result->system_deps)
        store_attempt_dependencies(recorder, attempt, job_result);
}

void run_recorder_add_environment(RunRecorder *recorder, const Environment *environment)
{
    Project *project = recorder->project;
    for (const ActionFile *file = environment->files; file < environment->files + environment->file_count;
         file++) {
        history_add_run_source(project->db, recorder->run_id, file->source, &file->content.digest);
        if (has_source_copy(project, &file->content.digest) && !recorder->secret_set)
            continue;
        struct stat status;
        if (stat(file->source, &status) != 0 || status.st_size > MAX_STORED_IMAGE_BYTES)
            continue;
        g_autoptr(GBytes) contents = read_unchanged_file(file->source, &file->content.digest);
        if (contents)
            source_archiver_add_definition(recorder->archiver, file->source, contents, &file->content.digest);
        else if (!has_source_copy(project, &file->content.digest)) /* a failure loses only the copy */
            store_put_path(project->store, file->source, STORE_COPY, &(FileDigest){0}, NULL);
    }
}

void run_recorder_add_result(RunRecorder *recorder, const Job *job, const JobResult *job_result,
                             const Result *result)
{
    /* The git status was read at the start of the run, and a file may have been edited since. */
    if (source_archiver_add_result(recorder->archiver, job, job_result, result))
        history_mark_run_dirty(recorder->project->db, recorder->run_id);
}
