#include "app/runtime/serving.h"

#include <signal.h>
#include <stdio.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"

static sigset_t held;
static enum serving_turn after_hang_up;

void serving_hold_signals(bool reloads)
{
    struct sigaction hang_up;
    sigaction(SIGHUP, NULL, &hang_up);
    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGTERM);
    if (reloads || hang_up.sa_handler != SIG_IGN) /* nohup */
        sigaddset(&held, SIGHUP);
    after_hang_up = reloads ? SERVING_RELOAD : SERVING_STOP;
    pthread_sigmask(SIG_BLOCK, &held, NULL);
    signal(SIGPIPE, SIG_IGN);
}

void serving_begin(const char *dashboard_url)
{
    if (dashboard_url)
        printf("Dashboard: %s\n", dashboard_url);
    fflush(stdout);
    sd_notify(0, "READY=1");
}

enum serving_turn serving_wait(int64_t duration_ns)
{
    int received = sigtimedwait(&held, NULL, &(struct timespec){duration_ns / NS_PER_S, duration_ns % NS_PER_S});
    return received < 0 ? SERVING_GO_ON : received == SIGHUP ? after_hang_up : SERVING_STOP;
}

void serving_show_life(void)
{
    if (sd_watchdog_enabled(0, NULL) > 0)
        sd_notify(0, "WATCHDOG=1");
}

void serving_end(void)
{
    sd_notify(0, "STOPPING=1");
}
