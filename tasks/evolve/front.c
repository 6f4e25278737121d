#include "tasks/evolve/front.h"

#include "support/suggest.h"
#include "tasks/io/csv_writer.h"
#include "tasks/io/table.h"

#include <string.h>

/* A front from another program may have w1, w2 and so on. */
static bool is_weight_column(const char *name)
{
    return g_ascii_strncasecmp(name, WEIGHT_PREFIX, strlen(WEIGHT_PREFIX)) == 0 ||
           (*name == 'w' && g_ascii_isdigit(name[1]) && !name[1 + strspn(name + 1, "0123456789")]);
}

static char **copy_column_names(const Table *file, const GArray *columns)
{
    char **names = g_new0(char *, columns->len + 1);
    for (guint i = 0; i < columns->len; i++)
        names[i] = g_strdup(table_get_column_name(file, g_array_index(columns, size_t, i)));
    return names;
}

static void partition_columns(const Table *file, size_t leading_count, GArray *objective_count,
                              GArray *variables)
{
    for (size_t i = 0; i < table_get_column_count(file); i++)
        if (is_weight_column(table_get_column_name(file, i)))
            leading_count = 0;
    for (size_t i = 0; i < table_get_column_count(file); i++) {
        const char *name = table_get_column_name(file, i);
        bool is_variable = leading_count ? objective_count->len == leading_count : is_weight_column(name);
        if (*name)
            g_array_append_val(is_variable ? variables : objective_count, i);
    }
}

static bool read_numbers(const Table *file, const GArray *columns, GArray *numbers, GError **err)
{
    for (guint i = 0; i < columns->len; i++) {
        double value = 0;
        if (!table_parse_number(file, g_array_index(columns, size_t, i), &value, err))
            return false;
        g_array_append_val(numbers, value);
    }
    return true;
}

static bool read_texts(const Table *file, const GArray *columns, GArray *indexes, GPtrArray *texts)
{
    for (guint i = 0; i < columns->len; i++) {
        g_array_append_vals(indexes, &(double){texts->len}, 1);
        g_ptr_array_add(texts, g_strdup(table_get_field(file, g_array_index(columns, size_t, i), NULL)));
    }
    return true;
}

Front *front_read(const char *path, size_t objective_count, GError **err)
{
    g_autoptr(Table) file = table_open(path, err);
    if (!file)
        return NULL;
    g_autoptr(GArray) value_columns = g_array_new(FALSE, FALSE, sizeof(size_t));
    g_autoptr(GArray) gene_columns = g_array_new(FALSE, FALSE, sizeof(size_t));
    partition_columns(file, objective_count, value_columns, gene_columns);
    if (value_columns->len == 0 || value_columns->len > MAX_OBJECTIVES) {
        error_set(
            err, ERROR_INPUT,
            "%s has %u objectives, and a front has from 1 to %d; the columns of weights are named %sNAME",
            path, value_columns->len, MAX_OBJECTIVES, WEIGHT_PREFIX);
        return NULL;
    }
    g_autoptr(GArray) values = g_array_sized_new(FALSE, FALSE, sizeof(double), 1);
    g_autoptr(GArray) genes = g_array_sized_new(FALSE, FALSE, sizeof(double), 1);
    g_autoptr(GPtrArray) texts =
        table_find_column(file, WEIGHT_PREFIX "trial") >= 0 ? g_ptr_array_new_with_free_func(g_free) : NULL;
    size_t count = 0;
    while (
        table_next(file, err) && read_numbers(file, value_columns, values, err) &&
        (texts ? read_texts(file, gene_columns, genes, texts) : read_numbers(file, gene_columns, genes, err)))
        count++;
    if (!*err && count == 0)
        error_set(err, ERROR_INPUT, "%s has no rows", path);
    if (*err)
        return NULL;
    Front *front = g_new(Front, 1);
    *front = (Front){copy_column_names(file, value_columns), copy_column_names(file, gene_columns),
                     g_new(Population, 1), g_steal_pointer(&texts)};
    *front->solutions = (Population){count, gene_columns->len, value_columns->len, g_array_steal(genes, NULL),
                                     g_array_steal(values, NULL)};
    return front;
}

void front_free(Front *front)
{
    if (!front)
        return;
    g_strfreev(front->objective_names);
    g_strfreev(front->variable_names);
    population_free(front->solutions);
    g_clear_pointer(&front->variable_texts, g_ptr_array_unref);
    g_free(front);
}

bool front_write(const Front *front, size_t first, size_t end, const char *path, GError **err)
{
    g_autoptr(CsvWriter) out = csv_writer_open(path, NULL, err);
    if (!out)
        return false;
    for (char **name = front->objective_names; *name; name++)
        csv_write_text(out, *name);
    for (char **name = front->variable_names; *name; name++)
        csv_write_text(out, *name);
    csv_end_row(out);
    for (size_t member = first; member < end; member++) {
        for (size_t k = 0; k < front->solutions->objective_count; k++)
            csv_write_double(out, population_get_values(front->solutions, member)[k]);
        for (size_t i = 0; i < front->solutions->variable_count; i++) {
            double gene = population_get_genes(front->solutions, member)[i];
            if (front->variable_texts)
                csv_write_text(out, front->variable_texts->pdata[(size_t)gene]);
            else
                csv_write_double(out, gene);
        }
        csv_end_row(out);
    }
    return csv_writer_finish(out, err);
}

int front_find_objective(const Front *front, const char *name, GError **err)
{
    for (int k = 0; front->objective_names[k]; k++)
        if (g_ascii_strcasecmp(front->objective_names[k], name) == 0)
            return k;
    g_autofree char *suggestion =
        suggest_name(name, (const char *const *)front->objective_names, front->solutions->objective_count);
    error_set(err, ERROR_INPUT, "the front has no objective '%s'%s", name, suggestion);
    return -1;
}
