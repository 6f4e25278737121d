#include "tasks/io/output.h"

#include <fcntl.h>
#include <unistd.h>

Fd output_create(const char *path, GError **err)
{
    Fd fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        error_set_errno(err, ERROR_SYSTEM, "cannot write %s", path);
    return fd;
}

bool output_close(Fd *fd, const char *path, GError **err)
{
    int status = close(*fd);
    *fd = -1;
    return status == 0 || fail_errno(err, "cannot write %s", path);
}
