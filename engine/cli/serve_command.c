#include "engine/cli/executors.h"
#include "engine/cli/project_loader.h"
#include "engine/cli/terminal.h"
#include "engine/web/serve.h"
#include "executor/network_module.h"

#include <stdio.h>
#include <unistd.h>

static const Option options[] = {
    {.name = "listen",
     .value = "HOST:PORT",
     .help = "the address of the web UI (default: 127.0.0.1:8750, or a free port)"},
    {.include = sweep_options},
    {.name = "keep-going", .letter = 'k', .help = "start with the web UI's \"keep going\" box ticked"},
    {.include = executor_options},
    OPTION_JSON,
    {0},
};

static void print_server_url(void *arguments, const char *url, bool is_loopback)
{
    fprintf(
        stderr,
        "The experiment page is at\n\n    %s\n\nCtrl-C stops the server, but not the runs that it started.\n",
        url);
    if (!is_loopback)
        fputs(
            "Other machines can connect, and nothing is encrypted. Whoever learns the link can run commands "
            "as you.\n",
            stderr);
    if (arguments_has_option(arguments, "json"))
        print_json_line(json_pack("{so}", "url", json_from_string(url)));
    else if (!isatty(STDOUT_FILENO))
        puts(url);
    fflush(stdout);
}

static int run_serve(const Arguments *arguments, GError **err)
{
    g_autofree char *file = locate_workflow(arguments_get_operands(arguments)[0], err);
    if (!file)
        return EXIT_BAD_INPUT;
    if (!g_file_test(file, G_FILE_TEST_IS_REGULAR))
        return fail(err, "%s is not a file that can be edited", file);
    Capacity capacity = {0};
    bool is_valid = read_capacity_options(&capacity, arguments, err);
    capacity_clear(&capacity);
    __typeof__(&web_serve) start = is_valid ? NETWORK_FUNCTION(web_serve, err) : NULL;
    if (!start)
        return EXIT_BAD_INPUT;
    g_auto(GStrv) overrides = resolve_user_overrides(arguments_get_values(arguments, "set"));
    g_auto(GStrv) run_options = arguments_to_argv(arguments, executor_options);
    install_interrupt_handlers();
    return !start(&(ServeOptions){.file = file,
                                  .address = arguments_get_string(arguments, "listen"),
                                  .overrides = (const char *const *)overrides,
                                  .recipes = arguments_get_values(arguments, "recipe"),
                                  .run_options = (const char *const *)run_options,
                                  .keep_going = arguments_has_option(arguments, "keep-going"),
                                  .on_listening = print_server_url,
                                  .is_interrupted = is_interrupt_pending,
                                  .user_data = (void *)arguments},
                  err);
}

const Command command_serve = {
    .name = "serve",
    .usage = "FILE",
    .summary = "edit, run and monitor a workflow in a browser",
    .details = "Prints a URL that contains an access token. Runs started from the web UI get the options "
               "given here,\n"
               "and continue after the browser or this command exits.",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_serve,
};
