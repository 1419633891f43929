#include <limits.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"

/* Becomes `python -m pydarknet ...`, with the Python of our environment or else that on PATH. */
static int hand_over_to_python(const dn_arguments *args)
{
    char **line = calloc((size_t)args->argc + 3, sizeof *line);
    if (!line)
        return EXIT_FAILURE;
    line[1] = "-m";
    line[2] = "pydarknet";
    memcpy(line + 3, args->argv + 1, sizeof *line * (size_t)(args->argc - 1));

    /* auditwheel moves this program from bin to lib/python3.N/site-packages/pydarknet.scripts. */
    char path[PATH_MAX + 32] = "";
    char *slash = readlink("/proc/self/exe", path, PATH_MAX) > 0 ? strrchr(path, '/') : NULL;
    if (slash) {
        const bool moved = strstr(path, "/pydarknet.scripts/");
        strcpy(slash + 1, moved ? "../../../../bin/python3" : "python3");
        execv(line[0] = path, line);
    }
    execvp(line[0] = "python3", line);
    free(line);
    fputs(
        "darknet: this command needs Python with pydarknet installed, and python3 was not found\n",
        stderr);
    return EXIT_FAILURE;
}

/* Under mpirun, only Python can reach the other processes, so it gets all work on images. */
static bool is_one_of_many(void)
{
    const char *size = getenv("PMI_SIZE") ? getenv("PMI_SIZE") : getenv("OMPI_COMM_WORLD_SIZE");
    return size && atoi(size) > 1;
}

int main(int argc, char **argv)
{
#ifdef M_MMAP_THRESHOLD
    /* Each image reuses the last one's memory, in place of new, zeroed pages. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
    return dn_cli_main(argc, argv,
                       &(dn_cli_host){is_one_of_many() ? NULL : dn_native_codec(),
                                      .hand_over = hand_over_to_python});
}
