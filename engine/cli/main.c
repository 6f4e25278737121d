/* xpflow: picks the subcommand, and turns its error into a message and an exit status. */
#include "engine/cli/help.h"
#include "engine/cli/project_loader.h"
#include "engine/cli/terminal.h"
#include "support/suggest.h"

#include <errno.h>
#include <malloc.h>

enum { MMAP_THRESHOLD_BYTES = 1 << 20 };

static const Command *find_command(const char *name, GError **err)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const Command *const *command = commands; *command; command++) {
        if (g_str_equal((*command)->name, name))
            return *command;
        g_ptr_array_add(names, (gpointer)(*command)->name);
    }
    if (name[0] == '-') {
        error_set(err, ERROR_INPUT, "the command comes before %s; `xpflow --help` lists them", name);
        return NULL;
    }
    g_autofree char *suggestion = is_workflow_name(name)
                                      ? g_strdup_printf("; did you mean `xpflow run %s`?", name)
                                      : suggest_name_from_array(name, names);
    error_set(err, ERROR_INPUT, "there is no command '%s'%s", name, suggestion);
    return NULL;
}

static int dispatch_command(char **argv, GError **err)
{
    bool is_help = argv[1] && g_strv_contains((const char *const[]){"help", "--help", "-h", NULL}, argv[1]);
    if (!argv[1] || (is_help && !argv[2])) {
        help_print_overview(is_help ? stdout : stderr);
        return is_help ? 0 : EXIT_BAD_INPUT;
    }
    if (g_strv_contains((const char *const[]){"version", "--version", "-V", "-v", NULL}, argv[1])) {
        puts("xpflow " XPFLOW_VERSION);
        return 0;
    }
    const Command *command = find_command(argv[1 + is_help], err);
    g_autoptr(Arguments) arguments = command && !is_help ? arguments_parse(command, argv + 1, err) : NULL;
    if (command && (is_help || (arguments && arguments_has_option(arguments, "help"))))
        help_print_command(command, stdout);
    else if (arguments)
        return command->run(arguments, err);
    return 0;
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    /* By default glibc raises this threshold after the first large free(), and then never unmaps such
     * blocks. */
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
    g_autoptr(GError) error = NULL;
    int status = dispatch_command(argv, &error);
    if (!error && (fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
        error_set_errno(&error, ERROR_SYSTEM, "cannot write to standard output");
    if (!error)
        return status;
    g_autoptr(GString) message = g_string_new(NULL);
    append_printable(message, error->message);
    fprintf(stderr, "%s\n", message->str);
    if (g_strv_contains((const char *const *)argv, "--json"))
        print_json_line(json_pack("{so}", "error", json_from_string(error->message)));
    return error_get_exit_status(error);
}
