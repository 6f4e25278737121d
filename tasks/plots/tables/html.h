/* html.h: writes display tables as HTML. */
#pragma once

#include "support/tables/display_table.h"

void display_tables_append_html(const GPtrArray *tables, GString *out);
