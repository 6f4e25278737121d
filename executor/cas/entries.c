#include "executor/cas/entries.h"

enum { HEADER_SIZE = 1 + sizeof(FileDigest) };
G_STATIC_ASSERT(sizeof(FileDigest) == 1 + DIGEST_SIZE);

void entries_append(GByteArray *list, const Entry *entry)
{
    g_byte_array_append(list, (const guint8 *)&entry->tag, 1);
    g_byte_array_append(list, (const guint8 *)&entry->content, sizeof entry->content);
    g_byte_array_append(list, (const guint8 *)entry->path, (guint)strlen(entry->path) + 1);
}

EntryReader entry_reader_open(GBytes *list)
{
    EntryReader reader = {0};
    if (list)
        reader.next = g_bytes_get_data(list, &reader.remaining_size);
    return reader;
}

bool entry_reader_next_record(EntryReader *reader, Entry *entry)
{
    const uint8_t *end = reader->remaining_size > HEADER_SIZE
                             ? memchr(reader->next + HEADER_SIZE, 0, reader->remaining_size - HEADER_SIZE)
                             : NULL;
    if (!end)
        return false;
    entry->tag = (char)reader->next[0];
    memcpy(&entry->content, reader->next + 1, sizeof entry->content);
    entry->path = (const char *)reader->next + HEADER_SIZE;
    reader->remaining_size -= (size_t)(end + 1 - reader->next);
    reader->next = end + 1;
    return true;
}

bool entry_reader_next(EntryReader *reader, Entry *entry)
{
    while (entry_reader_next_record(reader, entry))
        if (entry->tag != ENTRY_MASK)
            return true;
    return false;
}

bool is_safe_relative_path(const char *path)
{
    for (const char *component = path;; component++) {
        size_t length = strcspn(component, "/");
        if (length <= 2 && strspn(component, ".") == length)
            return false;
        component += length;
        if (!*component)
            return true;
    }
}
