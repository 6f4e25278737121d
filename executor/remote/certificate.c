#include "executor/remote/certificate.h"

#include "support/files.h"

#include <openssl/pem.h>
#include <unistd.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free_all)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)

enum { SECONDS_PER_DAY = 24 * 3600, VALIDITY_DAYS = 3650 };

static char *copy_bio_string(BIO *memory)
{
    char *data = NULL;
    long size = BIO_get_mem_data(memory, &data);
    return g_strndup(data, (gsize)size);
}

static EVP_PKEY *read_key(Certificate *certificate, const char *path, GError **err)
{
    if (!(certificate->key = files_read(path, NULL, err)))
        return NULL;
    g_autoptr(BIO) text = BIO_new_mem_buf(certificate->key, -1);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(text, NULL, NULL, "");
    unsigned char *public_key = NULL;
    int size = key ? i2d_PUBKEY(key, &public_key) : 0;
    Digest pin = compute_digest(public_key, (size_t)MAX(size, 0));
    certificate->pin = digest_format_hex(&pin);
    OPENSSL_free(public_key);
    if (!key)
        error_set(err, ERROR_INPUT, "%s is not a private key in PEM form, without a password", path);
    return key;
}

static bool write_new_key(const char *path, GError **err)
{
    g_autoptr(EVP_PKEY) key = EVP_EC_gen("P-256");
    g_autoptr(BIO) memory = BIO_new(BIO_s_mem());
    if (!key || !PEM_write_bio_PrivateKey(memory, key, NULL, NULL, 0, NULL, NULL))
        return fail_with_code(err, ERROR_SYSTEM, "cannot generate a TLS key");
    g_autofree char *text = copy_bio_string(memory);
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL) ||
           fail_errno(err, "cannot write %s", path);
}

bool certificate_create_self_signed(Certificate *certificate, const char *key_path, GError **err)
{
    if (access(key_path, F_OK) != 0 && !write_new_key(key_path, err))
        return false;
    g_autoptr(EVP_PKEY) key = read_key(certificate, key_path, err);
    if (!key)
        return false;
    g_autoptr(X509) x509 = X509_new();
    g_autoptr(BIO) memory = BIO_new(BIO_s_mem());
    X509_NAME *name = X509_get_subject_name(x509);
    if (!X509_set_version(x509, X509_VERSION_3) || !ASN1_INTEGER_set(X509_get_serialNumber(x509), 1) ||
        !X509_gmtime_adj(X509_getm_notBefore(x509), -SECONDS_PER_DAY) ||
        !X509_time_adj_ex(X509_getm_notAfter(x509), VALIDITY_DAYS, 0, NULL) ||
        !X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const unsigned char *)"xpflow worker", -1, -1,
                                    0) ||
        !X509_set_issuer_name(x509, name) || !X509_set_pubkey(x509, key) ||
        !X509_sign(x509, key, EVP_sha256()) || !PEM_write_bio_X509(memory, x509))
        return fail_with_code(err, ERROR_SYSTEM, "cannot create a certificate from %s", key_path);
    certificate->chain = copy_bio_string(memory);
    return true;
}

bool certificate_load_files(Certificate *certificate, const char *chain_path, const char *key_path,
                            GError **err)
{
    g_autoptr(EVP_PKEY) key = read_key(certificate, key_path, err);
    if (!key || !(certificate->chain = files_read(chain_path, NULL, err)))
        return false;
    g_autoptr(BIO) text = BIO_new_mem_buf(certificate->chain, -1);
    g_autoptr(X509) leaf = PEM_read_bio_X509(text, NULL, NULL, "");
    return (leaf && X509_check_private_key(leaf, key)) ||
           fail(err, "%s is not a certificate in PEM form for the key in %s", chain_path, key_path);
}

void certificate_clear(Certificate *certificate)
{
    g_clear_pointer(&certificate->key, g_free);
    g_clear_pointer(&certificate->chain, g_free);
}
