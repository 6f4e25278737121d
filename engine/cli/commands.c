#include "engine/cli/command.h"

#define COMMAND(command) extern const Command command;
#include "engine/cli/commands.def"
#undef COMMAND

const Command *const commands[] = {
#define COMMAND(command) &command,
#include "engine/cli/commands.def"
#undef COMMAND
    NULL,
};
