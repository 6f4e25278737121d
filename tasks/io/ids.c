#include "tasks/io/ids.h"

#include "support/rng.h"

#include <stdlib.h>
#include <string.h>

/* An id of up to eight bytes is stored inline as the key, so that a lookup accesses one cache line. */
typedef struct {
    uint64_t key;
    uint32_t length;
    uint32_t index_plus_one; /* 0 in a free slot */
} Slot;

struct Ids {
    Slot *slots;
    size_t mask;
    GPtrArray *names;
    GStringChunk *pool;
};

Ids *ids_new(void)
{
    Ids *ids = g_new(Ids, 1);
    *ids = (Ids){g_new0(Slot, 256), 255, g_ptr_array_new(), g_string_chunk_new(4096)};
    return ids;
}

void ids_free(Ids *ids)
{
    if (!ids)
        return;
    g_free(ids->slots);
    g_ptr_array_unref(ids->names);
    g_string_chunk_free(ids->pool);
    g_free(ids);
}

static inline uint64_t load_word(const char *bytes, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, bytes, size);
    return word;
}

static inline uint64_t compute_key(const char *text, size_t length)
{
    if (length == 0)
        return 0;
    if (length < 4)
        return load_word(text, 1) | load_word(text + length / 2, 1) << 8 |
               load_word(text + length - 1, 1) << 16;
    if (length <= 8)
        return load_word(text, 4) | load_word(text + length - 4, 4) << 32;
    uint64_t hash = length;
    for (size_t i = 0; i + 8 < length; i += 8)
        hash = rng_mix_bits(hash ^ load_word(text + i, 8));
    return hash ^ load_word(text + length - 8, 8);
}

static inline Slot *find_slot(const Ids *ids, uint64_t key, const char *text, size_t length)
{
    for (size_t i = rng_mix_bits(key + length);; i++) {
        Slot *slot = &ids->slots[i & ids->mask];
        if (slot->key == key && slot->length == length && slot->index_plus_one &&
            (length <= 8 || memcmp(ids_get_name(ids, slot->index_plus_one - 1), text, length) == 0))
            return slot;
        if (!slot->index_plus_one)
            return slot;
    }
}

static void grow_table(Ids *ids)
{
    g_autofree Slot *old_slots = ids->slots;
    size_t size = ids->mask + 1;
    ids->slots = g_new0(Slot, 2 * size);
    ids->mask = 2 * size - 1;
    for (const Slot *slot = old_slots; slot < old_slots + size; slot++)
        if (slot->index_plus_one)
            *find_slot(ids, slot->key, ids_get_name(ids, slot->index_plus_one - 1), slot->length) = *slot;
}

uint32_t ids_intern(Ids *ids, const char *text, size_t length)
{
    uint64_t key = compute_key(text, length);
    Slot *slot = find_slot(ids, key, text, length);
    if (slot->index_plus_one)
        return slot->index_plus_one - 1;
    g_ptr_array_add(ids->names, g_string_chunk_insert_len(ids->pool, text, (gssize)length));
    *slot = (Slot){key, (uint32_t)length, ids->names->len};
    if (ids->names->len > ids->mask / 2)
        grow_table(ids);
    return ids->names->len - 1;
}

uint32_t ids_find(const Ids *ids, const char *text, size_t length)
{
    return find_slot(ids, compute_key(text, length), text, length)->index_plus_one - 1;
}

uint32_t ids_get_count(const Ids *ids)
{
    return ids->names->len;
}

const char *ids_get_name(const Ids *ids, uint32_t index)
{
    return ids->names->pdata[index];
}

typedef struct {
    const char *name;
    uint32_t zero_count;
    uint32_t digit_count; /* excluding leading zeros; UINT32_MAX for a non-numeric name */
    uint32_t index;
} SortKey;

static int compare_ids(const void *left, const void *right)
{
    const SortKey *a = left, *b = right;
    if (a->digit_count != b->digit_count)
        return a->digit_count < b->digit_count ? -1 : 1;
    int order = strcmp(a->name + a->zero_count, b->name + b->zero_count);
    return order ? order : strcmp(a->name, b->name);
}

uint32_t *ids_sort_indexes(const Ids *ids)
{
    uint32_t count = ids_get_count(ids);
    g_autofree SortKey *keys = g_new(SortKey, count + 1);
    for (uint32_t i = 0; i < count; i++) {
        const char *name = ids_get_name(ids, i);
        uint32_t digit_count = strspn(name, "0123456789"), zero_count = strspn(name, "0");
        bool is_integer = digit_count > 0 && !name[digit_count];
        keys[i] = is_integer ? (SortKey){name, zero_count, digit_count - zero_count, i}
                             : (SortKey){name, 0, UINT32_MAX, i};
    }
    qsort(keys, count, sizeof *keys, compare_ids);
    uint32_t *sorted = g_new0(uint32_t, count + 1);
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = keys[i].index;
    return sorted;
}

uint32_t *ids_compute_ranks(const Ids *ids)
{
    g_autofree uint32_t *sorted = ids_sort_indexes(ids);
    uint32_t *ranks = g_new(uint32_t, ids_get_count(ids) + 1);
    for (uint32_t i = 0; i < ids_get_count(ids); i++)
        ranks[sorted[i]] = i;
    return ranks;
}

uint64_t *ids_compute_hashes(const Ids *ids, uint64_t seed)
{
    uint64_t *hashes = g_new(uint64_t, ids_get_count(ids) + 1);
    for (uint32_t i = 0; i < ids_get_count(ids); i++) {
        hashes[i] = rng_mix_bits(seed + 0x9e3779b97f4a7c15U);
        for (const char *c = ids_get_name(ids, i); *c; c++)
            hashes[i] = rng_mix_bits(hashes[i] + (unsigned char)*c);
    }
    return hashes;
}
