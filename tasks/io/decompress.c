#include "tasks/io/decompress.h"

#include "support/files.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct ArchiveReader {
    char *name;
    Fd fd;
    struct archive *archive;
    struct archive_entry *entry; /* NULL after the last */
    int64_t output_bytes;
};

static bool set_archive_error(const ArchiveReader *reader, GError **err)
{
    const char *cause = archive_error_string(reader->archive);
    return fail(err, "cannot read %s: %s", reader->name, cause ? cause : "the archive is corrupt");
}

static bool check_compression_ratio(const ArchiveReader *reader, int64_t output_bytes, GError **err)
{
    if (output_bytes > RATIO_EXEMPT_BYTES &&
        output_bytes / MAX_COMPRESSION_RATIO > archive_filter_bytes(reader->archive, -1))
        return fail(err, "%s unpacks to over %d times its size, which is the limit", reader->name,
                    MAX_COMPRESSION_RATIO);
    return true;
}

static bool read_next_entry(ArchiveReader *reader, GError **err)
{
    int status = archive_read_next_header(reader->archive, &reader->entry);
    if (status == ARCHIVE_EOF)
        reader->entry = NULL;
    if (status < ARCHIVE_WARN)
        return set_archive_error(reader, err);
    return check_compression_ratio(reader, archive_filter_bytes(reader->archive, 0), err);
}

static bool open_archive(ArchiveReader *reader, GError **err)
{
    archive_read_free(reader->archive);
    struct archive *archive = reader->archive = archive_read_new();
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_format_zip(archive);
    archive_read_support_format_tar(archive);
    archive_read_support_format_empty(archive);
    archive_read_support_format_raw(archive);
    if (archive_read_open_fd(archive, reader->fd, 1 << 16) < ARCHIVE_WARN)
        return set_archive_error(reader, err);
    return read_next_entry(reader, err);
}

static bool is_requested_member(const char *path, const char *member)
{
    if (!member)
        return !g_str_has_prefix(path, "__MACOSX/") && !g_str_has_suffix(path, ".DS_Store");
    size_t prefix_length = strlen(path) - strlen(member);
    return g_str_has_suffix(path, member) && (prefix_length == 0 || path[prefix_length - 1] == '/');
}

static bool set_member_error(const ArchiveReader *reader, const char *member, size_t match_count,
                             const char *listing, GError **err)
{
    if (member)
        return fail(err, "%s has %s '%s'; the archive contains %s", reader->name,
                    match_count ? "several files named" : "no file", member, listing);
    return fail(err, "%s must contain one file, but contains %s; extract the file to read", reader->name,
                *listing ? listing : "none");
}

/* Scans all entries first, so that an ambiguous `member` is an error. */
static bool seek_member(ArchiveReader *reader, const char *member, GError **err)
{
    g_autoptr(GString) listing = g_string_new(NULL);
    size_t match_count = 0, member_index = 0;
    const char *spreadsheet_format = NULL;
    for (size_t i = 0; reader->entry; i++) {
        const char *path = archive_entry_pathname(reader->entry);
        path = path ? path : "?";
        if (g_str_has_prefix(path, "xl/") || g_str_equal(path, "[Content_Types].xml"))
            spreadsheet_format = "an Excel (xlsx) spreadsheet or other Office";
        else if (g_str_equal(path, "mimetype"))
            spreadsheet_format = "an OpenDocument (ods) spreadsheet or text";
        if (archive_entry_filetype(reader->entry) == AE_IFREG) {
            if (listing->len < 500)
                g_string_append_printf(listing, "%s%.200s", listing->len ? ", " : "", path);
            if (is_requested_member(path, member) && match_count++ == 0)
                member_index = i;
        }
        if (!read_next_entry(reader, err))
            return false;
    }
    if (spreadsheet_format && !member)
        return fail(
            err,
            "%s is %s file; save it as CSV, or use pandas.read_excel(FILE).to_csv('data.csv', index=False)",
            reader->name, spreadsheet_format);
    if (match_count != 1)
        return set_member_error(reader, member, match_count, listing->str, err);
    if (lseek(reader->fd, 0, SEEK_SET) != 0)
        return fail_input_errno(err, "cannot read the archive %s", reader->name);
    bool ok = open_archive(reader, err);
    for (size_t i = 0; ok && i < member_index; i++)
        ok = read_next_entry(reader, err);
    return ok;
}

static bool open_member(ArchiveReader *reader, const char *member, GError **err)
{
    struct stat status;
    if (reader->fd < 0 || fstat(reader->fd, &status) != 0)
        return fail_input_errno(err, "cannot read %s", reader->name);
    if (S_ISDIR(status.st_mode))
        return fail(err, "%s is a directory; expected a file", reader->name);
    if (!open_archive(reader, err))
        return false;
    if (reader->entry && archive_format(reader->archive) != ARCHIVE_FORMAT_RAW)
        return seek_member(reader, member, err);
    return !member ||
           fail(err, "%s is not a zip or tar archive, so it has no member '%s'", reader->name, member);
}

ArchiveReader *archive_reader_open(const char *path, const char *name, const char *member, GError **err)
{
    g_autoptr(ArchiveReader) reader = g_new0(ArchiveReader, 1);
    reader->name = g_strdup(name);
    reader->fd = open(path, O_RDONLY | O_CLOEXEC);
    return open_member(reader, member, err) ? g_steal_pointer(&reader) : NULL;
}

void archive_reader_close(ArchiveReader *reader)
{
    if (!reader)
        return;
    archive_read_free(reader->archive);
    fd_clear(&reader->fd);
    g_free(reader->name);
    g_free(reader);
}

ssize_t archive_reader_read(ArchiveReader *reader, char *buffer, size_t size, GError **err)
{
    size_t filled = 0;
    while (reader->entry && filled < size) {
        ssize_t read_count = archive_read_data(reader->archive, buffer + filled, size - filled);
        if (read_count < 0) {
            set_archive_error(reader, err);
            return -1;
        }
        if (read_count == 0)
            reader->entry = NULL;
        filled += (size_t)read_count;
    }
    reader->output_bytes += (int64_t)filled;
    return check_compression_ratio(reader, reader->output_bytes, err) ? (ssize_t)filled : -1;
}
