#include "tasks/models/training_set_file.h"

#include <math.h>
#include <string.h>

void sparse_save(const Sparse *matrix, BinaryWriter *writer)
{
    size_t entry_count = matrix->start[matrix->row_count];
    binary_write_array(writer, matrix->start, ((size_t)matrix->row_count + 1) * sizeof *matrix->start);
    binary_write_array(writer, matrix->column, entry_count * sizeof *matrix->column);
    binary_write_array(writer, matrix->value, entry_count * sizeof *matrix->value);
}

/* Returns a matrix whose arrays are in the file's mapping, for g_free(). */
static Sparse *load_sparse_view(BinaryReader *reader, uint32_t row_count, uint32_t column_count)
{
    Sparse view = {.row_count = row_count, .column_count = column_count};
    if (!(view.start = (size_t *)binary_read_array(reader, (size_t)row_count + 1, sizeof *view.start)))
        return NULL;
    size_t entry_count = view.start[row_count];
    view.column = (uint32_t *)binary_read_array(reader, entry_count, sizeof *view.column);
    if (!(view.value = (double *)binary_read_array(reader, entry_count, sizeof *view.value)))
        return NULL;
    bool is_valid = view.start[0] == 0;
    for (uint32_t row = 0; row < row_count; row++)
        is_valid &=
            view.start[row] <= view.start[row + 1] && view.start[row + 1] - view.start[row] <= column_count;
    for (size_t offset = 0; offset < entry_count; offset++)
        is_valid &= view.column[offset] < column_count;
    return binary_reader_require(reader, is_valid) ? g_memdup2(&view, sizeof view) : NULL;
}

Sparse *sparse_load(BinaryReader *reader, uint32_t row_count, uint32_t column_count)
{
    g_autofree Sparse *view = load_sparse_view(reader, row_count, column_count);
    return view ? sparse_copy(view) : NULL;
}

static void save_ids(const Ids *ids, uint32_t count, BinaryWriter *writer)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (uint32_t index = 0; index < count; index++)
        g_string_append_len(names, ids_get_name(ids, index), (gssize)strlen(ids_get_name(ids, index)) + 1);
    binary_write_integer(writer, names->len);
    binary_write_array(writer, names->str, names->len);
}

static Ids *load_ids(BinaryReader *reader)
{
    Ids *ids = ids_new();
    size_t size = binary_read_integer(reader, SIZE_MAX);
    const char *names = binary_read_array(reader, size, 1);
    if (!binary_reader_require(reader, names && size > 0 && names[size - 1] == '\0'))
        return ids;
    uint32_t expected_index = 0;
    for (const char *name = names; name < names + size; name += strlen(name) + 1)
        binary_reader_require(reader, ids_intern(ids, name, strlen(name)) == expected_index++);
    return ids;
}

void training_set_save(const TrainingSet *training, BinaryWriter *writer)
{
    save_ids(training->users, training->user_count, writer);
    save_ids(training->items, training->item_count, writer);
    sparse_save(training->by_user, writer);
    sparse_save(training->by_item, writer); /* transposing would take most of the time of a short query */
    binary_write_integer(writer, training->content != NULL);
    if (training->content) {
        binary_write_integer(writer, training->content->column_count);
        sparse_save(training->content, writer);
    }
}

/* Every user has a rating, every rating is finite, and every row is sorted. */
static bool are_ratings_valid(const Sparse *ratings)
{
    bool is_valid = true;
    for (uint32_t user = 0; user < ratings->row_count; user++) {
        is_valid &= sparse_get_row_length(ratings, user) > 0;
        for (size_t offset = ratings->start[user]; offset < ratings->start[user + 1]; offset++)
            is_valid &=
                isfinite(ratings->value[offset]) &&
                (offset == ratings->start[user] || ratings->column[offset - 1] < ratings->column[offset]);
    }
    return is_valid;
}

TrainingSet *training_set_load(BinaryReader *reader)
{
    enum { MAX_CONTENT_FEATURE_COUNT = 1 << 26 };
    g_autoptr(TrainingSet) training = g_new0(TrainingSet, 1);
    training->users = load_ids(reader);
    training->items = load_ids(reader);
    training->user_count = ids_get_count(training->users);
    training->item_count = ids_get_count(training->items);
    training->mapping = binary_reader_ref_mapping(reader);
    training->by_user = load_sparse_view(reader, training->user_count, training->item_count);
    training->by_item = load_sparse_view(reader, training->item_count, training->user_count);
    if (binary_read_integer(reader, 1))
        training->content = sparse_load(reader, training->item_count,
                                        (uint32_t)binary_read_integer(reader, MAX_CONTENT_FEATURE_COUNT));
    if (!binary_reader_require(reader, training->by_user && training->by_item &&
                                           are_ratings_valid(training->by_user)))
        return NULL;
    training_set_summarize_ratings(training);
    return g_steal_pointer(&training);
}
