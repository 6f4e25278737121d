#include "executor/supervisor/interactive_exec.h"

#include "executor/supervisor/protocol.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int exec_interactive_command(char **arguments)
{
    FILE *variables = fdopen(SUPERVISOR_SOCKET, "r");
    char *variable = NULL;
    for (size_t capacity = 0; variables && getdelim(&variable, &capacity, '\0', variables) > 0;) {
        char *value = variable;
        const char *name = strsep(&value, "=");
        setenv(name, value ? value : "", 1);
    }
    free(variable);
    if (variables && fclose(variables) == 0 && chdir(arguments[0]) == 0)
        execvp(arguments[1], arguments + 1);
    fprintf(stderr, "cannot start %s in the container: %s\n", arguments[1], strerror(errno));
    return 127;
}
