/* s3_multipart.h: uploads a large object in parts, and continues an interrupted upload of it. */
#pragma once

#include "executor/remote/objects/s3_client.h"

enum { S3_MIN_PART_SIZE = 16 << 20 };

/* `body` is a file whose digest determines `key`, so that any upload of `key` has the same parts. */
bool s3_upload_in_parts(S3Client *client, const char *key, const ObjectBody *body, GError **err);
/* Aborts the uploads under the client's prefix that began before `end_time`. */
bool s3_abort_old_uploads(S3Client *client, double end_time, GError **err);
