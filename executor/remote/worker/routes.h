/* routes.h: a worker's HTTP request handlers. Each connection has a thread, so a handler may block. */
#pragma once

#include "executor/remote/http_server.h"
#include "executor/remote/protocol/job_status.h"
#include "executor/remote/worker/attempt_table.h"

typedef struct {
    const char *token;
    WorkerCapacity capacity;
    BlobCache *blob_cache;
    AttemptTable *attempts;
    gint activity_count; /* incremented by each authenticated request */
} Service;

/* An MHD_AccessHandlerCallback and an MHD_RequestCompletedCallback, whose closure is the Service. */
enum MHD_Result routes_handle_request(void *service, struct MHD_Connection *connection, const char *url,
                                      const char *method, const char *version, const char *data, size_t *size,
                                      void **state);
void routes_finish_request(void *service, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode reason);
