#include "tasks/plots/draw/text_layout.h"

#include "support/install_path.h"
#include "tasks/text/markup.h"

#include <pango/pangocairo.h>

/* Text is laid out at REFERENCE_FONT_SIZE and scaled, to avoid rounding to pixels. */
enum { REFERENCE_FONT_SIZE = 100, MAX_CHARACTERS = 1000, MAX_SUFFIX_LENGTH = 12 };

struct TextLayout {
    PangoLayout *layout;
};

/* The Fontconfig of a self-contained installation has no system configuration to read. */
static void select_bundled_fonts(void)
{
    g_autofree char *path = resolve_install_path("share/xpflow/fonts.conf");
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        g_setenv("FONTCONFIG_FILE", path, TRUE);
}

TextLayout *text_layout_new(void)
{
    select_bundled_fonts();
    PangoContext *context = pango_font_map_create_context(pango_cairo_font_map_get_default());
    cairo_font_options_t *options = cairo_font_options_create();
    cairo_font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);
    cairo_font_options_set_hint_style(options, CAIRO_HINT_STYLE_NONE);
    cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
    pango_cairo_context_set_font_options(context, options);
    cairo_font_options_destroy(options);
    pango_context_set_round_glyph_positions(context, FALSE);
    pango_context_set_language(context, pango_language_from_string("en"));
    TextLayout *text_layout = g_new(TextLayout, 1);
    text_layout->layout = pango_layout_new(context);
    pango_layout_set_wrap(text_layout->layout, PANGO_WRAP_WORD_CHAR);
    g_object_unref(context);
    return text_layout;
}

void text_layout_free(TextLayout *text_layout)
{
    if (text_layout)
        g_object_unref(text_layout->layout);
    g_free(text_layout);
}

/* A negative `width` is no limit. */
static PangoLayout *configure_layout(TextLayout *text_layout, const char *text, Font font, double width)
{
    PangoFontDescription *description = pango_font_description_from_string(FONT_FAMILY);
    pango_font_description_set_absolute_size(description, REFERENCE_FONT_SIZE * PANGO_SCALE);
    pango_font_description_set_weight(description, font.is_bold ? PANGO_WEIGHT_BOLD : PANGO_WEIGHT_NORMAL);
    pango_layout_set_font_description(text_layout->layout, description);
    pango_font_description_free(description);
    pango_layout_set_width(text_layout->layout,
                           width < 0 ? -1 : pango_units_from_double(width * REFERENCE_FONT_SIZE / font.size));
    g_autofree char *sanitized = markup_sanitize_line(text);
    if (g_utf8_strlen(sanitized, -1) > MAX_CHARACTERS)
        *g_utf8_offset_to_pointer(sanitized, MAX_CHARACTERS) = '\0';
    pango_layout_set_text(text_layout->layout, sanitized, -1);
    return text_layout->layout;
}

double text_layout_measure_width(TextLayout *text_layout, const char *line, Font font)
{
    int width = 0;
    pango_layout_get_size(configure_layout(text_layout, line, font, -1), &width, NULL);
    return pango_units_to_double(width) * font.size / REFERENCE_FONT_SIZE;
}

/* Preserves the suffix, where long labels usually differ. */
static char *ellipsize_text(TextLayout *text_layout, const char *text, Font font, double width)
{
    glong length = g_utf8_strlen(text, -1);
    for (glong retained_length = MIN(length, (glong)(width / font.size * 3));; retained_length--) {
        glong suffix_length = MIN(retained_length / 2, MAX_SUFFIX_LENGTH);
        g_autofree char *start = g_utf8_substring(text, 0, retained_length - suffix_length);
        g_autofree char *line =
            g_strconcat(start, "…", g_utf8_offset_to_pointer(text, length - suffix_length), NULL);
        if (retained_length <= 1 || text_layout_measure_width(text_layout, line, font) <= width)
            return g_steal_pointer(&line);
    }
}

GStrv text_layout_wrap_lines(TextLayout *text_layout, const char *text, Font font, double width,
                             guint max_line_count)
{
    PangoLayout *layout = configure_layout(text_layout, text, font, MAX(width, font.size));
    g_autofree char *full_text = g_strdup(pango_layout_get_text(layout));
    guint total_line_count = (guint)pango_layout_get_line_count(layout),
          count = MIN(total_line_count, max_line_count);
    GStrv lines = g_new0(char *, count + 1);
    for (guint i = 0; i < count; i++) {
        const PangoLayoutLine *line = pango_layout_get_line_readonly(layout, (int)i);
        const char *start = full_text + line->start_index;
        lines[i] = i + 1 == count && count < total_line_count
                       ? ellipsize_text(text_layout, start, font, width)
                       : g_strstrip(g_strndup(start, (gsize)line->length));
    }
    return lines;
}

void text_layout_draw_line(TextLayout *text_layout, cairo_t *cairo, const char *line, Font font)
{
    cairo_save(cairo);
    cairo_scale(cairo, font.size / REFERENCE_FONT_SIZE, font.size / REFERENCE_FONT_SIZE);
    cairo_move_to(cairo, 0, 0);
    pango_cairo_show_layout_line(
        cairo, pango_layout_get_line_readonly(configure_layout(text_layout, line, font, -1), 0));
    cairo_restore(cairo);
}

/* Fontconfig retains its configuration until exit, behind offsets that LeakSanitizer cannot follow. The
 * sanitizer resolves this function by name. */
const char *__lsan_default_suppressions(void) /* NOLINT(bugprone-reserved-identifier) */
{
    return "leak:libfontconfig.so\n";
}
