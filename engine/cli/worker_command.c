#include "engine/cli/executors.h"
#include "engine/cli/project_loader.h"
#include "engine/cli/server_arguments.h"
#include "executor/network_module.h"
#include "executor/remote/protocol/protocol.h"
#include "executor/remote/worker/worker.h"
#include "support/units.h"

#include <stdio.h>

static const Option options[] = {
    {.name = "listen",
     .value = "HOST:PORT",
     .help = "listen here; port 0 picks one (default: 127.0.0.1:5050)"},
    {.name = "dir", .value = "DIR", .help = "store files and run tasks here (default: ~/.cache/xpflow)"},
    {.include = capacity_options},
    {.name = "store-size",
     .value = "SIZE",
     .help = "maximum size of the blob cache (default: half the free disk)"},
    {.name = "token-file", .value = "FILE", .help = "read the token from this file instead of XPFLOW_TOKEN"},
    {.name = "lease", .value = "TIME", .help = "exit after this long without a request, such as 5m"},
    {.name = "time-limit",
     .value = "TIME",
     .help = "when a batch system will end this worker; checkpoints are saved before that"},
    {.include = server_options},
    {0},
};

static bool print_worker_endpoint(void *user, const ServerAddress *endpoint, const char *generated_token,
                                  GError **err)
{
    const Arguments *arguments = user;
    fprintf(stderr, "This worker is ready. In a project, with the same " PROTOCOL_TOKEN_VARIABLE ":\n\n");
    if (generated_token)
        fprintf(stderr, "    export " PROTOCOL_TOKEN_VARIABLE "=%s\n", generated_token);
    fprintf(stderr, "    xpflow run FILE --worker %s\n\n", endpoint->url);
    if (generated_token)
        fprintf(stderr, "That token is newly generated. Set it for your other workers too.\n");
    if (endpoint->is_loopback)
        fprintf(stderr, "Only this machine can reach it; --listen 0.0.0.0:%u lets others.\n", endpoint->port);
    return print_server_address(arguments, endpoint, err);
}

static bool read_limits(const Arguments *arguments, WorkerOptions *worker, GError **err)
{
    const char *size = arguments_get_string(arguments, "store-size"),
               *lease = arguments_get_string(arguments, "lease");
    if (size && (!parse_size(size, 1 << 20, &worker->store_size, err) ||
                 (worker->store_size == 0 && !fail(err, "the store size must be greater than 0"))))
        return fail_with_context(err, "for --store-size");
    if (lease && !parse_duration(lease, &worker->lease_seconds, err))
        return fail_with_context(err, "for --lease");
    const char *time_limit = arguments_get_string(arguments, "time-limit");
    if (time_limit && !parse_duration(time_limit, &worker->time_limit_seconds, err))
        return fail_with_context(err, "for --time-limit");
    return worker->capacity.cpus > 0 || fail(err, "a worker needs at least one cpu");
}

static int run_worker(const Arguments *arguments, GError **err)
{
    g_auto(Capacity) capacity = {0};
    g_autofree char *token = NULL;
    if (!read_and_erase_token(arguments, "token-file", PROTOCOL_TOKEN_VARIABLE, &token, err) ||
        !read_capacity_options(&capacity, arguments, err))
        return EXIT_BAD_INPUT;
    g_autofree char *default_directory = g_build_filename(g_get_user_cache_dir(), "xpflow", NULL);
    WorkerOptions worker = {.directory = arguments_has_option(arguments, "dir")
                                             ? arguments_get_string(arguments, "dir")
                                             : default_directory,
                            .token = token,
                            .capacity = capacity,
                            .on_listening = print_worker_endpoint,
                            .is_interrupted = is_interrupt_pending,
                            .user = (void *)arguments};
    if (!read_server_options(arguments, &worker.server, err) || !read_limits(arguments, &worker, err))
        return EXIT_BAD_INPUT;
    raise_descriptor_limit(NETWORK_DESCRIPTOR_LIMIT);
    install_task_signal_handlers();
    __typeof__(&worker_serve) serve = NETWORK_FUNCTION(worker_serve, err);
    return serve && serve(&worker, err) ? 0 : EXIT_TASK_FAILED;
}

const Command command_worker = {
    .name = "worker",
    .usage = "",
    .summary = "run tasks for other machines, which name it with `xpflow run --worker`",
    .details = "Requests must carry the token in XPFLOW_TOKEN; a token is generated if that is not set.",
    .options = options,
    .run = run_worker,
};
