#include "executor/remote/objects/s3_client.h"

#include "support/units.h"

/* Earlier versions ignore the x-amz-content-sha256 header when they sign. */
enum { MIN_CURL_VERSION = 0x075700 };

typedef struct {
    const char *record_name;
    json_t *document, *record;
    GString *text;
    int depth;
    bool is_error;
} XmlReader;

static void on_element_start(GMarkupParseContext *context G_GNUC_UNUSED, const char *name,
                             const char **attribute_names G_GNUC_UNUSED,
                             const char **attribute_values G_GNUC_UNUSED, gpointer user,
                             GError **err G_GNUC_UNUSED)
{
    XmlReader *reader = user;
    g_string_truncate(reader->text, 0);
    if (++reader->depth == 1)
        reader->is_error = g_str_equal(name, "Error");
    if (reader->depth == 2 && g_strcmp0(name, reader->record_name) == 0)
        json_array_append_new(json_object_get(reader->document, "records"), reader->record = json_object());
}

static void on_element_end(GMarkupParseContext *context G_GNUC_UNUSED, const char *name, gpointer user,
                           GError **err G_GNUC_UNUSED)
{
    XmlReader *reader = user;
    if (reader->depth == (reader->record ? 3 : 2) && g_ascii_isupper(name[0]))
        json_object_set_new(reader->record ? reader->record : reader->document, name,
                            json_string(reader->text->str));
    if (reader->depth-- == 2)
        reader->record = NULL;
}

static void on_text(GMarkupParseContext *context G_GNUC_UNUSED, const char *text, gsize size, gpointer user,
                    GError **err G_GNUC_UNUSED)
{
    g_string_append_len(((XmlReader *)user)->text, text, (gssize)size);
}

/* Returns NULL unless `xml` is well-formed, and is an error document exactly if `expects_error`. */
static json_t *parse_document(const char *xml, const char *record_name, bool expects_error)
{
    static const GMarkupParser parser = {on_element_start, on_element_end, on_text, NULL, NULL};
    json_auto_t *document = json_pack("{s[]}", "records");
    g_autoptr(GString) text = g_string_new(NULL);
    XmlReader reader = {.record_name = record_name, .document = document, .text = text};
    g_autoptr(GMarkupParseContext) context = g_markup_parse_context_new(&parser, 0, &reader, NULL);
    bool is_parsed = xml && *xml && g_markup_parse_context_parse(context, xml, -1, NULL) &&
                     g_markup_parse_context_end_parse(context, NULL);
    return is_parsed && reader.is_error == expects_error ? json_incref(document) : NULL;
}

/* CompleteMultipartUpload can fail after it has sent the status 200. */
static bool is_retryable(const HttpCall *call)
{
    json_auto_t *error = parse_document(call->reply, NULL, true);
    const char *code = json_get_string_field(error, "Code");
    return code && g_strv_contains((const char *const[]){"InternalError", "SlowDown", "RequestTimeout",
                                                         "OperationAborted", NULL},
                                   code);
}

static void sign_request(CURL *handle, void *user)
{
    const S3Config *config = user;
    if (config->ca_bundle)
        curl_easy_setopt(handle, CURLOPT_CAINFO, config->ca_bundle);
    if (!config->access_key)
        return;
    g_autofree char *provider = g_strconcat("aws:amz:", config->region, ":s3", NULL);
    curl_easy_setopt(handle, CURLOPT_AWS_SIGV4, provider);
    curl_easy_setopt(handle, CURLOPT_USERNAME, config->access_key);
    curl_easy_setopt(handle, CURLOPT_PASSWORD, config->secret_key);
}

bool s3_client_init(S3Client *client, const char *url, TransferState *state, GError **err)
{
    g_auto(GStrv) environment = g_get_environ();
    client->base.state = state;
    if (!s3_config_read(&client->config, url, environment, err))
        return false;
    const curl_version_info_data *version = curl_version_info(CURLVERSION_NOW);
    if (client->config.access_key && version->version_num < MIN_CURL_VERSION)
        return fail_with_code(err, ERROR_SYSTEM, "signing S3 requests needs libcurl 7.87 or later, not %s",
                              version->version);
    if (!is_url(client->config.bucket_url))
        return fail(err, "the S3 endpoint must start with https:// or http://");
    if (!http_session_init(&client->session, client->config.bucket_url, state, err))
        return fail_with_context(err, "for the S3 endpoint");
    client->session.is_retryable = is_retryable;
    client->session.peer.configure_request = sign_request;
    client->session.peer.user = &client->config;
    if (client->config.session_token)
        http_peer_add_header(&client->session.peer, "x-amz-security-token", client->config.session_token);
    const char *path = client->config.path;
    client->prefix = g_strconcat(path, *path && !g_str_has_suffix(path, "/") ? "/" : "", NULL);
    return true;
}

void s3_client_clear(S3Client *client)
{
    http_session_clear(&client->session);
    s3_config_clear(&client->config);
    g_free(client->prefix);
}

static char *format_request_path(const S3Client *client, S3Resource resource)
{
    GString *path = g_string_new("/");
    if (resource.key) {
        g_string_append_uri_escaped(path, client->prefix, "/", FALSE);
        g_string_append_uri_escaped(path, resource.key, "/", FALSE);
    }
    char separator = '?';
    for (const char *const *pair = resource.query; pair && pair[0]; pair += 2) {
        if (!pair[1])
            continue;
        g_string_append_printf(path, "%c%s=", separator, pair[0]);
        g_string_append_uri_escaped(path, pair[1], NULL, FALSE);
        separator = '&';
    }
    return g_string_free(path, FALSE);
}

/* S3 rejects a body that does not match this digest. */
static char *format_payload_header(const ObjectBody *body)
{
    bool is_known = !body || body->bytes || body->digest;
    Digest digest = body && body->digest  ? *body->digest
                    : body && body->bytes ? compute_bytes_digest(body->bytes)
                                          : compute_digest("", 0);
    return g_strconcat(
        "x-amz-content-sha256: ", is_known ? digest_format_hex(&digest).text : "UNSIGNED-PAYLOAD", NULL);
}

static void report_failure(const S3Client *client, const HttpCall *call, const json_t *error, GError **err)
{
    const char *code = json_get_string_field(error, "Code"),
               *message = json_get_string_field(error, "Message");
    const char *hint = call->status == 301 || g_strcmp0(code, "AuthorizationHeaderMalformed") == 0
                           ? " (set AWS_REGION to the region of the bucket)"
                       : call->status == 403 && !client->config.access_key
                           ? " (neither AWS_ACCESS_KEY_ID nor an AWS profile gives credentials)"
                           : "";
    if (code)
        error_set(err, ERROR_SYSTEM, "%.100s: %.500s%s", code, message ? message : "", hint);
    else
        error_set(err, ERROR_SYSTEM, "%s%s", call->error ? call->error : "the reply is not valid S3 XML",
                  hint);
}

ObjectStatus s3_send_call(S3Client *client, S3Resource resource, HttpCall *call, GError **err)
{
    g_autofree char *path = format_request_path(client, resource),
                    *header = format_payload_header(call->body);
    call->path = path;
    call->header = header;
    ObjectStatus status = http_session_send_call(&client->session, call);
    call->path = call->header = NULL;
    json_auto_t *error = status != OBJECT_FOUND ? parse_document(call->reply, NULL, true) : NULL;
    if (status != OBJECT_FAILED && g_strcmp0(json_get_string_field(error, "Code"), "NoSuchBucket") != 0)
        return status;
    report_failure(client, call, error, err);
    return OBJECT_FAILED;
}

json_t *s3_request_document(S3Client *client, S3Resource resource, HttpCall *call, const char *record_name,
                            GError **err)
{
    ObjectStatus status = s3_send_call(client, resource, call, err);
    json_t *document = status == OBJECT_FOUND ? parse_document(call->reply, record_name, false) : NULL;
    if (!document && status != OBJECT_FAILED) {
        json_auto_t *error = parse_document(call->reply, NULL, true);
        report_failure(client, call, error, err);
    }
    return document;
}

bool s3_is_truncated(const json_t *page)
{
    return g_strcmp0(json_get_string_field(page, "IsTruncated"), "true") == 0;
}

double s3_get_time_field(const json_t *record, const char *name)
{
    const char *text = json_get_string_field(record, name);
    g_autoptr(GDateTime) time = text ? g_date_time_new_from_iso8601(text, NULL) : NULL;
    return time ? (double)g_date_time_to_unix(time) + (double)g_date_time_get_microsecond(time) / 1e6
                : get_unix_seconds();
}
