#include "base/cores.h"

#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "base/common.h"

/* Reads up to two numbers from a file; those that it lacks keep their values. */
static void read_numbers(const char *path, long *first, long *second)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    long a, b;
    const int count = fscanf(file, "%ld %ld", &a, &b);
    if (count >= 1)
        *first = a;
    if (count == 2 && second)
        *second = b;
    fclose(file);
}

static int quota_cores(void)
{
    long quota = 0, period = 0;
    read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", &quota, NULL); /* cgroup v1 */
    read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us", &period, NULL);
    read_numbers("/sys/fs/cgroup/cpu.max", &quota, &period); /* v2; "max" if unlimited */
    return quota > 0 && period > 0 ? (int)((quota + period - 1) / period) : DN_MAX_THREADS;
}

int dn_available_cores(void)
{
    int cores = (int)sysconf(_SC_NPROCESSORS_ONLN);
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        cores = CPU_COUNT(&allowed);
#endif
    return dn_clamp(dn_min(cores, quota_cores()), 1, DN_MAX_THREADS);
}
