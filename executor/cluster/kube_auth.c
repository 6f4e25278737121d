#include "executor/cluster/kube_auth.h"

#include "executor/cluster/kube_plugin.h"
#include "support/install_path.h"
#include "support/units.h"

/* Token files are rotated externally. A credential is replaced REFRESH_SECONDS before it expires. */
enum { REFRESH_SECONDS = 60, RETRY_SECONDS = 10 };

typedef struct {
    char *token, *certificate, *key;
} Credential;

struct KubeAuth {
    KubeConfig config;
    char *server, *ca_certificate, *proxy;
    char **headers;
    struct curl_slist *connect_to; /* maps the TLS server name to the real address */
    bool uses_tls;
    double refresh_time; /* 0 before the first credential */
    GMutex lock;         /* guards `credential` */
    Credential credential;
};

static void credential_clear(Credential *credential)
{
    g_free(credential->token);
    g_free(credential->certificate);
    g_free(credential->key);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Credential, credential_clear)

static bool should_skip_tls_verification(const KubeAuth *auth)
{
    return json_is_true(json_object_get(auth->config.cluster, "insecure-skip-tls-verify"));
}

/* Returns NULL to use the environment's proxy. As in kubectl, that is ignored for a loopback `host`, and a
 * SOCKS proxy resolves the server's name. */
static char *select_proxy(const char *configured_url, const char *host)
{
    if (configured_url)
        return g_str_has_prefix(configured_url, "socks5:")
                   ? g_strconcat("socks5h", strchr(configured_url, ':'), NULL)
                   : g_strdup(configured_url);
    return http_host_is_loopback(host) ? g_strdup("") : NULL;
}

static bool resolve_server_url(KubeAuth *auth, GStrvBuilder *headers, GError **err)
{
    const json_t *cluster = auth->config.cluster;
    const char *configured_url = json_get_nested_string(cluster, "server", NULL),
               *tls_server_name = json_get_nested_string(cluster, "tls-server-name", NULL);
    const char *default_scheme =
        auth->ca_certificate || should_skip_tls_verification(auth) ? "https://" : "http://";
    g_autofree char *full_url =
        g_strconcat(strstr(configured_url, "://") ? "" : default_scheme, configured_url, NULL);
    g_autoptr(GUri) url = g_uri_parse(full_url, G_URI_FLAGS_ENCODED, NULL);
    const char *host = url ? g_uri_get_host(url) : NULL, *scheme = url ? g_uri_get_scheme(url) : "";
    auth->uses_tls = g_str_equal(scheme, "https");
    if (!host || !*host || (!auth->uses_tls && !g_str_equal(scheme, "http")))
        return fail(err, "the kubeconfig's server '%s' is not an address such as https://HOST:PORT",
                    configured_url);
    auth->proxy = select_proxy(json_get_nested_string(cluster, "proxy-url", NULL), host);
    if (tls_server_name && auth->uses_tls) {
        g_autofree char *real_host = g_strdup_printf(strchr(host, ':') ? "[%s]" : "%s", host);
        g_autofree char *connect_rule = g_strdup_printf("::%s:", real_host),
                        *header = g_strconcat("Host: ", real_host, NULL);
        auth->connect_to = curl_slist_append(NULL, connect_rule);
        g_strv_builder_add(headers, header);
    }
    auth->server = g_uri_join(G_URI_FLAGS_ENCODED, scheme, NULL, auth->connect_to ? tls_server_name : host,
                              g_uri_get_port(url), g_uri_get_path(url), NULL, NULL);
    if (g_str_has_suffix(auth->server, "/"))
        auth->server[strlen(auth->server) - 1] = '\0';
    return true;
}

/* `values` is a string, an array of strings, or NULL. */
static bool add_impersonation_headers(GStrvBuilder *headers, const char *header_suffix, const json_t *values,
                                      GError **err)
{
    for (size_t i = 0; i < (json_is_array(values) ? json_array_size(values) : values != NULL); i++) {
        const char *value = json_string_value(json_is_array(values) ? json_array_get(values, i) : values);
        if (!value || !*value || strpbrk(value, "\r\n"))
            return fail(err,
                        "in the kubeconfig, each value of as, as-uid, as-groups and as-user-extra must be "
                        "one line of text");
        g_autofree char *header = g_strdup_printf("Impersonate-%s: %s", header_suffix, value);
        g_strv_builder_add(headers, header);
    }
    return true;
}

static bool read_impersonation(const json_t *user, GStrvBuilder *headers, GError **err)
{
    if (json_object_get(user, "auth-provider") || json_object_get(user, "password"))
        return fail(err,
                    "the kubeconfig uses auth-provider or a password, which xpflow does not support; use "
                    "`kubectl proxy`");
    const char *key = NULL;
    json_t *values = NULL;
    json_object_foreach(json_object_get(user, "as-user-extra"), key, values) {
        g_autofree char *escaped = g_uri_escape_string(key, NULL, FALSE);
        g_autofree char *header_suffix = g_strconcat("Extra-", escaped, NULL);
        if (!add_impersonation_headers(headers, header_suffix, values, err))
            return false;
    }
    return add_impersonation_headers(headers, "User", json_object_get(user, "as"), err) &&
           add_impersonation_headers(headers, "Uid", json_object_get(user, "as-uid"), err) &&
           add_impersonation_headers(headers, "Group", json_object_get(user, "as-groups"), err);
}

KubeAuth *kube_auth_new(const json_t *kubeconfigs, const char *context, GError **err)
{
    KubeAuth *auth = g_new0(KubeAuth, 1);
    g_autoptr(GStrvBuilder) headers = g_strv_builder_new();
    if (kube_config_select_context(&auth->config, kubeconfigs, context, err) &&
        kube_config_read_pem(auth->config.cluster, "certificate-authority", &auth->ca_certificate, err) &&
        resolve_server_url(auth, headers, err) && read_impersonation(auth->config.user, headers, err) &&
        kube_auth_refresh_credential(auth, true, err)) {
        auth->headers = g_strv_builder_end(headers);
        return auth;
    }
    kube_auth_free(auth);
    return NULL;
}

void kube_auth_free(KubeAuth *auth)
{
    kube_config_clear(&auth->config);
    credential_clear(&auth->credential);
    curl_slist_free_all(auth->connect_to);
    g_strfreev(auth->headers);
    g_free(auth->server);
    g_free(auth->ca_certificate);
    g_free(auth->proxy);
    g_free(auth);
}

const KubeConfig *kube_auth_get_config(const KubeAuth *auth)
{
    return &auth->config;
}

const char *kube_auth_get_server_url(const KubeAuth *auth)
{
    return auth->server;
}

const char *const *kube_auth_get_headers(const KubeAuth *auth)
{
    return (const char *const *)auth->headers;
}

/* tokenFile takes precedence over token, and any static credential over the exec plug-in. */
static bool fetch_credential(const KubeAuth *auth, Credential *credential, double *lifetime, GError **err)
{
    const json_t *user = auth->config.user;
    if (!kube_config_read_file(user, "tokenFile", &credential->token, err) ||
        !kube_config_read_pem(user, "client-certificate", &credential->certificate, err) ||
        !kube_config_read_pem(user, "client-key", &credential->key, err))
        return false;
    credential->token = credential->token ? g_strstrip(credential->token)
                                          : g_strdup(json_get_nested_string(user, "token", NULL));
    *lifetime = 2 * REFRESH_SECONDS;
    if (credential->token || credential->certificate || credential->key || !json_object_get(user, "exec"))
        return true;
    json_auto_t *status =
        kube_plugin_fetch_credential(&auth->config, auth->ca_certificate, auth->refresh_time == 0, err);
    credential->token = g_strdup(json_get_nested_string(status, "token", NULL));
    credential->certificate = g_strdup(json_get_nested_string(status, "clientCertificateData", NULL));
    credential->key = g_strdup(json_get_nested_string(status, "clientKeyData", NULL));
    const char *expiry = json_get_nested_string(status, "expirationTimestamp", NULL);
    g_autoptr(GDateTime) expiry_time = expiry ? g_date_time_new_from_iso8601(expiry, NULL) : NULL;
    *lifetime = expiry_time ? (double)g_date_time_to_unix(expiry_time) - get_unix_seconds() : G_MAXINT;
    return status;
}

bool kube_auth_refresh_credential(KubeAuth *auth, bool was_rejected, GError **err)
{
    if (!auth->uses_tls || (!was_rejected && get_unix_seconds() < auth->refresh_time))
        return true; /* credentials are never sent without TLS */
    g_auto(Credential) credential = {0};
    double lifetime = 0;
    /* If an early renewal fails, the old credential is used until the server rejects it. */
    bool fetched = fetch_credential(auth, &credential, &lifetime, was_rejected ? err : NULL);
    double delay_seconds = fetched ? MAX(lifetime - REFRESH_SECONDS, lifetime / 2) : 0;
    auth->refresh_time = get_unix_seconds() + MAX(delay_seconds, RETRY_SECONDS);
    if (!fetched)
        return !was_rejected;
    if (credential.token && strpbrk(credential.token, "\r\n"))
        return fail(err, "the token for Kubernetes must be one line");
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&auth->lock);
    Credential old = auth->credential;
    auth->credential = credential;
    credential = old;
    return true;
}

static void set_pem_option(CURL *handle, CURLoption option, char *text)
{
    struct curl_blob pem = {text, text ? strlen(text) : 0, CURL_BLOB_COPY};
    if (text && *text)
        curl_easy_setopt(handle, option, &pem);
}

void kube_auth_configure_request(CURL *handle, void *user)
{
    KubeAuth *auth = user;
    set_pem_option(handle, CURLOPT_CAINFO_BLOB, auth->ca_certificate);
    if (auth->ca_certificate)
        curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    else if (get_ca_bundle_path())
        curl_easy_setopt(handle, CURLOPT_CAINFO, get_ca_bundle_path());
    if (should_skip_tls_verification(auth)) {
        curl_easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, 0L);
    }
    curl_easy_setopt(handle, CURLOPT_CONNECT_TO, auth->connect_to);
    curl_easy_setopt(handle, CURLOPT_PROXY, auth->proxy);
    if (auth->proxy)
        curl_easy_setopt(handle, CURLOPT_NOPROXY, "");
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&auth->lock);
    const Credential *credential = &auth->credential;
    set_pem_option(handle, CURLOPT_SSLCERT_BLOB, credential->certificate);
    set_pem_option(handle, CURLOPT_SSLKEY_BLOB, credential->key);
    if (credential->token && *credential->token) {
        curl_easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, credential->token);
    }
}
