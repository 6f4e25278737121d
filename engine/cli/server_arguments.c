#include "engine/cli/server_arguments.h"

#include "engine/cli/terminal.h"
#include "engine/history/sql_json.h"
#include "support/files.h"

#include <stdio.h>
#include <stdlib.h>

const Option server_options[] = {
    {.name = "tls", .help = "use TLS even on loopback"},
    {.name = "no-tls", .help = "use no TLS even off loopback: the network can then read the token"},
    {.name = "certificate",
     .value = "FILE",
     .help = "use this certificate (PEM) instead of a self-signed one"},
    {.name = "key", .value = "FILE", .help = "the private key (PEM) of --certificate"},
    {.name = "json", .help = "print its url, host, port and pin as one line of JSON on standard output"},
    {0},
};

bool read_server_options(const Arguments *arguments, ServerOptions *server, GError **err)
{
    server->listen = arguments_get_string(arguments, "listen");
    server->certificate = arguments_get_string(arguments, "certificate");
    server->key = arguments_get_string(arguments, "key");
    bool forces_tls = arguments_has_option(arguments, "tls") || server->certificate,
         disables_tls = arguments_has_option(arguments, "no-tls");
    server->tls = forces_tls ? TLS_ALWAYS : disables_tls ? TLS_NEVER : TLS_UNLESS_LOOPBACK;
    if (!server->certificate != !server->key)
        return fail(err, "--certificate and --key must be used together");
    return !forces_tls || !disables_tls ||
           fail(err, "--no-tls cannot be combined with --tls or --certificate");
}

bool read_and_erase_token(const Arguments *arguments, const char *option, const char *variable, char **token,
                          GError **err)
{
    char *env_value = getenv(variable);
    const char *file = arguments_get_string(arguments, option);
    *token = file ? files_read(file, NULL, err) : env_value && *env_value ? g_strdup(env_value) : NULL;
    if (env_value)
        explicit_bzero(env_value, strlen(env_value));
    if (file && *token && !*g_strstrip(*token))
        return fail(err, "%s contains no token", file);
    return !file || *token;
}

bool print_server_address(const Arguments *arguments, const ServerAddress *address, GError **err)
{
    if (!arguments_has_option(arguments, "json"))
        return true;
    print_json_line(json_pack("{so so so si}", "url", json_from_string(address->url), "host",
                              json_from_string(address->host), "pin", json_from_string(address->pin), "port",
                              (int)address->port));
    return fflush(stdout) == 0 || fail_errno(err, "cannot write to standard output");
}
