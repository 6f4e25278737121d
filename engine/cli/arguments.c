/* arguments.c: parses a command line according to a command's option table. */
#include "engine/cli/command.h"

#include "support/suggest.h"

#include <getopt.h>
#include <string.h>

enum { FIRST_LONG_OPTION = 256 };

struct Arguments {
    GPtrArray *operands;
    GHashTable *values; /* an option's name to its values, ending in NULL */
};

static void flatten_options(const Option *table, GPtrArray *rows)
{
    for (const Option *row = table; row && (row->name || row->include); row++) {
        if (row->include)
            flatten_options(row->include, rows);
        else
            g_ptr_array_add(rows, (gpointer)row);
    }
}

GPtrArray *command_list_options(const Command *command)
{
    static const Option help = {.name = "help", .letter = 'h', .help = "show this help"};
    GPtrArray *rows = g_ptr_array_new();
    flatten_options(command->options, rows);
    g_ptr_array_add(rows, (gpointer)&help);
    return rows;
}

static void add_value(Arguments *arguments, const Option *option, char *value)
{
    GPtrArray *values = g_hash_table_lookup(arguments->values, option->name);
    if (!values) {
        values = g_ptr_array_new();
        g_ptr_array_add(values, NULL);
        g_hash_table_insert(arguments->values, (gpointer)option->name, values);
    }
    g_ptr_array_insert(values, (gint)values->len - 1, value ? value : "");
}

static bool report_invalid_option(const GPtrArray *options, int getopt_code, const char *argument,
                                  GError **err)
{
    for (guint i = 0; getopt_code == ':' && i < options->len; i++) {
        const Option *option = options->pdata[i];
        if (optopt == FIRST_LONG_OPTION + (int)i || optopt == option->letter)
            return fail(err, "%s needs a value: --%s %s", argument, option->name, option->value);
    }
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < options->len; i++)
        g_ptr_array_add(names, g_strconcat("--", ((const Option *)options->pdata[i])->name, NULL));
    g_autofree char *name = optopt > 0 && optopt < FIRST_LONG_OPTION
                                ? g_strdup_printf("-%c", optopt)
                                : g_strndup(argument, strcspn(argument, "="));
    g_autofree char *suggestion = suggest_name_from_array(name, names);
    return optopt >= FIRST_LONG_OPTION ? fail(err, "%s takes no value", name)
                                       : fail(err, "there is no option %s%s", name, suggestion);
}

static bool read_options(const Command *command, char **argv, Arguments *arguments, GError **err)
{
    g_autoptr(GPtrArray) options = command_list_options(command);
    g_autofree struct option *long_options = g_new0(struct option, options->len + 1);
    g_autoptr(GString) short_options = g_string_new("-:");
    for (guint i = 0; i < options->len; i++) {
        const Option *option = options->pdata[i];
        long_options[i] = (struct option){option->name, option->value ? required_argument : no_argument, NULL,
                                          FIRST_LONG_OPTION + (int)i};
        if (option->letter)
            g_string_append(g_string_append_c(short_options, option->letter), option->value ? ":" : "");
    }
    optind = 0;
    for (int option_code; (option_code = getopt_long((int)g_strv_length(argv), argv, short_options->str,
                                                     long_options, NULL)) != -1;) {
        if (option_code == '?' || option_code == ':') {
            report_invalid_option(options, option_code, argv[optind - 1], err);
            return option_code == '?' && command->option_hint &&
                   fail_with_context(err, "%s", command->option_hint);
        }
        if (option_code == 1)
            g_ptr_array_add(arguments->operands, optarg);
        for (guint i = 0; i < options->len; i++)
            if (option_code == FIRST_LONG_OPTION + (int)i ||
                option_code == ((const Option *)options->pdata[i])->letter)
                add_value(arguments, options->pdata[i], optarg);
    }
    return true;
}

Arguments *arguments_parse(const Command *command, char **argv, GError **err)
{
    g_autoptr(Arguments) arguments = g_new(Arguments, 1);
    arguments->operands = g_ptr_array_new();
    arguments->values =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    if (!command->passes_through && !read_options(command, argv, arguments, err))
        return NULL;
    for (char **remaining = argv + (command->passes_through ? 1 : optind); *remaining; remaining++)
        g_ptr_array_add(arguments->operands, *remaining);
    int count = (int)arguments->operands->len;
    g_ptr_array_add(arguments->operands, NULL);
    if (arguments_has_option(arguments, "help") ||
        (count >= command->min_operands && (command->max_operands < 0 || count <= command->max_operands)))
        return g_steal_pointer(&arguments);
    error_set(err, ERROR_INPUT, "usage: xpflow %s%s%s\n  `xpflow %s --help` shows the options", command->name,
              *command->usage ? " " : "", command->usage, command->name);
    return NULL;
}

void arguments_free(Arguments *arguments)
{
    g_ptr_array_unref(arguments->operands);
    g_hash_table_unref(arguments->values);
    g_free(arguments);
}

const char *const *arguments_get_operands(const Arguments *arguments)
{
    return (const char *const *)arguments->operands->pdata;
}

const char *const *arguments_get_values(const Arguments *arguments, const char *option)
{
    static const char *const empty_list[] = {NULL};
    const GPtrArray *values = g_hash_table_lookup(arguments->values, option);
    return values ? (const char *const *)values->pdata : empty_list;
}

bool arguments_has_option(const Arguments *arguments, const char *option)
{
    return g_hash_table_contains(arguments->values, option);
}

const char *arguments_get_string(const Arguments *arguments, const char *option)
{
    const GPtrArray *values = g_hash_table_lookup(arguments->values, option);
    return values ? values->pdata[values->len - 2] : NULL;
}

bool arguments_get_int(const Arguments *arguments, const char *option, int min_value, int max_value,
                       int *value, GError **err)
{
    const char *text = arguments_get_string(arguments, option);
    gint64 number = *value;
    if (text && !g_ascii_string_to_signed(text, 10, min_value, max_value, &number, NULL))
        return fail(err, "--%s takes an integer from %d to %d, not '%s'", option, min_value, max_value, text);
    *value = (int)number;
    return true;
}

GStrv arguments_to_argv(const Arguments *arguments, const Option *options)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    flatten_options(options, rows);
    for (guint i = 0; i < rows->len; i++) {
        const Option *option = rows->pdata[i];
        for (const char *const *value = arguments_get_values(arguments, option->name); *value; value++) {
            g_autofree char *argument =
                g_strconcat("--", option->name, option->value ? "=" : NULL, *value, NULL);
            g_strv_builder_add(builder, argument);
        }
    }
    return g_strv_builder_end(builder);
}
