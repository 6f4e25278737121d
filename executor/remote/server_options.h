/* server_options.h: where a worker or a cache server listens, and whether it uses TLS. */
#pragma once

#include "support/error.h"

#include <stdint.h>

typedef enum { TLS_UNLESS_LOOPBACK, TLS_ALWAYS, TLS_NEVER } TlsPolicy;

typedef struct {
    const char *listen; /* as for http_open_listener() */
    TlsPolicy tls;
    const char *certificate, *key; /* paths; NULL for a self-signed certificate */
} ServerOptions;

typedef struct {
    const char *url; /* with the pin after a # */
    const char *host;
    uint16_t port;
    const char *pin; /* NULL without TLS */
    bool is_loopback;
} ServerAddress;
