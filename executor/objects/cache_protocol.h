/* cache_protocol.h: what a cache server and its clients share. docs/sharing.md lists the requests. */
#pragma once

#define CACHE_TOKEN_VARIABLE "XPFLOW_CACHE_TOKEN"
#define CACHE_READ_TOKEN_VARIABLE "XPFLOW_CACHE_READ_TOKEN"
#define CACHE_WRITE_TOKEN_VARIABLE "XPFLOW_CACHE_WRITE_TOKEN"

/* The prefix of the requests about interrupted uploads. */
#define CACHE_UPLOADS_PATH "/uploads/"

enum { CACHE_DEFAULT_PORT = 5060 };
