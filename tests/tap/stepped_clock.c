/*
 * Preloaded, this puts the time of day, and that of received datagrams, ahead by the i64 of nanoseconds in the file
 * $CLOCK_LEAD, which may change.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <time.h>

static const volatile int64_t *lead_ns;
static int (*true_gettime)(clockid_t, struct timespec *);
static int (*true_receive)(int, struct mmsghdr *, unsigned, int, struct timespec *);

__attribute__((constructor)) static void set_up(void)
{
    true_gettime = dlsym(RTLD_NEXT, "clock_gettime");
    true_receive = dlsym(RTLD_NEXT, "recvmmsg");
    const char *path = getenv("CLOCK_LEAD");
    if (!path)
        abort();
    lead_ns = mmap(NULL, sizeof *lead_ns, PROT_READ, MAP_SHARED, open(path, O_RDONLY | O_CLOEXEC), 0);
}

static void add_lead(struct timespec *time)
{
    int64_t ns = time->tv_sec * INT64_C(1000000000) + time->tv_nsec + *lead_ns;
    *time = (struct timespec){ns / 1000000000, ns % 1000000000};
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (!lead_ns) /* another library's constructor can come before ours */
        set_up();
    int failure = true_gettime(clock, time);
    if (!failure && clock == CLOCK_REALTIME)
        add_lead(time);
    return failure;
}

int gettimeofday(struct timeval *time, void *zone __attribute__((unused)))
{
    struct timespec now;
    int failure = clock_gettime(CLOCK_REALTIME, &now);
    *time = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    return failure;
}

int recvmmsg(int socket, struct mmsghdr *messages, unsigned most, int flags, struct timespec *timeout)
{
    int count = true_receive(socket, messages, most, flags, timeout);
    for (int i = 0; i < count; i++) {
        struct msghdr *message = &messages[i].msg_hdr;
        for (struct cmsghdr *control = CMSG_FIRSTHDR(message); control; control = CMSG_NXTHDR(message, control))
            if (control->cmsg_level == SOL_SOCKET && control->cmsg_type == SCM_TIMESTAMPNS)
                add_lead((struct timespec *)CMSG_DATA(control));
    }
    return count;
}
