#include "engine/cli/live_area.h"

#include "support/files.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum { DEFAULT_ROW_COUNT = 24 };

bool live_area_is_supported(void)
{
    return isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

/* The last column stays empty, since terminals differ in when they wrap after it. */
static void append_clipped_line(GString *out, const char *line, int column_count)
{
    const char *end = line;
    for (int width = 0; *end; end = g_utf8_next_char(end)) {
        gunichar character = g_utf8_get_char(end);
        width += g_unichar_iszerowidth(character) ? 0 : g_unichar_iswide(character) ? 2 : 1;
        if (column_count && width >= column_count)
            break;
    }
    g_string_append_c(g_string_append_len(out, line, end - line), '\n');
}

/* Wrapping is turned off too, so that the area has as many rows as it has lines whatever their widths. */
static void append_live_text(LiveArea *area, GString *out, const char *live_text)
{
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    int max_line_count = 1 + (window.ws_row ? window.ws_row : DEFAULT_ROW_COUNT) / 2;
    g_autofree char *valid_text = g_utf8_make_valid(live_text, -1);
    g_auto(GStrv) lines = g_strsplit(valid_text, "\n", -1);
    g_string_append(out, "\033[?7l");
    for (char **line = lines; *line && **line && area->line_count < max_line_count;
         line++, area->line_count++)
        append_clipped_line(out, *line, window.ws_col);
    g_string_append(out, "\033[?7h");
}

void live_area_update(LiveArea *area, const char *messages, const char *live_text)
{
    g_autoptr(GString) out = g_string_new(NULL);
    if (area->line_count)
        g_string_printf(out, "\033[%dF\033[J", area->line_count);
    area->line_count = 0;
    g_string_append(out, messages);
    if (live_text)
        append_live_text(area, out, live_text);
    fd_write_all(STDERR_FILENO, out->str, out->len);
}
