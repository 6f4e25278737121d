/* display_table.h: a human-readable table, and its output formats. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The result of testing a value against the reference group. */
typedef enum {
    SIGNIFICANCE_NONE,
    SIGNIFICANCE_REFERENCE,
    SIGNIFICANCE_PLUS,
    SIGNIFICANCE_MINUS,
    SIGNIFICANCE_NO_DIFFERENCE
} SignificanceMark;
/* Indexed by SignificanceMark. */
extern const char *const significance_symbols[];

typedef struct {
    char *text;
    char *detail; /* a suffix in a smaller font, such as an interval; may be NULL */
    bool is_number, is_bold;
    SignificanceMark significance;
} Cell;

typedef struct {
    char *caption, *footnote;
    const char *bold_meaning; /* for formats that have no bold type */
    GPtrArray *groups;        /* for each column, its group header, or "" */
    GPtrArray *headers;
    GArray *cells; /* row-major */
} DisplayTable;

/* Returns an array that owns its DisplayTable elements. */
GPtrArray *display_tables_new(void);
DisplayTable *display_tables_add_table(GPtrArray *tables, const char *caption);
void display_table_add_column(DisplayTable *table, const char *group, const char *header);
/* Both return the cell, which is valid until the next is added. NaN gives an empty cell. */
Cell *display_table_add_text(DisplayTable *table, const char *text);
Cell *display_table_add_number(DisplayTable *table, double value, int decimals);
/* Returns the decimal count for about four significant digits at `max_magnitude`. */
int choose_decimal_count(double max_magnitude);

void display_tables_append_csv(const GPtrArray *tables, GString *out);
void display_tables_append_markdown(const GPtrArray *tables, GString *out);
void display_tables_append_latex(const GPtrArray *tables, GString *out);

/* For the writers. */
/* Appends a CSV field, with an apostrophe before text that a spreadsheet would evaluate as a formula. */
void csv_append_inert_field(GString *out, const char *text);
guint display_table_count_rows(const DisplayTable *table);
const Cell *display_table_get_cell(const DisplayTable *table, guint row, guint column);
bool display_table_is_numeric_column(const DisplayTable *table, guint column);
bool display_table_has_groups(const DisplayTable *table);
/* Returns the number of consecutive columns, starting at `column`, in the same group. */
guint display_table_get_group_span(const DisplayTable *table, guint column);
/* Returns "GROUP: HEADER", or the header if there is no group. */
char *display_table_format_header(const DisplayTable *table, guint column);
