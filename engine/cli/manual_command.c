#include "engine/cli/manual/manual.h"
#include "engine/cli/project_loader.h"
#include "engine/cli/terminal.h"
#include "support/install_path.h"
#include "support/subprocess.h"
#include "support/suggest.h"

static const struct {
    const char *name;
    ManualWriter *write;
} documents[] = {
    {"schema", manual_write_workflow_schema}, {"bash", manual_write_bash_completion},
    {"zsh", manual_write_zsh_completion},     {"fish", manual_write_fish_completion},
    {"man", manual_write_man_page},           {"commands", manual_write_commands_markdown},
    {"tasks", manual_write_tasks_markdown},
};

static int print_document(const Arguments *arguments, GError **err)
{
    const char *requested_name = arguments_get_operands(arguments)[0], *names[G_N_ELEMENTS(documents)];
    ManualWriter *write = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(documents); i++)
        write = g_str_equal(names[i] = documents[i].name, requested_name) ? documents[i].write : write;
    g_autofree char *suggestion = suggest_name(requested_name, names, G_N_ELEMENTS(names));
    if (!write)
        return fail(err, "there is no document '%s'%s", requested_name, suggestion);
    g_autofree char *executable = resolve_install_path("bin/xpflow-task");
    g_autofree char *tasks_json =
        subprocess_capture_output((const char *const[]){executable, "--json", NULL}, "", err);
    if (!tasks_json)
        return EXIT_TASK_FAILED;
    json_auto_t *builtins = json_loads(tasks_json, 0, NULL);
    g_autoptr(GString) out = g_string_new(NULL);
    write(json_object_get(builtins, "tasks"), out);
    print_and_clear(out);
    return 0;
}

const Command command_manual = {
    .name = "manual",
    .usage = "DOCUMENT",
    .summary = "print the workflow file's JSON Schema, shell completions or a reference page",
    .details = "DOCUMENT is schema, bash, zsh, fish, man, commands or tasks.",
    .min_operands = 1,
    .max_operands = 1,
    .run = print_document,
};
