#include "engine/cli/executors.h"
#include "engine/cli/server_arguments.h"
#include "engine/cli/signals.h"
#include "executor/network_module.h"
#include "executor/objects/cache_protocol.h"
#include "executor/remote/objects/cache_server.h"

#include <stdio.h>

static const Option options[] = {
    {.name = "listen",
     .value = "HOST:PORT",
     .help = "listen here; port 0 picks one (default: 127.0.0.1:5060)"},
    {.name = "dir", .value = "DIR", .help = "the same as the operand, as for `worker`"},
    {.name = "read-token-file",
     .value = "FILE",
     .help = "read the read token from this file instead of " CACHE_READ_TOKEN_VARIABLE},
    {.name = "write-token-file",
     .value = "FILE",
     .help = "read the write token from this file instead of " CACHE_WRITE_TOKEN_VARIABLE},
    {.include = server_options},
    {0},
};

static bool print_endpoint(void *arguments, const ServerAddress *address, const char *read_token,
                           const char *write_token, GError **err)
{
    fprintf(stderr,
            "This cache server is ready. In a project, with one of its tokens in " CACHE_TOKEN_VARIABLE
            ":\n\n"
            "    xpflow run FILE --remote-cache %s\n\n",
            address->url);
    if (read_token)
        fprintf(stderr, "To keep this generated read token:  export " CACHE_READ_TOKEN_VARIABLE "=%s\n",
                read_token);
    if (write_token)
        fprintf(stderr, "To keep this generated write token: export " CACHE_WRITE_TOKEN_VARIABLE "=%s\n",
                write_token);
    if (address->is_loopback)
        fprintf(stderr, "Only this machine can reach it; --listen 0.0.0.0:%u lets others.\n", address->port);
    return print_server_address(arguments, address, err);
}

static int run_cache_server(const Arguments *arguments, GError **err)
{
    const char *operand = arguments_get_operands(arguments)[0],
               *option = arguments_get_string(arguments, "dir");
    g_autofree char *read_token = NULL, *write_token = NULL;
    CacheServerOptions server = {.directory = operand ? operand : option,
                                 .on_listening = print_endpoint,
                                 .is_interrupted = is_interrupt_pending,
                                 .user = (void *)arguments};
    if ((!operand == !option && !fail(err, "name one directory to serve: xpflow cache-server DIR")) ||
        !read_and_erase_token(arguments, "read-token-file", CACHE_READ_TOKEN_VARIABLE, &read_token, err) ||
        !read_and_erase_token(arguments, "write-token-file", CACHE_WRITE_TOKEN_VARIABLE, &write_token, err) ||
        !read_server_options(arguments, &server.server, err))
        return EXIT_BAD_INPUT;
    server.read_token = read_token;
    server.write_token = write_token;
    raise_descriptor_limit(NETWORK_DESCRIPTOR_LIMIT);
    install_interrupt_handlers();
    __typeof__(&cache_server_serve) serve = NETWORK_FUNCTION(cache_server_serve, err);
    return serve && serve(&server, err) ? 0 : EXIT_TASK_FAILED;
}

const Command command_cache_server = {
    .name = "cache-server",
    .usage = "DIR",
    .summary = "serve a directory as a remote cache over HTTPS",
    .details = "Clients send a token in " CACHE_TOKEN_VARIABLE
               ". The read token allows `run`, `status` and `pull`;\n"
               "the write token also allows `push` and `prune`. A token that is not set is generated.",
    .options = options,
    .max_operands = 1,
    .run = run_cache_server,
};
