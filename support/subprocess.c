#include "support/subprocess.h"

#include "support/files.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

char *subprocess_capture_output(const char *const *arguments, const char *input, GError **err)
{
    /* Files in memory rather than pipes, so that neither side can block the other. */
    g_auto(Fd) in = memfd_create("input", MFD_CLOEXEC);
    g_auto(Fd) out = memfd_create("output", MFD_CLOEXEC);
    if (!fd_write_all(in, input, strlen(input)) || lseek(in, 0, SEEK_SET) != 0) {
        error_set_errno(err, ERROR_SYSTEM, "cannot write the input of %s", arguments[0]);
        return NULL;
    }
    GPid child = 0;
    int status = 0;
    GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_LEAVE_DESCRIPTORS_OPEN | G_SPAWN_SEARCH_PATH;
    if (!g_spawn_async_with_fds(NULL, (char **)arguments, NULL, flags, NULL, NULL, &child, in, out, -1, err))
        return NULL;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && !g_spawn_check_wait_status(status, err)) {
        g_prefix_error(err, "%s: ", arguments[0]);
        return NULL;
    }
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", out);
    return files_read(path, NULL, err);
}
