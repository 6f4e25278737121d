/* error.h: the one way to fail. A call returns false or NULL and sets its last argument. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define XPFLOW_ERROR (xpflow_error_quark())
GQuark xpflow_error_quark(void);

/* The code picks the exit status, and whether a retry can help. */
typedef enum { ERROR_INPUT, ERROR_TASK, ERROR_TRANSIENT, ERROR_SYSTEM } ErrorCode;

enum { EXIT_TASK_FAILED = 1, EXIT_BAD_INPUT = 2, EXIT_INTERRUPTED = 130 };

void error_set(GError **err, ErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);
void error_set_errno(GError **err, ErrorCode code, const char *format, ...) G_GNUC_PRINTF(3, 4);
void error_add_context(GError **err, const char *format, ...) G_GNUC_PRINTF(2, 3);

static inline bool error_return_false(void)
{
    return false;
}

/* All are false, for `return fail(err, ...)`. Macros, so that compilers and analysers see that. */
#define fail(err, ...) (error_set(err, ERROR_INPUT, __VA_ARGS__), error_return_false())
#define fail_with_code(err, code, ...) (error_set(err, code, __VA_ARGS__), error_return_false())
/* These two append ": " and the text of errno. */
#define fail_errno(err, ...) (error_set_errno(err, ERROR_SYSTEM, __VA_ARGS__), error_return_false())
#define fail_input_errno(err, ...) (error_set_errno(err, ERROR_INPUT, __VA_ARGS__), error_return_false())
/* Adds a line that says what the caller was doing. */
#define fail_with_context(err, ...) (error_add_context(err, __VA_ARGS__), error_return_false())

int error_get_exit_status(const GError *error);
