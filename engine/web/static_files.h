/* static_files.h: the non-JSON responses: assets of the web UI, and result files. */
#pragma once

#include "engine/web/api.h"

/* `name` is relative to engine/web/ui, or starts with "codemirror/". Returns NULL for an unknown asset. */
struct MHD_Response *static_files_serve_asset(const char *name);
/* Serves a file in results/ with a sandbox policy, so its content cannot access the web UI or the API. */
struct MHD_Response *static_files_serve_result(ApiRequest *request, const char *path, GError **err);
