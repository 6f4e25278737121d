#include "tasks/io/binary_file.h"

#include "tasks/io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN && sizeof(size_t) == sizeof(uint64_t));

enum { LANE_COUNT = 4, ALIGNMENT = LANE_COUNT * sizeof(uint64_t) };

typedef struct {
    uint64_t lanes[LANE_COUNT];
} Checksum;

/* A bijection of `state` and of `word`, so that a change in one word always changes the result. */
static inline uint64_t mix_word(uint64_t state, uint64_t word)
{
    state = (state ^ word) * 0x9e3779b97f4a7c15U + 1;
    return state << 29 | state >> 35;
}

static inline Checksum add_block(Checksum sum, const char *block)
{
    uint64_t words[LANE_COUNT];
    memcpy(words, block, sizeof words);
    return (Checksum){{mix_word(sum.lanes[0], words[0]), mix_word(sum.lanes[1], words[1]),
                       mix_word(sum.lanes[2], words[2]), mix_word(sum.lanes[3], words[3])}};
}

static Checksum add_padded_bytes(Checksum sum, const char *bytes, size_t size)
{
    for (; size >= ALIGNMENT; size -= ALIGNMENT, bytes += ALIGNMENT)
        sum = add_block(sum, bytes);
    char last_block[ALIGNMENT] = {0};
    return size > 0 ? add_block(sum, memcpy(last_block, bytes, size)) : sum;
}

static uint64_t finish_checksum(Checksum sum)
{
    uint64_t result = 0;
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        result = mix_word(result, sum.lanes[lane]);
    return result;
}

uint64_t binary_compute_checksum(const void *data, size_t size)
{
    return finish_checksum(add_padded_bytes((Checksum){0}, data, size));
}

static BinaryHeader create_header(const BinaryFormat *format)
{
    BinaryHeader header = {.version = format->version, .file_size = sizeof header};
    g_snprintf(header.signature, sizeof header.signature, "xpflow %s\n", format->name);
    return header;
}

static size_t get_padding_size(size_t size)
{
    return (ALIGNMENT - size % ALIGNMENT) % ALIGNMENT;
}

struct BinaryWriter {
    char *path;
    Fd fd;
    int error_number; /* of the first failed write */
    BinaryHeader header;
    Checksum checksum;
};

static void write_bytes(BinaryWriter *writer, const void *data, size_t size)
{
    if (size > 0 && writer->error_number == 0 && !fd_write_all(writer->fd, data, size))
        writer->error_number = errno;
}

BinaryWriter *binary_writer_open(const char *path, const BinaryFormat *format, GError **err)
{
    Fd fd = output_create(path, err);
    if (fd < 0)
        return NULL;
    BinaryWriter *writer = g_new(BinaryWriter, 1);
    *writer = (BinaryWriter){.path = g_strdup(path), .fd = fd, .header = create_header(format)};
    write_bytes(writer, &writer->header, sizeof writer->header);
    return writer;
}

void binary_write_array(BinaryWriter *writer, const void *data, size_t size)
{
    static const char padding[ALIGNMENT];
    write_bytes(writer, data, size);
    write_bytes(writer, padding, get_padding_size(size));
    writer->checksum = add_padded_bytes(writer->checksum, data, size);
    writer->header.file_size += size + get_padding_size(size);
}

void binary_write_integer(BinaryWriter *writer, uint64_t value)
{
    binary_write_array(writer, &value, sizeof value);
}

void binary_write_string(BinaryWriter *writer, const char *text)
{
    binary_write_integer(writer, strlen(text));
    binary_write_array(writer, text, strlen(text) + 1);
}

bool binary_writer_finish(BinaryWriter *writer, GError **err)
{
    writer->header.checksum = finish_checksum(writer->checksum);
    if (writer->error_number == 0 && lseek(writer->fd, 0, SEEK_SET) != 0)
        writer->error_number = errno;
    write_bytes(writer, &writer->header, sizeof writer->header);
    errno = writer->error_number;
    return errno == 0 ? output_close(&writer->fd, writer->path, err)
                      : fail_errno(err, "cannot write %s", writer->path);
}

void binary_writer_free(BinaryWriter *writer)
{
    if (!writer)
        return;
    fd_clear(&writer->fd);
    g_free(writer->path);
    g_free(writer);
}

struct BinaryReader {
    char *path;
    const BinaryFormat *format;
    GMappedFile *mapping;
    const char *bytes;
    size_t size, offset;
    bool is_invalid;
};

static bool map_file(BinaryReader *reader, GError **err)
{
    g_auto(Fd) fd = open(reader->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return fail_input_errno(err, "cannot read %s", reader->path);
    if (!S_ISREG(status.st_mode))
        return fail(err, "%s is not a regular file, which a %s file must be", reader->path,
                    reader->format->name);
    if (!(reader->mapping = g_mapped_file_new_from_fd(fd, FALSE, NULL)))
        return fail_errno(err, "cannot read %s", reader->path);
    reader->bytes = g_mapped_file_get_contents(reader->mapping);
    reader->size = g_mapped_file_get_length(reader->mapping);
    return true;
}

static bool verify_file(const BinaryReader *reader, GError **err)
{
    const char *path = reader->path, *name = reader->format->name;
    BinaryHeader header = create_header(reader->format);
    if (reader->size > 0 &&
        memcmp(reader->bytes, header.signature, MIN(reader->size, sizeof header.signature)) != 0)
        return fail(err, "%s is not an xpflow %s file", path, name);
    if (reader->size < sizeof header)
        return fail(err, "%s is truncated: the file has %zu bytes, and a %s file's header has %zu", path,
                    reader->size, name, sizeof header);
    memcpy(&header, reader->bytes, sizeof header);
    if (header.version != reader->format->version)
        return fail(err, "%s has %s format version %" PRIu64 ", and this xpflow reads version %" PRIu64, path,
                    name, header.version, reader->format->version);
    if (header.file_size != reader->size)
        return fail(err, "%s is %s: the file has %zu bytes, and its header declares %" PRIu64, path,
                    header.file_size > reader->size ? "truncated" : "corrupt", reader->size,
                    header.file_size);
    return (header.checksum ==
                binary_compute_checksum(reader->bytes + sizeof header, reader->size - sizeof header) &&
            (header.reserved[0] | header.reserved[1] | header.reserved[2]) == 0) ||
           fail(err, "%s is corrupt: its checksum does not match its contents", path);
}

BinaryReader *binary_reader_open(const char *path, const BinaryFormat *format, GError **err)
{
    g_autoptr(BinaryReader) reader = g_new(BinaryReader, 1);
    *reader = (BinaryReader){.path = g_strdup(path), .format = format, .offset = sizeof(BinaryHeader)};
    return map_file(reader, err) && verify_file(reader, err) ? g_steal_pointer(&reader) : NULL;
}

const void *binary_read_array(BinaryReader *reader, size_t count, size_t element_size)
{
    size_t size = 0, available_size = (reader->size - reader->offset) / ALIGNMENT * ALIGNMENT;
    if (!binary_reader_require(reader,
                               g_size_checked_mul(&size, count, element_size) && size <= available_size))
        return NULL;
    const char *array = reader->bytes + reader->offset;
    reader->offset += size + get_padding_size(size);
    return array;
}

bool binary_read_into(BinaryReader *reader, void *target, size_t size)
{
    const void *array = binary_read_array(reader, size, 1);
    if (array && size > 0)
        memcpy(target, array, size);
    return array != NULL;
}

uint64_t binary_read_integer(BinaryReader *reader, uint64_t max)
{
    uint64_t value = 0;
    binary_read_into(reader, &value, sizeof value);
    return binary_reader_require(reader, value <= max) ? value : 0;
}

const char *binary_read_string(BinaryReader *reader)
{
    size_t length = binary_read_integer(reader, reader->size);
    const char *text = binary_read_array(reader, length + 1, 1);
    return binary_reader_require(reader, text && strnlen(text, length + 1) == length) ? text : "";
}

bool binary_reader_require(BinaryReader *reader, bool condition)
{
    reader->is_invalid |= !condition;
    return !reader->is_invalid;
}

bool binary_reader_check(const BinaryReader *reader, GError **err)
{
    return !reader->is_invalid || fail(err, "%s is corrupt: the %s data near byte %zu is invalid",
                                       reader->path, reader->format->name, reader->offset);
}

GMappedFile *binary_reader_ref_mapping(const BinaryReader *reader)
{
    return g_mapped_file_ref(reader->mapping);
}

void binary_reader_free(BinaryReader *reader)
{
    if (!reader)
        return;
    g_clear_pointer(&reader->mapping, g_mapped_file_unref);
    g_free(reader->path);
    g_free(reader);
}
