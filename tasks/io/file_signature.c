#include "tasks/io/file_signature.h"

#include <string.h>

typedef struct {
    const char *prefix, *format, *conversion_hint;
} Signature;

#define WITH_PANDAS(reader) "convert it with pandas." reader "(FILE).to_csv('data.csv', index=False)"

static const Signature binary_signatures[] = {
    {"PAR1", "a Parquet file", WITH_PANDAS("read_parquet")},
    {"ARROW1", "an Arrow (Feather) file", WITH_PANDAS("read_feather")},
    {"\x89HDF", "an HDF5 file", WITH_PANDAS("read_hdf")},
    {"\xd0\xcf\x11\xe0", "an Excel (xls) or other Office file", "save it as CSV"},
    {"\x93NUMPY", "a NumPy (npy) file",
     "convert it with numpy.savetxt('data.csv', numpy.load(FILE), delimiter=',')"},
    {"\x80\x02", "a Python pickle", WITH_PANDAS("read_pickle")},
    {"\x80\x03", "a Python pickle", WITH_PANDAS("read_pickle")},
    {"\x80\x04", "a Python pickle", WITH_PANDAS("read_pickle")},
    {"\x80\x05", "a Python pickle", WITH_PANDAS("read_pickle")},
    {"SQLite format 3", "an SQLite database",
     "export a table with sqlite3 -header -csv FILE 'SELECT * FROM TABLE'"},
    {"MATLAB ", "a MATLAB file", "load it with scipy.io.loadmat, and save it as CSV"},
    {0},
};

static const Signature pointer_signatures[] = {
    {"version https://git-lfs.github.com/spec/", "a Git LFS pointer", "fetch the data with `git lfs pull`"},
    {"/annex/objects/", "a git-annex pointer", "fetch the data with `git annex get`"},
    {0},
};

static const Signature text_signatures[] = {
    {"%%MatrixMarket", "a Matrix Market file", "remove its header with grep -v '^%' FILE | tail -n +2"},
    {"<!doctype html", "an HTML page", "download the raw data file"},
    {"<html", "an HTML page", "download the raw data file"},
    {"<?xml", "an XML file", WITH_PANDAS("read_xml")},
    {0},
};

static bool check_signatures(const Signature *signatures, const char *path, const char *bytes, GError **err)
{
    for (const Signature *signature = signatures; signature->prefix; signature++)
        if (g_ascii_strncasecmp(bytes, signature->prefix, strlen(signature->prefix)) == 0)
            return fail(err, "%s is %s, not delimited text; %s", path, signature->format,
                        signature->conversion_hint);
    return true;
}

static bool has_control_byte(const char *bytes, size_t size)
{
    for (size_t i = 0; i < MIN(size, 256); i++)
        if ((guchar)bytes[i] < ' ' && !g_ascii_isspace(bytes[i]))
            return true;
    return false;
}

bool file_signature_check_bytes(const char *path, const char *bytes, size_t size, GError **err)
{
    /* A text file may start with an id such as PAR1. */
    return check_signatures(has_control_byte(bytes, size) ? binary_signatures : pointer_signatures, path,
                            bytes, err);
}

bool file_signature_check_table(const char *path, const char *text, GError **err)
{
    text += strspn(text, " \t\r\n");
    const char *element = *text == '[' ? text + 1 + strspn(text + 1, " \t\r\n") : "";
    if (*element && strchr("{[\"0123456789", *element))
        return fail(err,
                    "%s is a JSON array; expected JSON Lines, with one object on each line, as "
                    "`jq -c '.[]' FILE` writes",
                    path);
    return check_signatures(text_signatures, path, text, err);
}
