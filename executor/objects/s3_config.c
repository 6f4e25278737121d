#include "executor/objects/s3_config.h"

#include "support/files.h"

#include <unistd.h>

enum { MAX_FILE_SIZE = 16 << 20 };

typedef struct {
    char **environment;
    const char *name;
    char *config_section;
    GHashTable *credentials, *config;
} Profile;

static void clear_profile(Profile *profile)
{
    g_free(profile->config_section);
    g_clear_pointer(&profile->credentials, g_hash_table_unref);
    g_clear_pointer(&profile->config, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Profile, clear_profile)

/* Windows programs save text with a byte order mark, and as UTF-16. */
static char *decode_text(const char *text, size_t size)
{
    bool is_utf16 = size >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0);
    char *decoded = is_utf16 ? g_convert(text, (gssize)size, "UTF-8", "UTF-16", NULL, NULL, NULL) : NULL;
    size_t start = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    return decoded ? decoded : size ? g_strndup(text + start, size - start) : g_strdup("");
}

GHashTable *parse_aws_profiles(const char *text, size_t size)
{
    GHashTable *values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *decoded = decode_text(text, size), *outer_key = NULL;
    g_auto(GStrv) lines = g_strsplit_set(decoded, "\r\n", -1);
    const char *section = "";
    size_t outer_indent = 0;
    for (char **item = lines; *item; item++) {
        size_t indent = strspn(*item, " \t");
        char *line = g_strstrip(*item), *separator = strpbrk(line, line[0] == '[' ? "]" : "=:");
        if (!separator || line[0] == '#' || line[0] == ';')
            continue;
        *separator = '\0';
        if (line[0] == '[') {
            section = g_strstrip(line + 1);
            g_hash_table_insert(values, g_strdup(section), g_strdup(""));
            g_clear_pointer(&outer_key, g_free);
            continue;
        }
        g_autofree char *name = g_ascii_strdown(g_strchomp(line), -1);
        const char *value = g_strchug(separator + 1);
        bool is_nested = outer_key && indent > outer_indent;
        char *key = g_strconcat(is_nested ? outer_key : section, "/", name, NULL);
        if (!is_nested) {
            g_free(outer_key);
            outer_key = *value ? NULL : g_strdup(key);
            outer_indent = indent;
        }
        g_hash_table_insert(values, key, g_strdup(value));
    }
    return values;
}

static const char *get_variable(const Profile *profile, const char *name)
{
    const char *value = g_environ_getenv(profile->environment, name);
    return value && *value ? value : NULL;
}

static GHashTable *read_profile_file(const Profile *profile, const char *variable, const char *name,
                                     GError **err)
{
    const char *home = get_variable(profile, "HOME"), *given_path = get_variable(profile, variable);
    g_autofree char *path = given_path ? g_strdup(given_path)
                            : home     ? g_build_filename(home, ".aws", name, NULL)
                                       : NULL;
    if (!path || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return parse_aws_profiles("", 0);
    g_autoptr(GBytes) text = files_read_with_limit(path, MAX_FILE_SIZE, err);
    return text ? parse_aws_profiles(g_bytes_get_data(text, NULL), g_bytes_get_size(text)) : NULL;
}

static const char *get_section_value(GHashTable *values, const char *section, const char *key)
{
    g_autofree char *path = g_strconcat(section, "/", key, NULL);
    const char *value = g_hash_table_lookup(values, path);
    return value && *value ? value : NULL;
}

/* `variable` takes precedence, and may be NULL. */
static const char *get_setting(const Profile *profile, const char *variable, const char *key)
{
    const char *value = variable ? get_variable(profile, variable) : NULL;
    value = value ? value : get_section_value(profile->credentials, profile->name, key);
    return value ? value : get_section_value(profile->config, profile->config_section, key);
}

static bool load_profile(Profile *profile, GError **err)
{
    const char *name = get_variable(profile, "AWS_PROFILE");
    name = name ? name : get_variable(profile, "AWS_DEFAULT_PROFILE");
    profile->name = name ? name : "default";
    if (!(profile->credentials =
              read_profile_file(profile, "AWS_SHARED_CREDENTIALS_FILE", "credentials", err)) ||
        !(profile->config = read_profile_file(profile, "AWS_CONFIG_FILE", "config", err)))
        return false;
    bool is_default = g_str_equal(profile->name, "default");
    profile->config_section = g_strconcat(
        is_default && !g_hash_table_contains(profile->config, "profile default") ? "" : "profile ",
        profile->name, NULL);
    return is_default || g_hash_table_contains(profile->credentials, name) ||
           g_hash_table_contains(profile->config, profile->config_section) ||
           fail(err, "the AWS profile '%s' is in neither the credentials file nor the config file", name);
}

static bool is_single_word(const char *text)
{
    while (text && g_ascii_isgraph(*text))
        text++;
    return !text || !*text;
}

static bool read_credentials(S3Config *config, const Profile *profile, GError **err)
{
    static const char *const variables[] = {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY",
                                            "AWS_SESSION_TOKEN"};
    char **const fields[] = {&config->access_key, &config->secret_key, &config->session_token};
    bool uses_variables = get_variable(profile, variables[0]) || get_variable(profile, variables[1]);
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        g_autofree char *key = g_ascii_strdown(variables[i], -1);
        *fields[i] =
            g_strdup(uses_variables ? get_variable(profile, variables[i]) : get_setting(profile, NULL, key));
        if (!is_single_word(*fields[i]))
            return fail(err, "%s contains white space or a character that is not ASCII",
                        uses_variables ? variables[i] : key);
    }
    if (!config->access_key != !config->secret_key)
        return uses_variables
                   ? fail(err, "%s and %s must be set together", variables[0], variables[1])
                   : fail(err, "the AWS profile '%s' needs both aws_access_key_id and aws_secret_access_key",
                          profile->name);
    static const char *const unsupported_keys[] = {"role_arn", "sso_session", "sso_start_url",
                                                   "credential_process"};
    for (size_t i = 0; !config->access_key && i < G_N_ELEMENTS(unsupported_keys); i++)
        if (get_setting(profile, NULL, unsupported_keys[i]))
            return fail(err,
                        "the AWS profile '%s' uses %s, which xpflow does not support; set the variables that "
                        "`aws configure export-credentials --format env` prints",
                        profile->name, unsupported_keys[i]);
    return true;
}

static const char *find_endpoint(const Profile *profile)
{
    const char *services = get_setting(profile, NULL, "services");
    g_autofree char *section = g_strconcat("services ", services, NULL);
    const char *const candidates[] = {
        get_variable(profile, "AWS_ENDPOINT_URL_S3"), get_variable(profile, "AWS_ENDPOINT_URL"),
        get_section_value(profile->config, section, "s3/endpoint_url"),
        get_setting(profile, NULL, "s3/endpoint_url"), get_setting(profile, NULL, "endpoint_url")};
    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++)
        if (candidates[i])
            return candidates[i];
    return NULL;
}

/* Amazon's certificate does not cover a host name made from a bucket name with a dot. */
static char *format_bucket_url(const char *endpoint, const char *bucket, const char *region)
{
    const char *domain = g_str_has_prefix(region, "cn-") ? "amazonaws.com.cn" : "amazonaws.com";
    if (endpoint)
        return g_strconcat(endpoint, g_str_has_suffix(endpoint, "/") ? "" : "/", bucket, NULL);
    return strchr(bucket, '.') ? g_strdup_printf("https://s3.%s.%s/%s", region, domain, bucket)
                               : g_strdup_printf("https://%s.s3.%s.%s", bucket, region, domain);
}

bool s3_config_read(S3Config *config, const char *url, char **environment, GError **err)
{
    const char *start = url + strlen("s3://");
    g_autofree char *bucket = g_strndup(start, strcspn(start, "/"));
    if (!g_regex_match_simple("^[A-Za-z0-9][\\w.-]*\\z", bucket, G_REGEX_RAW, 0))
        return fail(err, "an S3 URL has the form s3://BUCKET/PATH, without credentials or a host; set the "
                         "server's address in AWS_ENDPOINT_URL");
    config->path = g_strdup(start + strlen(bucket) + (start[strlen(bucket)] == '/'));
    g_auto(Profile) profile = {.environment = environment};
    if (!load_profile(&profile, err) || !read_credentials(config, &profile, err))
        return false;
    const char *region = get_variable(&profile, "AWS_REGION");
    region = region ? region : get_setting(&profile, "AWS_DEFAULT_REGION", "region");
    config->region = g_strdup(region ? region : "us-east-1");
    if (!g_regex_match_simple("^[\\w-]+\\z", config->region, G_REGEX_RAW, 0))
        return fail(err, "'%s' is not an AWS region such as us-east-1", config->region);
    config->ca_bundle = g_strdup(get_setting(&profile, "AWS_CA_BUNDLE", "ca_bundle"));
    config->bucket_url = format_bucket_url(find_endpoint(&profile), bucket, config->region);
    return true;
}

void s3_config_clear(S3Config *config)
{
    char *strings[] = {config->bucket_url, config->path,          config->region,   config->access_key,
                       config->secret_key, config->session_token, config->ca_bundle};
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        g_free(strings[i]);
    *config = (S3Config){0};
}
