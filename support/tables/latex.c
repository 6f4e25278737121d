/* Writes display tables as LaTeX, with booktabs rules. */
#include "support/tables/display_table.h"

#include <string.h>

static const struct {
    const char *text, *command;
} escape_sequences[] = {
    {"\\", "\\textbackslash{}"},
    {"~", "\\textasciitilde{}"},
    {"^", "\\textasciicircum{}"},
    {"<", "\\textless{}"},
    {">", "\\textgreater{}"},
    {"|", "\\textbar{}"},
    /* At the start of a row these would be parsed as arguments of the preceding \\. */
    {"[", "{[}"},
    {"]", "{]}"},
    {"*", "{*}"},
    /* Ligatures. */
    {"--", "-{}-{}"},
    {"`", "{}`{}"},
    {"''", "'{}'{}"},
    {",,", ",{},{}"},
    /* An active character in some Babel languages; the text font has no straight quote. */
    {"\"", "\\texttt{\\char34}"},
    /* pdfLaTeX supports these only in math mode. */
    {"≤", "$\\leq$"},
    {"≥", "$\\geq$"},
    {"≠", "$\\neq$"},
    {"∞", "$\\infty$"},
    {"±", "$\\pm$"},
    {"−", "$-$"},
    {"≈", "$\\approx$"},
    {"†", "$\\dagger$"},
};

/* From α to ω, and from Α to Ω. A letter that looks like a Latin one has no command. */
static const char *const greek[] = {"\\alpha",   "\\beta",   "\\gamma",    "\\delta", "\\varepsilon",
                                    "\\zeta",    "\\eta",    "\\theta",    "\\iota",  "\\kappa",
                                    "\\lambda",  "\\mu",     "\\nu",       "\\xi",    "o",
                                    "\\pi",      "\\rho",    "\\varsigma", "\\sigma", "\\tau",
                                    "\\upsilon", "\\varphi", "\\chi",      "\\psi",   "\\omega"};
static const char *const greek_capitals[G_N_ELEMENTS(greek)] = {
    "A",       "B",        "\\Gamma",   "\\Delta", "E",    "Z",     "H",      "\\Theta", "I",
    "K",       "\\Lambda", "M",         "N",       "\\Xi", "O",     "\\Pi",   "P",       NULL,
    "\\Sigma", "T",        "\\Upsilon", "\\Phi",   "X",    "\\Psi", "\\Omega"};

/* An isolated Greek letter is a math symbol, as in λ=0.5; adjacent to another it is part of a word. */
static const char *find_greek_symbol(const char *start, const char *character)
{
    const char *before = g_utf8_find_prev_char(start, character);
    if ((before && g_unichar_get_script(g_utf8_get_char(before)) == G_UNICODE_SCRIPT_GREEK) ||
        g_unichar_get_script(g_utf8_get_char(g_utf8_next_char(character))) == G_UNICODE_SCRIPT_GREEK)
        return NULL;
    gunichar lowercase_index = g_utf8_get_char(character) - U'α',
             uppercase_index = g_utf8_get_char(character) - U'Α';
    return lowercase_index < G_N_ELEMENTS(greek)   ? greek[lowercase_index]
           : uppercase_index < G_N_ELEMENTS(greek) ? greek_capitals[uppercase_index]
                                                   : NULL;
}

static void append_escaped(GString *out, const char *text)
{
    /* pdfLaTeX does not support combining accents. */
    g_autofree char *composed = g_utf8_normalize(text, -1, G_NORMALIZE_NFC);
    for (const char *character = composed, *next = NULL; *character; character = next) {
        size_t i = 0;
        while (i < G_N_ELEMENTS(escape_sequences) && !g_str_has_prefix(character, escape_sequences[i].text))
            i++;
        next = i < G_N_ELEMENTS(escape_sequences) ? character + strlen(escape_sequences[i].text)
                                                  : g_utf8_next_char(character);
        const char *symbol = find_greek_symbol(composed, character);
        if (i < G_N_ELEMENTS(escape_sequences))
            g_string_append(out, escape_sequences[i].command);
        else if (symbol)
            g_string_append_printf(out, "$%s$", symbol);
        else
            g_string_append_printf(out, "%s%.*s", strchr("#$%&_{}", *character) ? "\\" : "",
                                   (int)(next - character), character);
    }
}

static void append_numbers(GString *out, const char *text)
{
    g_autoptr(GString) formatted = g_string_new(text);
    g_string_replace(formatted, "-", "−", 0);
    append_escaped(out, formatted->str);
}

static void append_cell(GString *out, const Cell *cell)
{
    static const char *const marks[] = {"", "$^{\\dagger}$", "$^{+}$", "$^{-}$", "$^{\\approx}$"};
    g_string_append(out, cell->is_bold ? "\\textbf{" : "");
    (cell->is_number ? append_numbers : append_escaped)(out, cell->text);
    g_string_append(out, cell->is_bold ? "}" : "");
    if (cell->detail) {
        g_string_append(out, " {\\scriptsize ");
        append_numbers(out, cell->detail);
        g_string_append_c(out, '}');
    }
    /* Zero width, so that the digits of a column remain aligned. */
    if (cell->significance)
        g_string_append_printf(out, "\\rlap{%s}", marks[cell->significance]);
}

static void append_group_headers(const DisplayTable *table, GString *out)
{
    g_autoptr(GString) rules = g_string_new(NULL);
    for (guint column = 0, span = 0; column < table->groups->len; column += span) {
        span = display_table_get_group_span(table, column);
        g_string_append_printf(out, "%s\\multicolumn{%u}{c}{", column ? " & " : "", span);
        append_escaped(out, table->groups->pdata[column]);
        g_string_append_c(out, '}');
        if (*(const char *)table->groups->pdata[column])
            g_string_append_printf(rules, "\\cmidrule(lr){%u-%u}", column + 1, column + span);
    }
    g_string_append_printf(out, " \\\\\n%s\n", rules->str);
}

static void append_table(const DisplayTable *table, GString *out)
{
    guint width = table->headers->len;
    g_string_append(out, "\\begin{table}\n\\centering\n");
    if (*table->caption || *table->footnote) {
        g_string_append(out, "\\caption{");
        append_escaped(out, table->caption);
        g_string_append(out, !*table->caption || !*table->footnote   ? ""
                             : g_str_has_suffix(table->caption, ".") ? " "
                                                                     : ". ");
        append_escaped(out, table->footnote);
        g_string_append(out, "}\n");
    }
    g_string_append(out, "\\begin{tabular}{");
    for (guint column = 0; column < width; column++)
        g_string_append_c(out, display_table_is_numeric_column(table, column) ? 'r' : 'l');
    g_string_append(out, "}\n\\toprule\n");
    if (display_table_has_groups(table))
        append_group_headers(table, out);
    for (guint column = 0; column < width; column++) {
        g_string_append(out, column ? " & " : "");
        append_escaped(out, table->headers->pdata[column]);
    }
    g_string_append(out, " \\\\\n\\midrule\n");
    for (guint row = 0; row < display_table_count_rows(table); row++) {
        for (guint column = 0; column < width; column++) {
            append_cell(out, display_table_get_cell(table, row, column));
            g_string_append(out, column + 1 < width ? " & " : " \\\\\n");
        }
    }
    g_string_append(out, "\\bottomrule\n\\end{tabular}\n\\end{table}\n");
}

void display_tables_append_latex(const GPtrArray *tables, GString *out)
{
    g_string_append(out, "% Needs \\usepackage{booktabs}.\n");
    for (guint i = 0; i < tables->len; i++)
        append_table(tables->pdata[i], out);
}
