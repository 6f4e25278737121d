/* cp, mv and similar utilities inspect a destination only to choose how to replace it. If they then do, the
 * result does not depend on what was there. */
#include "executor/trace/access_filter.h"

static void *create_filter(AccessLog *log G_GNUC_UNUSED)
{
    return g_hash_table_new(NULL, NULL); /* the processes that run such a utility */
}

static int filter_access(void *state, FileAccess *access)
{
    static const char *const utilities[] = {"cp", "mv", "rm", "ln", "install", NULL};
    gpointer thread = GINT_TO_POINTER(access->thread);
    if (access->flags & ACCESS_EXEC) {
        const char *slash = strrchr(access->path, '/');
        if (access->path[0] == '/' && g_strv_contains(utilities, slash + 1))
            g_hash_table_add(state, thread);
        else
            g_hash_table_remove(state, thread);
    } else if (g_hash_table_contains(state, thread)) {
        access->flags |= ACCESS_INCIDENTAL;
    }
    return 0;
}

const AccessFilter file_utility_filter = {
    .create = create_filter, .filter_access = filter_access, .destroy = (GDestroyNotify)g_hash_table_unref};
