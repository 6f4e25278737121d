/* source_policy.h: recognises credentials and source code, for what the index and a crate may contain. */
#pragma once

#include "support/error.h"

/* True for names that conventionally hold credentials, such as .env, id_rsa or anything in .ssh/ or .git/. */
bool is_credential_path(const char *path);
/* True if `contents`, which may be NULL, is a PEM, OpenSSH or PGP private key. */
bool is_private_key(GBytes *contents);

/* By extension or, as for Makefile, by name. Hidden files are configuration, and not code. */
bool is_source_code_path(const char *path);
/* True if `contents`, which may be NULL, starts with "#!". */
bool is_script(GBytes *contents);
