#include "support/error.h"

#include "support/error_position.h"
#include "support/vformat.h"

#include <errno.h>

typedef struct {
    ErrorPosition position;
    char *prefix; /* `position` as it was prefixed to the message */
} XpflowErrorPrivate;

static void xpflow_error_private_init(XpflowErrorPrivate *data)
{
    *data = (XpflowErrorPrivate){0};
}

static void xpflow_error_private_copy(const XpflowErrorPrivate *source, XpflowErrorPrivate *copy)
{
    *copy = *source;
    copy->position.file = g_strdup(source->position.file);
    copy->prefix = g_strdup(source->prefix);
}

static void xpflow_error_private_clear(XpflowErrorPrivate *data)
{
    g_free(data->position.file);
    g_free(data->prefix);
}

G_DEFINE_EXTENDED_ERROR(XpflowError, xpflow_error)

void error_set(GError **err, ErrorCode code, const char *format, ...)
{
    FORMAT_VARARGS(text, format);
    g_set_error_literal(err, XPFLOW_ERROR, (int)code, text);
}

void error_set_errno(GError **err, ErrorCode code, const char *format, ...)
{
    int saved_errno = errno;
    FORMAT_VARARGS(text, format);
    g_set_error(err, XPFLOW_ERROR, (int)code, "%s: %s", text, g_strerror(saved_errno));
    errno = saved_errno;
}

void error_add_context(GError **err, const char *format, ...)
{
    if (!err || !*err)
        return;
    FORMAT_VARARGS(text, format);
    char *extended_message = g_strconcat((*err)->message, "\n  ", text, NULL);
    g_free((*err)->message);
    (*err)->message = extended_message;
}

int error_get_exit_status(const GError *error)
{
    bool is_bad_input = g_error_matches(error, XPFLOW_ERROR, ERROR_INPUT) || error->domain == G_OPTION_ERROR;
    return is_bad_input ? EXIT_BAD_INPUT : EXIT_TASK_FAILED;
}

void error_set_position(GError **err, const char *file, uint32_t line, uint32_t column)
{
    if (!err || !*err)
        return;
    if ((*err)->domain != XPFLOW_ERROR) {
        g_autoptr(GError) original = g_steal_pointer(err);
        ErrorCode code = error_get_exit_status(original) == EXIT_BAD_INPUT ? ERROR_INPUT : ERROR_SYSTEM;
        *err = g_error_new_literal(XPFLOW_ERROR, (int)code, original->message);
    }
    XpflowErrorPrivate updated = {.position = {g_strdup(file), line, column},
                                  .prefix = line ? g_strdup_printf("%s:%u:%u: ", file, line, column)
                                                 : g_strdup_printf("%s: ", file)};
    XpflowErrorPrivate *data = xpflow_error_get_private(*err);
    xpflow_error_private_clear(data);
    *data = updated;
    g_prefix_error(err, "%s", data->prefix);
}

const ErrorPosition *error_get_position(const GError *error)
{
    const XpflowErrorPrivate *data = error->domain == XPFLOW_ERROR ? xpflow_error_get_private(error) : NULL;
    return data && data->prefix ? &data->position : NULL;
}

const char *error_get_description(const GError *error)
{
    const char *prefix = error_get_position(error) ? xpflow_error_get_private(error)->prefix : "";
    /* A caller may have used g_prefix_error() since. */
    return error->message + (g_str_has_prefix(error->message, prefix) ? strlen(prefix) : 0);
}
