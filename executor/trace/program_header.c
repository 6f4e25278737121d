#include "executor/trace/program_header.h"

#include "support/files.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { HEADER_SIZE = 1024 };

static char *read_elf_loader(int fd, const char *header, size_t size)
{
    Elf64_Ehdr file;
    if (size < sizeof file || memcmp(header, ELFMAG, SELFMAG) != 0 || header[EI_CLASS] != ELFCLASS64)
        return NULL;
    memcpy(&file, header, sizeof file);
    Elf64_Phdr segment;
    for (size_t i = 0;
         i < file.e_phnum && file.e_phoff < size && file.e_phoff + (i + 1) * sizeof segment <= size; i++) {
        memcpy(&segment, header + file.e_phoff + i * sizeof segment, sizeof segment);
        if (segment.p_type != PT_INTERP)
            continue;
        char loader[PATH_MAX];
        ssize_t length = pread(fd, loader, MIN(segment.p_filesz, sizeof loader), (off_t)segment.p_offset);
        return length > 0 ? g_strndup(loader, (gsize)length) : NULL;
    }
    return NULL;
}

ProgramHeader read_program_header(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return (ProgramHeader){0};
    ProgramHeader program = {.gains_privileges =
                                 ((status.st_mode & S_ISUID) && status.st_uid != geteuid()) ||
                                 ((status.st_mode & S_ISGID) && status.st_gid != getegid()) ||
                                 (geteuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)};
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
    char header[HEADER_SIZE + 1] = "";
    ssize_t size = fd < 0 ? -1 : read(fd, header, HEADER_SIZE);
    program.is_script = g_str_has_prefix(header, "#!");
    if (program.is_script) {
        const char *interpreter = header + 2 + strspn(header + 2, " \t");
        program.interpreter = g_strndup(interpreter, strcspn(interpreter, " \t\n"));
    } else if (size > 0) {
        program.interpreter = read_elf_loader(fd, header, (size_t)size);
    }
    return program;
}
