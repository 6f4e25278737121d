#include "engine/workflow/position.h"

#include "support/error_position.h"

void error_add_position(GError **err, Position position)
{
    error_set_position(err, position.file, position.line, position.column);
}

void error_set_at(GError **err, Position position, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_propagate_error(err, g_error_new_valist(XPFLOW_ERROR, ERROR_INPUT, format, args));
    va_end(args);
    error_add_position(err, position);
}
