#include "engine/web/static_files.h"

#include "engine/web/path_access.h"

/* ui.cmake writes assets.def. */
#define ASSET(symbol, name) \
    extern const unsigned char symbol[]; \
    extern const size_t symbol##_size;
#include "assets.def"
#undef ASSET

static const struct {
    const char *name;
    const unsigned char *data;
    const size_t *size;
} assets[] = {
#define ASSET(symbol, name) {name, symbol, &symbol##_size},
#include "assets.def" /* NOLINT(readability-duplicate-include) */
};

static const char *const ui_security_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "frame-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'";
/* Without allow-same-origin, a document has an opaque origin, even in a separate tab. */
static const char *const result_security_policy =
    "sandbox allow-scripts allow-downloads allow-popups allow-popups-to-escape-sandbox; default-src 'none'; "
    "script-src 'self' 'unsafe-inline' "
    "'unsafe-eval'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; font-src data:; "
    "frame-ancestors 'self'; base-uri 'none'; form-action 'none'";

static const char *get_content_type(const char *name)
{
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".htm", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
        {".png", "image/png"},
        {".jpg", "image/jpeg"},
        {".jpeg", "image/jpeg"},
        {".gif", "image/gif"},
        {".webp", "image/webp"},
    };
    const char *suffix = strrchr(name, '.');
    for (size_t i = 0; suffix && i < G_N_ELEMENTS(types); i++)
        if (g_ascii_strcasecmp(suffix, types[i][0]) == 0)
            return types[i][1];
    return "application/octet-stream";
}

static struct MHD_Response *add_security_headers(struct MHD_Response *response, const char *policy)
{
    MHD_add_response_header(response, "Content-Security-Policy", policy);
    MHD_add_response_header(response, "Referrer-Policy", "no-referrer");
    return response;
}

/* Without these headers a browser discovers the modules one import level at a time. */
static void add_preload_headers(struct MHD_Response *response)
{
    for (size_t i = 0; i < G_N_ELEMENTS(assets); i++) {
        g_autofree char *link = g_strdup_printf("</assets/%s>; rel=modulepreload", assets[i].name);
        if (g_str_has_suffix(assets[i].name, ".js") && !g_str_has_prefix(assets[i].name, "codemirror/") &&
            !g_str_has_prefix(assets[i].name, "vendor/"))
            MHD_add_response_header(response, "Link", link);
    }
}

struct MHD_Response *static_files_serve_asset(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(assets); i++) {
        if (!g_str_equal(assets[i].name, name))
            continue;
        struct MHD_Response *response =
            http_create_response(get_content_type(name), assets[i].data, *assets[i].size);
        if (g_str_equal(name, "index.html"))
            add_preload_headers(response);
        return add_security_headers(response, ui_security_policy);
    }
    return NULL;
}

struct MHD_Response *static_files_serve_result(ApiRequest *request, const char *path, GError **err)
{
    g_autofree char *real_path = path_access_resolve_result(request, path, err);
    off_t size = 0;
    int fd = real_path ? path_access_open_file(request, real_path, &size, err) : -1;
    if (fd < 0)
        return NULL;
    struct MHD_Response *response = MHD_create_response_from_fd64((uint64_t)size, fd);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, get_content_type(path));
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    return add_security_headers(response, result_security_policy);
}
