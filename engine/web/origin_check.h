/* origin_check.h: rejects requests that other web sites send through the user's browser. */
#pragma once

#include "executor/remote/http_server.h"

/* Fails if the Host header names another host (DNS rebinding), or the Origin header another origin. */
bool origin_check_validate_request(const HttpListener *listener, struct MHD_Connection *connection,
                                   GError **err);
