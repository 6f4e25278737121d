/* program_header.h: what the kernel learns from a program file when it starts it, without a traced call. */
#pragma once

#include <stdbool.h>

typedef struct {
    bool gains_privileges; /* through setuid, setgid or file capabilities */
    bool is_script;
    char *interpreter; /* from the #! line, or an ELF file's loader; or NULL. The caller frees it */
} ProgramHeader;

ProgramHeader read_program_header(const char *path);
