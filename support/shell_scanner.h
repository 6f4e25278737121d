/* shell_scanner.h: an incremental scanner of bash code. It tracks quoting and the bounds of pipeline stages.
 * Code that bash would reject gives an unspecified result, never a failure. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    SHELL_BARE,
    SHELL_SINGLE,
    SHELL_ANSI_C, /* $' ' */
    SHELL_DOUBLE,
    SHELL_HERE,        /* a here-document */
    SHELL_HERE_QUOTED, /* one whose delimiter is in quotes */
    SHELL_PLAIN_ONLY,  /* arithmetic, ${ } and ` `, whose quoting differs between shells */
    SHELL_COMMENT,
    SHELL_ESCAPED,        /* just after a backslash */
    SHELL_OTHER_LANGUAGE, /* set by callers, for code that is not shell code */
} ShellQuoting;

typedef struct {
    ShellQuoting quoting;
    bool after_name;       /* the preceding text is $NAME or $, which a value must not lengthen */
    bool always_quote;     /* a bare word here could be a keyword, an assignment or a descriptor */
    const char *delimiter; /* of the here-document */
} QuotingContext;

/* Receives the offsets of each pipeline stage that writes to another; `end` is that of its `|`. */
typedef void PipelineStageCallback(size_t start, size_t end, void *user_data);

typedef struct ShellScanner ShellScanner;

/* `on_stage` may be NULL. */
ShellScanner *shell_scanner_new(PipelineStageCallback *on_stage, void *user_data);
void shell_scanner_free(ShellScanner *scanner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ShellScanner, shell_scanner_free)

void shell_scanner_feed(ShellScanner *scanner, const char *code, size_t length);
/* The context at the end of the code fed so far, for a value followed by `next`. Borrows from `scanner`. */
QuotingContext shell_scanner_get_context(const ShellScanner *scanner, char next);
