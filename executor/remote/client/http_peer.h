/* http_peer.h: the address of a server, and how to connect to it. */
#pragma once

#include "support/error.h"

#include <curl/curl.h>

typedef struct {
    char *url; /* with no trailing slash */
    char *pin; /* in libcurl's form; if set, it replaces certificate authority validation */
    struct curl_slist *headers;
    void (*configure_request)(CURL *handle, void *user); /* optional; overrides each request's options */
    void *user;
} HttpPeer;

/* `address` is [http[s]://]HOST[:PORT][/PATH][#PIN], where PIN is a public key's SHA-256 in hex. */
bool http_peer_init(HttpPeer *peer, const char *address, const char *default_scheme, GError **err);
void http_peer_add_header(HttpPeer *peer, const char *name, const char *value);
void http_peer_clear(HttpPeer *peer);
bool http_host_is_loopback(const char *host);
