#include "engine/cli/terminal.h"

#include <stdio.h>
#include <string.h>

void print_and_clear(GString *text)
{
    fwrite(text->str, 1, text->len, stdout);
    g_string_truncate(text, 0);
}

void print_json_line(json_t *document)
{
    json_dumpf(document, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(document);
}

void append_printable(GString *out, const char *text)
{
    for (const char *c = text; *c; c++) {
        if (c[0] == '\033' && c[1] == '[') {
            c += 2 + strspn(c + 2, "0123456789;?");
            if (!*c)
                return;
        } else if (c[0] == '\033' && c[1] == ']') { /* such as a title or a link; ends at BEL or ESC \ */
            c += 1 + strcspn(c + 1, "\a\033\n");
            c += c[0] == '\033' && c[1] == '\\' ? 1 : c[0] == '\a' ? 0 : -1;
        } else if (!g_ascii_iscntrl(*c) || *c == '\n' || *c == '\t') {
            g_string_append_c(out, *c);
        }
    }
}
