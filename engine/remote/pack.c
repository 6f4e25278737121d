#include "engine/remote/pack.h"

#include "executor/cas/blob_writer.h"

#include <unistd.h>

enum { MIN_GROUP_LENGTH = 8, MEAN_GROUP_LENGTH = 256, MAX_GROUP_LENGTH = 1024 };

static const char pack_header[] = "xpflow pack 1\n";

typedef struct {
    Digest digest;
    uint32_t size; /* little-endian */
} BlobHeader;
G_STATIC_ASSERT(sizeof(BlobHeader) == DIGEST_SIZE + sizeof(uint32_t));

GArray *group_tree_files(const GArray *files)
{
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(FileGroup));
    const Digest *digests = (const Digest *)files->data;
    for (guint first = 0, end = 1; end <= files->len; end++) {
        size_t count = end - first;
        bool is_boundary = count >= MIN_GROUP_LENGTH && digests[end - 1].bytes[0] % MEAN_GROUP_LENGTH == 0;
        if (!is_boundary && count < MAX_GROUP_LENGTH && end < files->len)
            continue;
        FileGroup group = {digests + first, count, count >= MIN_GROUP_LENGTH,
                           compute_digest(digests + first, count * sizeof(Digest))};
        g_array_append_val(groups, group);
        first = end;
    }
    return groups;
}

FILE *pack_create_temp_file(Store *store, GError **err)
{
    g_autofree char *path = store_create_temp_path(store);
    FILE *file = fopen(path, "w+xe");
    if (file)
        unlink(path);
    else
        error_set_errno(err, ERROR_SYSTEM, "cannot create %s", path);
    return file;
}

uint64_t pack_compute_size(size_t blob_count, uint64_t total_blob_size)
{
    return strlen(pack_header) + blob_count * sizeof(BlobHeader) + total_blob_size;
}

bool pack_write(FILE *file, const Store *store, const GArray *blobs, GError **err)
{
    fputs(pack_header, file);
    for (guint i = 0; i < blobs->len; i++) {
        const Digest *digest = &g_array_index(blobs, Digest, i);
        g_autoptr(GBytes) bytes = store_get_bytes(store, digest, err);
        if (!bytes)
            return false;
        size_t size = 0;
        const void *data = g_bytes_get_data(bytes, &size);
        fwrite(&(BlobHeader){*digest, GUINT32_TO_LE((uint32_t)size)}, sizeof(BlobHeader), 1, file);
        fwrite(data, 1, size, file);
    }
    return (fflush(file) == 0 && !ferror(file)) || fail_errno(err, "cannot write a temporary file");
}

bool pack_extract(FILE *file, const FileGroup *group, Store *store, GError **err)
{
    g_autofree char *data = g_malloc(PACK_MAX_BLOB_SIZE);
    if (fread(data, strlen(pack_header), 1, file) != 1 || memcmp(data, pack_header, strlen(pack_header)) != 0)
        return fail_with_code(err, ERROR_TRANSIENT, "the header is not that of a pack");
    size_t index = 0; /* the blobs are in the order of the group */
    for (BlobHeader header; fread(&header, sizeof header, 1, file) == 1; index++) {
        while (index < group->count && !digest_equal(&group->files[index], &header.digest))
            index++;
        size_t size = GUINT32_FROM_LE(header.size);
        if (index == group->count || size > PACK_MAX_BLOB_SIZE || fread(data, 1, size, file) != size)
            return fail_with_code(err, ERROR_TRANSIENT, "a record is incomplete or unexpected");
        if (store_has_blob(store, &header.digest))
            continue;
        g_autoptr(BlobWriter) writer = blob_writer_new(store, &header.digest, MASK_OWNER_ONLY);
        blob_writer_write(writer, data, size);
        g_autoptr(GError) error = NULL;
        if (!blob_writer_commit(writer, false, &error))
            return fail_with_code(err, error->code == ERROR_INPUT ? ERROR_TRANSIENT : ERROR_SYSTEM, "%s",
                                  error->message);
    }
    return true;
}
