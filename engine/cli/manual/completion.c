/* completion.c: shell completions for commands, options, and the built-ins with their keys. */
#include "engine/cli/manual/manual.h"

#include "engine/cli/command.h"

static void append_options(const Command *command, GString *out)
{
    g_autoptr(GPtrArray) options = command_list_options(command);
    for (guint i = 0; i < options->len; i++)
        g_string_append_printf(out, " --%s", ((const Option *)options->pdata[i])->name);
}

static void append_keys(const json_t *task, GString *out)
{
    json_auto_t *settings_by_name = json_object();
    manual_collect_settings(json_object_get(task, "inputs"), settings_by_name);
    manual_collect_settings(json_object_get(task, "settings"), settings_by_name);
    const char *name = NULL;
    json_t *row = NULL;
    json_object_foreach(settings_by_name, name, row)
        g_string_append_printf(out, " %s=", name);
}

/* A function, in code that bash and zsh share, that prints the words which can follow COMMAND OPERAND. */
static void append_word_function(const json_t *tasks, GString *out)
{
    g_string_append(out, "_xpflow_words() { # position, command, first operand, word so far\n"
                         "    case \"$1:$2:$3:$4\" in\n    1:* | 2:help:*) echo");
    for (const Command *const *command = commands; *command; command++)
        g_string_append_printf(out, " %s", (*command)->name);
    g_string_append(out, " ;;\n    2:task:*) echo");
    for (size_t i = 0; i < json_array_size(tasks); i++)
        g_string_append_printf(out, " %s", json_get_string_field(json_array_get(tasks, i), "name"));
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        g_string_append_printf(out, " ;;\n    *:task:%s:*) echo",
                               json_get_string_field(json_array_get(tasks, i), "name"));
        append_keys(json_array_get(tasks, i), out);
    }
    for (const Command *const *command = commands; *command; command++) {
        g_string_append_printf(out, " ;;\n    *:%s:*:-*) echo", (*command)->name);
        append_options(*command, out);
    }
    g_string_append(
        out, " ;;\n    *:run:*.y*ml:* | *:status:*.y*ml:* | *:graph:*.y*ml:* | *:log:*.y*ml:*)\n"
             "        [ \"$1\" = 2 ] || xpflow graph \"$3\" 2>/dev/null | cut -d' ' -f1 ;;\n    esac\n}\n\n");
}

void manual_write_bash_completion(const json_t *tasks, GString *out)
{
    append_word_function(tasks, out);
    g_string_append(out, "_xpflow() {\n"
                         "    local word\n"
                         "    COMPREPLY=()\n"
                         "    [[ $2 == = || $3 == = ]] && return\n"
                         "    while read -r -d ' ' word; do\n"
                         "        [[ -n $word && $word == \"$2\"* ]] && COMPREPLY+=(\"$word\")\n"
                         "    done < <(_xpflow_words \"$COMP_CWORD\" \"${COMP_WORDS[1]}\" "
                         "\"${COMP_WORDS[2]}\" \"$2\" | tr '\\n' ' ')\n"
                         "    [[ ${COMPREPLY[0]} != *= ]] || compopt -o nospace 2>/dev/null\n"
                         "}\n"
                         "complete -o default -F _xpflow xpflow\n");
}

void manual_write_zsh_completion(const json_t *tasks, GString *out)
{
    append_word_function(tasks, g_string_append(out, "#compdef xpflow\n"));
    g_string_append(
        out,
        "compset -P '*=' && { _files; return }\n"
        "local -a found=($(_xpflow_words $((CURRENT - 1)) \"$words[2]\" \"$words[3]\" \"$words[CURRENT]\"))\n"
        "compadd -S '' -- ${(M)found:#*=} || compadd -- ${found:#*=} || _files\n");
}

static void append_fish_line(GString *out, const char *condition, const char *completion, const char *help)
{
    g_autoptr(GString) text = g_string_new_len(help, (gssize)strcspn(help, "\n"));
    g_string_replace(text, "\\", "\\\\", 0);
    g_string_replace(text, "'", "\\'", 0);
    g_string_append_printf(out, "complete -c xpflow -n '%s' %s -d '%s'\n", condition, completion, text->str);
}

void manual_write_fish_completion(const json_t *tasks, GString *out)
{
    for (const Command *const *command = commands; *command; command++) {
        g_autofree char *word = g_strconcat("-f -a ", (*command)->name, NULL);
        append_fish_line(out, "__fish_use_subcommand", word, (*command)->summary);
        g_autofree char *condition = g_strconcat("__fish_seen_subcommand_from ", (*command)->name, NULL);
        g_autoptr(GPtrArray) options = command_list_options(*command);
        for (guint i = 0; i < options->len; i++) {
            const Option *option = options->pdata[i];
            g_autofree char *flag = g_strconcat("-l ", option->name, option->value ? " -r" : "", NULL);
            append_fish_line(out, condition, flag, option->help);
        }
    }
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        g_autofree char *word =
            g_strconcat("-a ", json_get_string_field(json_array_get(tasks, i), "name"), NULL);
        append_fish_line(out, "__fish_prev_arg_in task", word,
                         json_get_string_field(json_array_get(tasks, i), "help"));
    }
}
