#include "engine/provenance/source_policy.h"

#include <fnmatch.h>
#include <string.h>

static bool matches_any_pattern(const char *name, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, name, FNM_CASEFOLD | FNM_EXTMATCH) == 0)
            return true;
    return false;
}

static const char *get_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool is_credential_path(const char *path)
{
    static const char *const file_names[] = {
        "*.@(env|envrc|netrc|pem|key|p12|pfx|jks|keystore|keytab|kdbx|ppk|tfvars|tfstate|token|secret)",
        ".@(env.*|pgpass|npmrc|pypirc|git-credentials|htpasswd|my.cnf)",
        ".@(s3cfg|boto|cdsapirc|Renviron|vault-token)",
        "id_@(rsa|dsa|ecdsa|ed25519)*",
        "?(*[-_.])@(credential|secret|password|api?([-_])key)?(s)?(.*)",
        "?(*[-_.])token?(.json|.txt|.yaml|.yml|.pickle)",
        "@(client_secret*.json|service?([-_])account*.json|kaggle.json|kubeconfig|rclone.conf|_netrc)",
        NULL};
    static const char *const directories[] = {"?(*/).@(git|ssh|aws|azure|gnupg|kube|docker|kaggle)/*",
                                              "?(*/)?(.)@(secrets|credentials)/*", NULL};
    return matches_any_pattern(get_base_name(path), file_names) || matches_any_pattern(path, directories);
}

static bool has_prefix(GBytes *contents, const char *prefix)
{
    return contents && g_bytes_get_size(contents) >= strlen(prefix) &&
           memcmp(g_bytes_get_data(contents, NULL), prefix, strlen(prefix)) == 0;
}

/* A header alone is no key: code that parses keys contains one. */
static bool has_embedded_key(const char *data, size_t size)
{
    enum { MIN_BASE64_LENGTH = 40 };
    static const char header_end[] = "PRIVATE KEY-----";
    const char *end = data + size;
    while ((data = memmem(data, (size_t)(end - data), header_end, strlen(header_end)))) {
        data += strlen(header_end);
        while (data < end && (g_ascii_isspace(*data) || *data == '\\' || data[-1] == '\\'))
            data++;
        const char *start = data;
        while (data < end && (g_ascii_isalnum(*data) || *data == '+' || *data == '/'))
            data++;
        if (data - start >= MIN_BASE64_LENGTH)
            return true;
    }
    return false;
}

bool is_private_key(GBytes *contents)
{
    enum { MAX_HEADER_LENGTH = 48 };
    if (contents && g_bytes_get_size(contents) > 0 &&
        has_embedded_key(g_bytes_get_data(contents, NULL), g_bytes_get_size(contents)))
        return true;
    return has_prefix(contents, "-----BEGIN ") &&
           g_strstr_len(g_bytes_get_data(contents, NULL),
                        (gssize)MIN(g_bytes_get_size(contents), MAX_HEADER_LENGTH), "PRIVATE KEY");
}

bool is_source_code_path(const char *path)
{
    static const char *const file_names[] = {"*.@(py|pyx|pxd|ipynb|r|rmd|qmd|jl|m|stan|do|sas|sql|sh|bash|"
                                             "zsh|awk|sed|pl|pm|rb|lua|php|tcl|gp|tex)",
                                             "*.@(c|h|cc|cpp|cxx|hh|hpp|cu|cuh|f|f90|f95|rs|go|java|scala|kt|"
                                             "cs|swift|hs|ml|js|mjs|ts|mk|cmake|smk)",
                                             "@(Makefile|GNUmakefile|CMakeLists.txt|Snakefile)", NULL};
    const char *name = get_base_name(path);
    return name[0] != '.' && matches_any_pattern(name, file_names);
}

bool is_script(GBytes *contents)
{
    return has_prefix(contents, "#!");
}
