/* Netpbm: bitmaps, greymaps and pixmaps, as text (P1 to P3) or bytes (P4 to P6). */
#include "codecs/codecs.h"

typedef struct {
    const uint8_t *at, *end;
} cursor;

/* Skips blanks and comments, then reads up to `digits` digits; -1 if there are none. */
static int read_number(cursor *in, int digits)
{
    for (bool comment = false; in->at < in->end && (comment || *in->at <= ' ' || *in->at == '#');
         in->at++)
        comment = *in->at == '#' || (comment && *in->at != '\n' && *in->at != '\r');
    int value = -1;
    for (; digits-- && in->at < in->end && *in->at >= '0' && *in->at <= '9'; in->at++)
        value = dn_max(value, 0) * 10 + (*in->at - '0');
    return value;
}

static int read_sample(cursor *in, int kind, int most, size_t index, size_t width)
{
    if (kind <= 3)
        return read_number(in, kind == 1 ? 1 : 9);
    if (kind == 4)
        return in->at[index / width * ((width + 7) / 8) + index % width / 8] >>
                   (7 - index % width % 8) &
               1;
    return most > 255 ? (int)dn_read_uint(in->at + 2 * index, 2, true) : in->at[index];
}

dn_status dn_decode_pnm(const uint8_t *bytes, size_t size, dn_image *image, dn_error *err)
{
    if (size < 3)
        return dn_fail_truncated(err);
    cursor in = {bytes + 2, bytes + size};
    const int kind = bytes[1] - '0', channels = kind % 3 == 0 ? 3 : 1;
    const bool bitmap = kind % 3 == 1;
    const int width = read_number(&in, 9), height = read_number(&in, 9),
              most = bitmap ? 1 : read_number(&in, 9);
    if (kind < 1 || kind > 6 || width < 1 || height < 1 || most < 1 || most > 65535 ||
        in.at == in.end || *in.at++ > ' ')
        return dn_fail(err, DN_ERROR_IMAGE, "bad PNM: its header is damaged");
    const size_t count = (size_t)width * height * channels;
    const size_t needed =
        kind == 4 ? ((size_t)width + 7) / 8 * height : count * (kind > 4 && most > 255 ? 2 : 1);
    if (needed > (size_t)(in.end - in.at))
        return dn_fail_truncated(err);

    DN_TRY(dn_image_create(width, height, channels, most > 255 ? DN_UINT16 : DN_UINT8, image, err));
    const unsigned full = most > 255 ? 65535 : 255;
    for (size_t i = 0; i < count; i++) {
        const int sample = read_sample(&in, kind, most, i, (size_t)width);
        if (sample < 0)
            return dn_fail_truncated(err);
        unsigned value = (unsigned)dn_min(sample, most);
        if (bitmap) /* 1 is black */
            value = value ? 0 : full;
        else if ((unsigned)most != full)
            value = (value * full + (unsigned)most / 2) / (unsigned)most;
        if (most > 255)
            ((uint16_t *)image->data)[i] = (uint16_t)value;
        else
            ((uint8_t *)image->data)[i] = (uint8_t)value;
    }
    return DN_OK;
}
