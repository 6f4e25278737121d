#include "engine/cache/shared_result.h"

SharedResult *shared_result_new(void)
{
    SharedResult *shared = g_new0(SharedResult, 1);
    shared->writes = g_array_new(FALSE, FALSE, sizeof(SharedWrite));
    return shared;
}

void shared_result_free(SharedResult *shared)
{
    if (!shared)
        return;
    GBytes *const lists[] = {shared->outputs, shared->sets[PROJECT_SET], shared->sets[SYSTEM_SET],
                             shared->listing, shared->relocations};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_bytes_unref(lists[i]);
    g_array_unref(shared->writes);
    json_decref(shared->origin);
    json_decref(shared->small_blobs);
    arena_clear(&shared->arena);
    g_free(shared);
}

void shared_result_add_write(SharedResult *shared, SharedWrite write)
{
    write.write.id = 0;
    write.write.writer = NULL;
    write.write.path = arena_strdup(&shared->arena, write.write.path);
    write.write.symlink_target = arena_strdup(&shared->arena, write.write.symlink_target);
    g_array_append_val(shared->writes, write);
}

GBytes *shared_result_list_stored_writes(const SharedResult *shared)
{
    GByteArray *list = g_byte_array_new();
    for (guint i = 0; i < shared->writes->len; i++) {
        const SharedWrite *item = shared_result_get_write(shared, i);
        if (item->is_stored)
            entries_append(list, &(Entry){ENTRY_DEFAULT, item->write.content, item->write.path});
    }
    return g_byte_array_free_to_bytes(list);
}
