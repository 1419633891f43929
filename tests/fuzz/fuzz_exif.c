#include "codecs/codecs.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const int orientation = dn_exif_orientation(bytes, size);
    if (orientation < 1 || orientation > 8)
        abort();
    return 0;
}
