#include "engine/cli/output_format.h"

#include "engine/cli/terminal.h"
#include "support/units.h"
#include "support/vformat.h"

#include <stdio.h>

bool print_json_or_text(const Arguments *arguments, json_t *document, TextFormatter *formatter)
{
    json_auto_t *owned_document = document;
    if (!owned_document)
        return false;
    if (arguments_has_option(arguments, "json")) {
        print_json_line(json_incref(owned_document));
        return true;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    formatter(&(TextOutput){text, arguments_has_option(arguments, "all")}, owned_document);
    print_and_clear(text);
    return true;
}

void output_printf(TextOutput *output, const char *format, ...)
{
    FORMAT_VARARGS(text, format);
    append_printable(output->text, text);
}

void output_append_list(TextOutput *output, const char *heading, json_t *items, TextFormatter *formatter)
{
    size_t count = json_array_size(items),
           listed_count = output->is_unabridged ? count : MIN(count, MAX_LISTED_ITEMS);
    if (count > 0 && heading)
        output_printf(output, "\n%s\n", heading);
    for (size_t i = 0; i < listed_count; i++)
        formatter(output, json_array_get(items, i));
    if (listed_count < count)
        output_printf(output, "  and %zu more (--all lists them)\n", count - listed_count);
}

static void format_note(TextOutput *output, json_t *note)
{
    output_printf(output, "  %s\n", json_string_value(note));
}

void output_append_notes(TextOutput *output, const json_t *document)
{
    output_append_list(output, "Notes", json_object_get(document, "notes"), format_note);
}

void output_append_git_state(TextOutput *output, const json_t *run)
{
    const char *commit = json_get_string_field(run, "commit"), *branch = json_get_string_field(run, "branch");
    if (json_get_string_field(run, "git_error"))
        output_printf(output, "in a git repository that could not be read");
    else if (!commit)
        output_printf(output, json_get_boolean_field(run, "git") ? "before the first commit" : "outside git");
    else
        output_printf(output, "commit %.10s%s%s%s", commit, branch ? " on " : "", branch ? branch : "",
                      json_get_boolean_field(run, "dirty") ? ", with uncommitted changes" : "");
}

void output_append_timestamp(TextOutput *output, double seconds)
{
    g_autofree char *timestamp = format_timestamp(seconds);
    output_printf(output, "%s", timestamp);
}

void output_append_values(TextOutput *output, json_t *values)
{
    size_t count = json_array_size(values),
           listed_count = output->is_unabridged ? count : MIN(count, MAX_LISTED_ITEMS / 2);
    for (size_t i = 0; i < listed_count; i++) {
        const json_t *value = json_array_get(values, i);
        g_autofree char *map = json_is_object(value) ? json_dumps(value, 0) : NULL;
        output_printf(output, "%s%s", i ? ", " : "", map ? map : json_string_value(value));
    }
    if (listed_count < count)
        output_printf(output, " and %zu more", count - listed_count);
    if (count == 0)
        output_printf(output, "(none)");
}

void print_notice(void *unused G_GNUC_UNUSED, const char *text)
{
    g_autoptr(GString) line = g_string_new(NULL);
    append_printable(line, text);
    fprintf(stderr, "%s\n", line->str);
}

void output_append_count(TextOutput *output, int64_t count, const char *noun)
{
    output_printf(output, "%" G_GINT64_FORMAT " %s%s", count, noun, count == 1 ? "" : "s");
}

void format_package_change(TextOutput *output, json_t *change)
{
    output_printf(output, "  %s %s -> %s\n", json_get_string_field(change, "name"),
                  json_get_string_field(change, "before"), json_get_string_field(change, "after"));
}
