#include "tests/integration/engine_support.h"

#include "support/files.h"

TestProject *create_workflow_project(const char *workflow)
{
    TestProject *project = test_project_new();
    write_project_file(project, "w.yaml", workflow);
    return project;
}

const CommandResult *run_workflow_unchecked(const TestProject *project, const char *options)
{
    return run_shell(project, "xpflow run w.yaml --json %s", options);
}

const char *run_workflow(const TestProject *project, const char *options)
{
    return get_instances_by_state(run_shell_checked(project, "xpflow run w.yaml --json %s", options), "ran");
}

const char *get_workflow_status(const TestProject *project)
{
    return run_shell_checked(project, "xpflow status w.yaml")->out;
}

static const char *get_json_field(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

const char *get_instances_by_state(const CommandResult *command_result, const char *state)
{
    CHECK_THAT(json_is_array(json_object_get(command_result->json, "tasks")),
               "no tasks in the output:\n%s\n%s", command_result->out, command_result->err);
    GString *names = g_string_new(NULL);
    size_t position = 0;
    json_t *instance = NULL, *value = NULL;
    json_array_foreach(json_object_get(command_result->json, "tasks"), position, instance) {
        if (!g_str_equal(get_json_field(instance, "state"), state))
            continue;
        g_string_append_printf(names, "%s%s", names->len ? " " : "", get_json_field(instance, "task"));
        const char *name = NULL;
        char separator = '/';
        json_object_foreach(json_object_get(instance, "params"), name, value) {
            g_string_append_printf(names, "%c%s", separator, json_string_value(value));
            separator = ',';
        }
    }
    return register_cleanup(g_string_free(names, FALSE), g_free);
}

const char *get_instance_field(const CommandResult *command_result, const char *task, const char *key)
{
    size_t position = 0;
    json_t *instance = NULL;
    json_array_foreach(json_object_get(command_result->json, "tasks"), position, instance)
        if (g_str_equal(get_json_field(instance, "task"), task))
            return get_json_field(instance, key);
    test_report_failure(__FILE__, __LINE__, "no task '%s' in\n%s", task, command_result->out);
}

const char *read_result_file(const TestProject *project, const char *relative)
{
    return read_project_file(project, test_format_string("results/w/%s", relative));
}

bool has_process_exited(const TestProject *project, const char *pid_file)
{
    g_autofree char *path =
        g_strdup_printf("/proc/%ld/stat", strtol(read_project_file(project, pid_file), NULL, 10));
    g_autofree char *status = files_read(path, NULL, NULL);
    return !status || strstr(status, ") Z ");
}

const char *format_memory_limit(int megabytes)
{
#ifdef __SANITIZE_ADDRESS__ /* which reserves terabytes of addresses, and has its own limit instead */
    return test_format_string("ASAN_OPTIONS=hard_rss_limit_mb=%d:quarantine_size_mb=16", megabytes);
#else
    return test_format_string("ulimit -v %d;", megabytes * 1024);
#endif
}
