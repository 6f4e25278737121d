#include "executor/shell.h"

#include "support/shell_quote.h"
#include "support/shell_scanner.h"

#include <string.h>

/* No nounset: it breaks the `activate` scripts of conda and virtualenv. */
#define BASH_OPTIONS "set -eo pipefail; shopt -s inherit_errexit; "

/* Under pipefail, `sort x | head` would fail whenever SIGPIPE terminates `sort`, and `if cat x | grep -q y`
 * would take the wrong branch. So each stage that writes to another runs in a subshell with these traps,
 * which turn SIGPIPE into status 0. The `echo` raises SIGPIPE only if the stage's own reader has finished. */
#define ALLOW_SIGPIPE "_xpflow_allow_sigpipe"
#define ALLOW_SIGPIPE_DEFINITION \
    ALLOW_SIGPIPE "() { trap 'exit 0' PIPE; trap '[ $? != 141 ] || echo 2>&-' EXIT; }; "

typedef struct {
    size_t offset;
    const char *text;
} Insertion;

ShellKind shell_get_kind(const char *shell)
{
    static const char *const posix_shells[] = {"sh", "dash", "ash", "ksh", "mksh", "zsh", "busybox", NULL};
    g_auto(GStrv) arguments = g_strsplit(shell, " ", -1);
    for (char **argument = arguments; *argument; argument++) { /* the first may be a wrapper, such as env */
        g_autofree char *name = g_path_get_basename(*argument);
        if (g_str_equal(name, "bash"))
            return SHELL_KIND_BASH;
        if (g_strv_contains(posix_shells, name))
            return SHELL_KIND_POSIX;
        if (g_str_has_prefix(name, "python"))
            return SHELL_KIND_PYTHON;
    }
    return SHELL_KIND_OTHER;
}

/* Returns the end of the portable token at `token`, or NULL. */
static const char *skip_portable_token(const char *token)
{
    if (*token == '\'' || *token == '"') {
        const char *end = token + 1 + strcspn(token + 1, *token == '"' ? "\"$`\\" : "'");
        return *end == *token ? end + 1 : NULL;
    }
    if (token[0] && strchr("&>", token[0]) && token[1] == '&')
        return token + 2;
    if (*token == '\\' && token[1])
        return token + 2;
    bool ends_command = *token == '\n' && !token[strspn(token, " \n")];
    return strchr(" \t<>*?", *token) || ends_command || (guchar)*token > 127 ? token + 1 : NULL;
}

bool shell_is_command_portable(const char *command)
{
    const char *next = command;
    while (next && *next)
        next = shell_is_safe_byte(*next) ? next + 1 : skip_portable_token(next);
    /* Shells disagree on the options and escapes of `echo`. */
    const char *echo = next ? strstr(command, "echo ") : NULL;
    return next && !(echo && (strstr(echo, "echo -") || strchr(echo, '\\')));
}

static void wrap_pipeline_stage(size_t start, size_t end, void *insertions)
{
    Insertion pair[] = {{start, " (" ALLOW_SIGPIPE "; "}, {end, ") "}};
    g_array_append_vals(insertions, pair, G_N_ELEMENTS(pair));
}

static int compare_insertions(const void *left, const void *right)
{
    const Insertion *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static char *build_bash_script(const char *command)
{
    g_autoptr(GArray) insertions = g_array_new(FALSE, FALSE, sizeof(Insertion));
    if (strchr(command, '|')) {
        g_autoptr(ShellScanner) scanner = shell_scanner_new(wrap_pipeline_stage, insertions);
        shell_scanner_feed(scanner, command, strlen(command));
        g_array_sort(insertions, compare_insertions);
    }
    GString *script = g_string_new(insertions->len ? BASH_OPTIONS ALLOW_SIGPIPE_DEFINITION : BASH_OPTIONS);
    size_t copied = 0;
    for (guint i = 0; i < insertions->len; i++) {
        const Insertion *insertion = &g_array_index(insertions, Insertion, i);
        g_string_append_len(script, command + copied, (gssize)(insertion->offset - copied));
        g_string_append(script, insertion->text);
        copied = insertion->offset;
    }
    return g_string_free(g_string_append(script, command + copied), FALSE);
}

char *shell_build_script(ShellKind kind, const char *command)
{
    if (kind == SHELL_KIND_BASH)
        return build_bash_script(command);
    return g_strconcat(kind == SHELL_KIND_POSIX ? "set -e; " : "", command, NULL);
}
