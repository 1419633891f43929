/* Runs a fuzz target on the files named, for builds without libFuzzer. */
#include "base/file.h"
#include "fuzz.h"

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        dn_error err;
        char *bytes;
        size_t size;
        if (dn_read_file(argv[i], 1 << 24, DN_ERROR_DATA, &bytes, &size, &err) != DN_OK) {
            puts(err.message);
            return 1;
        }
        LLVMFuzzerTestOneInput((uint8_t *)bytes, size);
        free(bytes);
    }
    return 0;
}
