/* s3_config.h: the endpoint and credentials for an s3:// URL, from the AWS variables and profile files. No
 * instance metadata service is queried. */
#pragma once

#include "support/error.h"

typedef struct {
    char *bucket_url; /* with no trailing slash */
    char *path;       /* what follows the bucket in the s3:// URL, without the first slash */
    char *region;
    char *access_key, *secret_key;   /* NULL for anonymous requests */
    char *session_token, *ca_bundle; /* or NULL */
} S3Config;

/* `environment` is as from g_get_environ(). */
bool s3_config_read(S3Config *config, const char *url, char **environment, GError **err);
void s3_config_clear(S3Config *config);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(S3Config, s3_config_clear)

/* A table from "SECTION", "SECTION/KEY" and, for indented lines, "SECTION/KEY/INNER_KEY" to the value. */
GHashTable *parse_aws_profiles(const char *text, size_t size);
