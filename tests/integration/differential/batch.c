#include "tests/integration/differential/batch.h"

#include "support/files.h"
#include "tests/integration/differential/file_operations.h"
#include "tests/integration/engine_support.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

typedef enum { RUN_FIRST, RUN_UNCHANGED, RUN_EDITED, RUN_FORCED } RunKind;

/* The copies of each program's files. A copy has the directories COPY/project/pN and COPY/external/pN. */
#define TRACED_COPY "traced"
#define REFERENCE_COPY "reference"
#define UNEDITED_COPY "unedited"
#define CLEAN_COPY "clean"

typedef struct {
    const GPtrArray *programs;
    const BatchOptions *options;
    TestProject *directory;
    ProgramResult *results;
    GPtrArray *outputs;         /* of each task's latest result */
    Observations *observations; /* of the latest execution of each task without xpflow */
} Batch;

static char *get_program_directory(const Batch *batch, const char *copy, const char *area, guint index)
{
    return g_strdup_printf("%s/%s/%s/p%u", batch->directory->root, copy, area, index);
}

/* Runs one phase in this process, and returns its output. */
static char *run_phase(const Batch *batch, const char *copy, guint index, ProgramPhase phase)
{
    g_autofree char *project = get_program_directory(batch, copy, "project", index);
    g_autofree char *external = get_program_directory(batch, copy, "external", index);
    g_autofree char *root = g_path_get_dirname(project);
    CHECK(phase != PHASE_SETUP ||
          (files_create_directory(project, NULL) && files_create_directory(external, NULL)));
    g_auto(Fd) previous_directory = open(".", O_PATH | O_CLOEXEC);
    CHECK(chdir(root) == 0);
    char *output = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&output, &size);
    const GPtrArray *operations = ((const Program *)batch->programs->pdata[index])->operations[phase];
    batch->observations[index] = run_file_operations(
        project + strlen(root) + 1, external, (char *const *)operations->pdata, operations->len, stream);
    CHECK(fclose(stream) == 0 && fchdir(previous_directory) == 0);
    return output;
}

static void append_tree(GString *snapshot, const char *path)
{
    struct stat status;
    CHECK(lstat(path, &status) == 0);
    g_autofree char *contents = S_ISLNK(status.st_mode)   ? g_file_read_link(path, NULL)
                                : S_ISREG(status.st_mode) ? files_read(path, NULL, NULL)
                                                          : g_strdup("");
    g_string_append_printf(snapshot, "%s %o %s\n", path, status.st_mode, contents);
    g_autoptr(GPtrArray) names = S_ISDIR(status.st_mode) ? files_list_directory(path) : NULL;
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *child = g_build_filename(path, names->pdata[i], NULL);
        append_tree(snapshot, child);
    }
}

static char *create_snapshot(const Batch *batch, const char *copy, guint index)
{
    g_autofree char *project = get_program_directory(batch, copy, "project", index);
    g_autofree char *external = get_program_directory(batch, copy, "external", index);
    GString *snapshot = g_string_new(NULL);
    append_tree(snapshot, project);
    append_tree(snapshot, external);
    return g_string_free(snapshot, FALSE);
}

static void write_workflow(const Batch *batch)
{
    g_autoptr(GString) text = g_string_new("tasks:\n");
    const char *interpreter = get_build_path("tests/file-operations");
    for (guint i = 0; i < batch->programs->len; i++) {
        g_autofree char *external = get_program_directory(batch, TRACED_COPY, "external", i);
        g_autofree char *operations = program_format_phase(batch->programs->pdata[i], PHASE_TASK);
        g_string_append_printf(text, "  - {id: p%u, outputs: {o: o}, command: '%s p%u %s%s > {out.o}'}\n", i,
                               interpreter, i, external, operations);
    }
    write_project_file(batch->directory, TRACED_COPY "/project/w.yaml", text->str);
}

static void set_fault(ProgramResult *result, Fault fault, const char *detail)
{
    result->fault = fault;
    result->detail = detail;
}

/* A program such as `stat f; create f` sees its own earlier run, so a forced run differs from its result even
 * without an edit. The result is stale if the forced run shows the edit. */
static bool is_output_without_edit(const Batch *batch, guint index, const char *output)
{
    g_free(run_phase(batch, UNEDITED_COPY, index, PHASE_SETUP));
    for (int count = batch->results[index].is_cached_unchanged ? 1 : 2; count > 0; count--)
        g_free(run_phase(batch, UNEDITED_COPY, index, PHASE_TASK));
    g_autofree char *unedited_output = run_phase(batch, UNEDITED_COPY, index, PHASE_TASK);
    return g_str_equal(unedited_output, output);
}

/* Finding a path that the previous run created is no difference; having to create one that it found is. */
static bool has_same_observations(Observations previous, Observations current)
{
    return previous.errno_hash == current.errno_hash && !(current.created_mask & ~previous.created_mask);
}

/* Deleting what the task itself created must rerun nothing, though a forced run may then see the rest of its
 * earlier run. Only two kinds of edit mean the same before the first run as after it: deletions, and those
 * that change nothing but what the task created, such as emptying a directory by removing and recreating it.
 */
static bool is_clean_output_after_deletion(const Batch *batch, guint index, const char *output)
{
    const GPtrArray *edits = ((const Program *)batch->programs->pdata[index])->operations[PHASE_EDIT];
    bool only_deletes = true, only_recreates = true;
    for (guint i = 0; i < edits->len; i++) {
        bool deletes =
            g_str_has_prefix(edits->pdata[i], "rmtree,") || g_str_has_prefix(edits->pdata[i], "remove,");
        only_deletes &= deletes;
        only_recreates &= deletes || g_str_has_prefix(edits->pdata[i], "mkdir,");
    }
    g_free(run_phase(batch, CLEAN_COPY, index, PHASE_SETUP));
    g_autofree char *files_before = create_snapshot(batch, CLEAN_COPY, index);
    g_free(run_phase(batch, CLEAN_COPY, index, PHASE_EDIT));
    g_autofree char *files_after = create_snapshot(batch, CLEAN_COPY, index);
    if (!only_deletes && !(only_recreates && g_str_equal(files_before, files_after)))
        return false;
    g_autofree char *clean_output = run_phase(batch, CLEAN_COPY, index, PHASE_TASK);
    return g_str_equal(clean_output, output);
}

static void check_execution(const Batch *batch, guint index, RunKind kind, const char *output,
                            const char *reason)
{
    ProgramResult *result = &batch->results[index];
    const char *previous_output = batch->outputs->pdata[index];
    Observations previous = batch->observations[index];
    g_autofree char *files_before =
        kind == RUN_UNCHANGED ? create_snapshot(batch, REFERENCE_COPY, index) : NULL;
    g_autofree char *expected = run_phase(batch, REFERENCE_COPY, index, PHASE_TASK);
    g_autofree char *files_after =
        kind == RUN_UNCHANGED ? create_snapshot(batch, REFERENCE_COPY, index) : NULL;
    if (!g_str_equal(output, expected))
        set_fault(result, FAULT_WRONG_OUTPUT,
                  test_format_string("run %d gave:\n%sexpected:\n%s", kind + 1, output, expected));
    else if (kind == RUN_UNCHANGED && has_same_observations(previous, batch->observations[index]) &&
             g_str_equal(output, previous_output) && g_str_equal(files_before, files_after))
        set_fault(result, FAULT_NEEDLESS_RERUN, test_format_string("reason: %s\n", reason));
    else if (kind == RUN_FORCED && result->is_cached_after_edit && !g_str_equal(output, previous_output) &&
             !is_output_without_edit(batch, index, output) &&
             !is_clean_output_after_deletion(batch, index, previous_output))
        set_fault(result, FAULT_STALE_RESULT,
                  test_format_string("cached:\n%sforced:\n%s", previous_output, output));
}

static void check_task(const Batch *batch, const json_t *task, RunKind kind)
{
    guint index = (guint)g_ascii_strtoull(json_string_value(json_object_get(task, "task")) + 1, NULL, 10);
    const char *state = json_string_value(json_object_get(task, "state"));
    const char *reason = json_string_value(json_object_get(task, "reason"));
    ProgramResult *result = &batch->results[index];
    if (result->fault)
        return;
    g_autofree char *path =
        g_strdup_printf("%s/" TRACED_COPY "/project/results/w/p%u/o", batch->directory->root, index);
    g_autofree char *output = files_read(path, NULL, NULL);
    bool is_cached = g_str_equal(state, "cached") && (kind == RUN_UNCHANGED || kind == RUN_EDITED);
    if (!output || (!is_cached && !g_str_equal(state, "ran")))
        set_fault(result, FAULT_FAILED_TASK, test_format_string("run %d: %s: %s\n", kind + 1, state, reason));
    else if (!is_cached)
        check_execution(batch, index, kind, output, reason);
    result->is_cached_unchanged |= is_cached && kind == RUN_UNCHANGED;
    result->is_cached_after_edit |= is_cached && kind == RUN_EDITED;
    g_free(batch->outputs->pdata[index]);
    batch->outputs->pdata[index] = g_steal_pointer(&output);
}

static void run_and_check(const Batch *batch, RunKind kind)
{
    g_autoptr(GString) options = g_string_new(batch->options->options);
    for (guint i = 0; kind == RUN_FORCED && i < batch->programs->len; i++)
        g_string_append_printf(options, " --force p%u", i);
    const CommandResult *command_result =
        run_shell(batch->directory, "cd " TRACED_COPY "/project && %s xpflow run w.yaml -q -k --json %s",
                  batch->options->variables, options->str);
    json_t *tasks = json_object_get(command_result->json, "tasks");
    CHECK_THAT(json_array_size(tasks) == batch->programs->len, "xpflow exited with %d:\n%s",
               command_result->status, command_result->err);
    for (size_t i = 0; i < json_array_size(tasks); i++)
        check_task(batch, json_array_get(tasks, i), kind);
}

static void run_phase_in_copies(const Batch *batch, ProgramPhase phase)
{
    for (guint i = 0; i < batch->programs->len; i++) {
        g_free(run_phase(batch, TRACED_COPY, i, phase));
        g_free(run_phase(batch, REFERENCE_COPY, i, phase));
    }
}

ProgramResult *check_batch(const GPtrArray *programs, const BatchOptions *options)
{
    g_autoptr(GPtrArray) outputs = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(outputs, (gint)programs->len);
    g_autofree Observations *observations = g_new0(Observations, programs->len);
    Batch batch = {programs, options,     test_project_new(), g_new0(ProgramResult, programs->len),
                   outputs,  observations};
    write_workflow(&batch);
    run_phase_in_copies(&batch, PHASE_SETUP);
    run_and_check(&batch, RUN_FIRST);
    run_and_check(&batch, RUN_UNCHANGED);
    run_phase_in_copies(&batch, PHASE_EDIT);
    run_and_check(&batch, RUN_EDITED);
    run_and_check(&batch, RUN_FORCED);
    files_remove(batch.directory->root, NULL);
    return batch.results;
}
