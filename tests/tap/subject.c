/* A tapped program for the tests: `subject SCENARIO [COUNT]`. */
#include <errno.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <hoptap.h>

static long count, allocations;

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t items, size_t size);

void *malloc(size_t size)
{
    allocations++;
    return __libc_malloc(size);
}

void *calloc(size_t items, size_t size)
{
    allocations++;
    return __libc_calloc(items, size);
}

static void require(int condition)
{
    if (!condition)
        abort();
}

static void mark_range(long first, long end)
{
    for (long id = first; id < end; id++)
        HOPTAP_MARK("counted", id);
}

static void plain(void)
{
    errno = ENOTTY;
    mark_range(0, count);
    require(errno == ENOTTY);
    printf("%d %" PRIu64 "\n", hoptap_prepare(), hoptap_dropped());
}

static void obey(void)
{
    long next = 0;
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        long end = next + strtol(line, NULL, 10);
        mark_range(next, end);
        next = end;
        printf("%" PRIu64 "\n", hoptap_dropped());
        fflush(stdout);
    }
}

static void killed(void)
{
    mark_range(0, count);
    raise(SIGKILL);
}

static int64_t utc_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Each mark's ID is the time just before it, and so the time just after the one before. */
static void timed(void)
{
    hoptap_prepare();
    for (long i = 0; i < count; i++) {
        HOPTAP_MARK("before", utc_ns());
        HOPTAP_MARK("after", utc_ns());
        usleep(1000);
    }
}

/* Records of every length, so that they meet the end of the ring and of a datagram at every offset. */
static void varied(void)
{
    char text[256];
    for (long id = 0; id < count; id++) {
        memset(text, 'a' + id % 26, sizeof text);
        uint64_t dropped = hoptap_dropped();
        if (id % 3)
            HOPTAP_MARK("long", id, HOPTAP_FIELD("a", HOPTAP_TEXT(text, id * 7 % 256)),
                        HOPTAP_FIELD("b", HOPTAP_TEXT(text, id * 13 % 256)));
        else
            HOPTAP_MARK("short", id);
        if (hoptap_dropped() != dropped)
            usleep(100);
    }
}

static void *work(void *index)
{
    char name[16];
    snprintf(name, sizeof name, "worker-%ld", *(long *)index);
    pthread_setname_np(pthread_self(), name);
    for (long id = 0; id < count; id++)
        HOPTAP_MARK("worked", id, HOPTAP_FIELD("worker", *(long *)index));
    return NULL;
}

static void run_threads(long rounds, long together)
{
    pthread_t threads[8];
    long indexes[8];
    for (long round = 0; round < rounds; round++) {
        for (long i = 0; i < together; i++) {
            indexes[i] = round * together + i;
            require(!pthread_create(&threads[i], NULL, work, &indexes[i]));
        }
        for (long i = 0; i < together; i++)
            pthread_join(threads[i], NULL);
    }
}

static void threads(void)
{
    run_threads(1, 8);
}

static void obey_then_threads(void)
{
    obey();
    threads();
}

static void reuses_descriptors(void)
{
    mark_range(0, 1);
    closefrom(3);
    int own = memfd_create("own", 0);
    for (int number = own + 1; number < 20; number++)
        require(dup2(own, number) == number);
    threads();
    if (!fork())
        _exit(dup(19) != 20);
    int status;
    require(wait(&status) > 0 && status == 0 && lseek(own, 0, SEEK_END) == 0);
}

static void churn(void)
{
    run_threads(300, 1);
    puts("done");
    fflush(stdout);
    getchar();
}

static void forked(void)
{
    mark_range(0, 10);
    pid_t child = fork();
    mark_range(child ? 10 : 100, child ? 20 : 110);
    if (!child) {
        HOPTAP_MARK("child", 1);
        run_threads(1, 1);
        exit(0);
    }
    int status;
    require(waitpid(child, &status, 0) == child && status == 0);
    HOPTAP_MARK("parent", 1);
    run_threads(1, 1);
}

/* The parent goes, and the child closes every descriptor but its standard ones. */
static void daemonised(void)
{
    mark_range(0, 1);
    if (fork())
        return;
    require(!chdir("/"));
    hoptap_prepare();
    closefrom(3);
    obey();
}

static void *churn_for_ever(void *unused)
{
    for (;;)
        run_threads(1, 1);
    return unused;
}

static void forks_among_threads(void)
{
    pthread_t thread;
    require(!pthread_create(&thread, NULL, churn_for_ever, NULL));
    for (long i = 0; i < 30; i++) {
        pid_t child = fork();
        if (!child) {
            HOPTAP_MARK("child", i);
            _exit(0);
        }
        int status;
        require(waitpid(child, &status, 0) == child && status == 0);
    }
}

static void forbid_system_calls(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getrusage, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_write, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    require(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

/* Prints the allocations, page faults and drops of marks at new points, made with system calls fatal. */
static void sealed(void)
{
    struct rusage before, after;
    require(!hoptap_prepare());
    forbid_system_calls();
    long allocations_before = allocations;
    getrusage(RUSAGE_SELF, &before);
    for (long id = 0; id < count; id++) {
        HOPTAP_MARK("number", id);
        HOPTAP_LINK("text", "T1", -id, HOPTAP_FIELD("price", 1.5), HOPTAP_FIELD("venue", "X"));
    }
    getrusage(RUSAGE_SELF, &after);
    char line[64];
    int length = snprintf(line, sizeof line, "%ld %ld %" PRIu64 "\n", allocations - allocations_before,
                          after.ru_minflt - before.ru_minflt, hoptap_dropped());
    _exit(write(STDOUT_FILENO, line, length) != length);
}

static void unsealed(void)
{
    forbid_system_calls();
    mark_range(0, 1);
    _exit(0);
}

static void many_points(void)
{
    static struct hoptap_point points[20000];
    for (size_t i = 0; i < sizeof points / sizeof *points; i++) {
        points[i].name = "one of very many points";
        hoptap_write(&points[i], 0, &(struct hoptap_value){.type = HOPTAP_TYPE_U64, .as.number = i}, 1);
    }
    printf("%" PRIu64 "\n", hoptap_dropped());
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"plain", plain},
        {"obey", obey},
        {"obey_then_threads", obey_then_threads},
        {"reuses_descriptors", reuses_descriptors},
        {"killed", killed},
        {"timed", timed},
        {"varied", varied},
        {"threads", threads},
        {"churn", churn},
        {"forked", forked},
        {"sealed", sealed},
        {"daemonised", daemonised},
        {"unsealed", unsealed},
        {"forks_among_threads", forks_among_threads},
        {"many_points", many_points},
    };
    count = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
