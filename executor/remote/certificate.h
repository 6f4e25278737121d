/* certificate.h: a server's TLS key and certificate. */
#pragma once

#include "executor/cas/digest.h"

typedef struct {
    char *key, *chain; /* PEM */
    DigestHex pin;     /* the SHA-256 of the public key, as SubjectPublicKeyInfo */
} Certificate;

/* The key is generated once and stored at `key_path`, so that the pin survives a restart. */
bool certificate_create_self_signed(Certificate *certificate, const char *key_path, GError **err);
bool certificate_load_files(Certificate *certificate, const char *chain_path, const char *key_path,
                            GError **err);
void certificate_clear(Certificate *certificate);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Certificate, certificate_clear)
