#include "engine/workflow/shell_quoting.h"

#include "support/shell_quote.h"
#include "support/string_append.h"

#include <string.h>

static void append_escaped(GString *command, const char *value, const char *special)
{
    for (const char *c = value; *c; c++) {
        if (strchr(special, *c))
            g_string_append_c(command, '\\');
        g_string_append_c(command, *c);
    }
}

static void append_in_single_quotes(GString *command, const char *value)
{
    for (const char *c = value; *c; c++) {
        if (*c == '\'')
            string_append(command, "'\\'");
        g_string_append_c(command, *c);
    }
}

static bool append_in_document(GString *command, const QuotingContext *context, const char *value,
                               GError **err)
{
    if (strchr(value, '\n') || g_strcmp0(value + strspn(value, "\t"), context->delimiter) == 0)
        return fail(err, "the value '%s' could end the here-document; pass it through env instead", value);
    if (context->quoting == SHELL_HERE && context->after_name)
        string_append(command, "``");
    append_escaped(command, value, context->quoting == SHELL_HERE ? "\\$`" : "");
    return true;
}

bool shell_append_value(GString *command, const QuotingContext *context, const char *value, GError **err)
{
    bool is_plain = shell_is_safe_word(value);
    switch (context->quoting) {
    case SHELL_BARE:
        if (is_plain && !context->after_name && !context->always_quote) {
            string_append(command, value);
        } else {
            append_in_single_quotes(g_string_append_c(command, '\''), value);
            g_string_append_c(command, '\'');
        }
        return true;
    case SHELL_SINGLE:
        append_in_single_quotes(command, value);
        return true;
    case SHELL_ANSI_C:
        append_escaped(command, value, "\\'");
        return true;
    case SHELL_OTHER_LANGUAGE:
        string_append(command, value);
        return is_plain || fail(err,
                                "the value '%s' cannot be quoted for this task's shell; pass it through env, "
                                "or insert it as code with :raw",
                                value);
    case SHELL_DOUBLE:
        append_escaped(string_append(command, context->after_name ? "\"\"" : ""), value, "\\$`\"");
        return true;
    case SHELL_HERE:
    case SHELL_HERE_QUOTED:
        return append_in_document(command, context, value, err);
    default:
        string_append(command, value);
        return is_plain || fail(err,
                                "the value '%s' cannot be quoted inside ` `, ${ } or $(( )); set a shell "
                                "variable to it first",
                                value);
    }
}
