/* javac lists each directory of its class path and calls stat() on every entry, only to find classes. */
#include "executor/trace/access_filter.h"
#include "executor/trace/dependencies.h"
#include "support/files.h"

typedef struct {
    int thread; /* the last one that listed a directory */
    bool is_javac;
} JavacFilter;

static void *create_filter(AccessLog *log G_GNUC_UNUSED)
{
    return g_new0(JavacFilter, 1);
}

static int filter_access(void *state, FileAccess *access)
{
    JavacFilter *filter = state;
    if ((access->flags & ACCESS_LIST) && filter->thread != access->thread) {
        g_autofree char *path = g_strdup_printf("/proc/%d/comm", access->thread);
        g_autofree char *program = files_read(path, NULL, NULL);
        *filter = (JavacFilter){access->thread, g_strcmp0(program, "javac\n") == 0};
    }
    if (!filter->is_javac || filter->thread != access->thread)
        return 0;
    if (access->flags & ACCESS_LIST)
        access->flags = ACCESS_LIST_CLASSES;
    else if ((access->flags & ACCESS_STAT) && access->type != FILE_MISSING &&
             !is_java_class_candidate(access->path))
        access->flags = 0;
    return 0;
}

const AccessFilter javac_filter = {
    .create = create_filter, .filter_access = filter_access, .destroy = g_free};
