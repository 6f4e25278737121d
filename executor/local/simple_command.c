#include "executor/local/simple_command.h"

#include "executor/cas/tree.h"
#include "executor/supervisor/protocol.h"
#include "executor/trace/paths.h"
#include "support/shell_quote.h"

/* The builtins and keywords of bash that may also exist as executables, which behave differently. */
static const char *const shell_builtins[] = {
    "alias", "bg",     "cd",   "command", "echo",   "false", "fc",     "fg",   "getopts", "hash",  "jobs",
    "kill",  "printf", "pwd",  "read",    "test",   "time",  "true",   "type", "ulimit",  "umask", "unalias",
    "wait",  "[",      "exec", "eval",    "export", "set",   "source", "exit", NULL};

/* Returns the end of the literal text at `text`, and appends its value to `word`. */
static const char *parse_literal(const char *text, GString *word)
{
    for (;;) {
        const char *end = text;
        bool is_quoted = *text == '\'' || *text == '"';
        if (is_quoted)
            end += 1 + strcspn(text + 1, *text == '"' ? "\"$`\\" : "'");
        while (!is_quoted && shell_is_safe_byte(*end))
            end++;
        if (is_quoted ? *end != *text : end == text)
            return text;
        g_string_append_len(word, text + is_quoted, end - text - is_quoted);
        text = end + is_quoted;
    }
}

static char *parse_word(const char **cursor)
{
    const char *start = *cursor + strspn(*cursor, " ");
    GString *word = g_string_new(NULL);
    *cursor = parse_literal(start, word);
    return g_string_free(word, *cursor == start || !strchr(" |&", **cursor));
}

/* Opening a named pipe can block, and the supervisor must not. */
static bool can_open_without_blocking(const char *root, const char *target)
{
    if (is_path_within(target, STATE_DIRECTORY) || g_str_equal(target, "/dev/null"))
        return true;
    g_autofree char *path = get_absolute_path(root, target);
    struct stat status;
    return stat(path, &status) != 0 || S_ISREG(status.st_mode);
}

static char *parse_redirection(const char **cursor, const char *root)
{
    const char *redirect_operator = *cursor + (**cursor == '1' || **cursor == '2');
    char fd = redirect_operator > *cursor ? **cursor : *redirect_operator == '<' ? '0' : '1';
    char mode = *redirect_operator == '<'     ? REDIRECT_READ
                : redirect_operator[1] == '>' ? REDIRECT_APPEND
                : redirect_operator[1] == '&' ? REDIRECT_COPY
                                              : REDIRECT_WRITE;
    *cursor = redirect_operator + (mode == REDIRECT_APPEND || mode == REDIRECT_COPY ? 2 : 1);
    g_autofree char *target = parse_word(cursor);
    bool is_simple = target && (mode == REDIRECT_COPY ? g_str_equal(target, "1") || g_str_equal(target, "2")
                                                      : can_open_without_blocking(root, target));
    return is_simple ? g_strconcat((char[]){fd, mode, '\0'}, target, NULL) : NULL;
}

static void clear_command(gpointer data)
{
    SimpleCommand *command = data;
    g_ptr_array_unref(command->arguments);
    g_ptr_array_unref(command->redirections);
    g_free(command->code);
}

/* Reads up to a connector, and past it. */
static bool parse_command(const char **cursor, const char *root, SimpleCommand *command)
{
    const char *start = *cursor;
    for (; !strchr("|&", **cursor); *cursor += strspn(*cursor, " ")) {
        char redirect_operator = (*cursor)[**cursor == '1' || **cursor == '2'];
        bool is_redirection = redirect_operator == '<' || redirect_operator == '>';
        char *item = is_redirection ? parse_redirection(cursor, root) : parse_word(cursor);
        if (!item)
            return false;
        g_ptr_array_add(is_redirection ? command->redirections : command->arguments, item);
    }
    command->code = g_strndup(start, (gsize)(*cursor - start));
    command->connector = !**cursor ? TOKEN_END : **cursor == '|' ? TOKEN_PIPE : TOKEN_AND;
    if (command->connector == TOKEN_AND && *++*cursor != '&')
        return false;
    if (**cursor)
        *cursor += 1 + strspn(*cursor + 1, " \n");
    const char *program = command->arguments->len ? command->arguments->pdata[0] : "";
    return *program && !strchr(program, '=') && !g_strv_contains(shell_builtins, program);
}

GArray *simple_command_parse_list(const char *code, const char *root)
{
    g_autoptr(GArray) commands = g_array_new(FALSE, FALSE, sizeof(SimpleCommand));
    g_array_set_clear_func(commands, clear_command);
    g_autofree char *text = g_strstrip(g_strdup(code));
    const char *cursor = text;
    for (int stage_count = 1; stage_count <= MAX_PIPELINE_STAGES;) {
        SimpleCommand command = {g_ptr_array_new_with_free_func(g_free),
                                 g_ptr_array_new_with_free_func(g_free), NULL, 0};
        bool is_simple = parse_command(&cursor, root, &command);
        g_array_append_val(commands, command);
        if (!is_simple || command.connector == TOKEN_END)
            return is_simple ? g_steal_pointer(&commands) : NULL;
        stage_count = command.connector == TOKEN_PIPE ? stage_count + 1 : 1;
    }
    return NULL;
}
