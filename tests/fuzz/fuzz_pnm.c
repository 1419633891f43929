#include "codecs/codecs.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    dn_error err;
    dn_image image = {0};
    use_image(dn_decode_pnm(bytes, size, &image, &err), &image);
    return 0;
}
