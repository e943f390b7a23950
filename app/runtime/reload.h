/* Takes a running appliance over to what its config file now says, at SIGHUP or when `hopstitch reload` asks. */
#pragma once

#include "app/runtime/live_capture.h"
#include "app/runtime/reload_socket.h"
#include "app/runtime/services.h"

/* All of it is for the thread that serves. It starts as `{config_path, first, services, capture, notifies}`. */
struct reloader {
    const char *config_path;
    const struct config *first; /* the sources and services go on using its other keys */
    struct services *services;
    struct live_capture *capture; /* NULL in a replay, which refuses */
    bool notifies;
    struct config *latest; /* NULL until a reload */
    struct config_status status;
    struct reload_socket socket;
};

/* Once the services are open, and until just before they close. */
void reloader_listen(struct reloader *reloader);
void reloader_stop_listening(struct reloader *reloader);
/* Reloads if a command is waiting. */
void reloader_answer_command(struct reloader *reloader);
/* Logs what came of it, and shows that on the page. */
struct reload_answer reloader_reload(struct reloader *reloader);
/* After the services and the capture have been freed. */
void reloader_free(struct reloader *reloader);
