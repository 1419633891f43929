/* Uncompressed Windows bitmaps: a palette of 1, 4 or 8 bits, or colour fields in 16, 24 or 32. */
#include <stdlib.h>

#include "codecs/codecs.h"

enum { FILE_HEADER = 14, OLD_INFO = 12, INFO = 40, PLAIN = 0, BIT_FIELDS = 3 };

typedef struct {
    int width, height, depth; /* a negative height means that the top row comes first */
    size_t pixels, row_bytes;
    size_t palette, palette_step, colours;
    uint32_t masks[3]; /* red, green, blue */
} header;

static uint32_t number(const uint8_t *bytes, size_t at, int count)
{
    return dn_read_uint(bytes + at, count, false);
}

static dn_status read_header(const uint8_t *bytes, size_t size, header *h, dn_error *err)
{
    const size_t info =
        size >= FILE_HEADER + OLD_INFO ? number(bytes, FILE_HEADER, 4) : SIZE_MAX / 2;
    if (FILE_HEADER + info > size)
        return dn_fail_truncated(err);
    const bool old = info < INFO;
    const uint32_t compression = old ? PLAIN : number(bytes, 30, 4);
    *h = (header){.width = (int32_t)number(bytes, 18, old ? 2 : 4),
                  .height = (int32_t)number(bytes, old ? 20 : 22, old ? 2 : 4),
                  .depth = (int)number(bytes, old ? 24 : 28, 2),
                  .pixels = number(bytes, 10, 4),
                  .palette = FILE_HEADER + info,
                  .palette_step = old ? 3 : 4};
    const int d = h->depth;
    if ((compression != PLAIN && compression != BIT_FIELDS) ||
        (d != 1 && d != 4 && d != 8 && d != 16 && d != 24 && d != 32))
        return dn_fail(
            err, DN_ERROR_IMAGE,
            "this BMP is compressed or has an unusual depth; save it as a plain BMP or a PNG");
    if (h->width < 1 || h->height == 0 || h->height == INT32_MIN || (old && info != OLD_INFO) ||
        h->pixels < h->palette)
        return dn_fail(err, DN_ERROR_IMAGE, "bad BMP: its header is damaged");
    h->row_bytes = ((size_t)h->width * d + 31) / 32 * 4;
    if (h->pixels > size || (size - h->pixels) / h->row_bytes < (size_t)abs(h->height) ||
        (compression == BIT_FIELDS && size < FILE_HEADER + INFO + sizeof h->masks))
        return dn_fail_truncated(err);
    h->colours = (h->pixels - h->palette) / h->palette_step;
    for (int c = 0; c < 3; c++)
        h->masks[c] = d > 8 && compression == BIT_FIELDS
                          ? number(bytes, FILE_HEADER + INFO + 4 * c, 4)
                      : d == 16 ? 0x7C00u >> 5 * c
                                : 0xFF0000u >> 8 * c;
    return DN_OK;
}

static uint32_t pixel_value(const uint8_t *bytes, const header *h, size_t row, size_t x)
{
    if (h->depth > 8)
        return number(bytes, row + x * (h->depth / 8), h->depth / 8);
    const size_t bit = x * h->depth;
    const size_t index = bytes[row + bit / 8] >> (8 - h->depth - bit % 8) & ((1u << h->depth) - 1);
    return index < h->colours ? number(bytes, h->palette + index * h->palette_step, 3) : 0;
}

static uint8_t field(uint32_t value, uint32_t mask)
{
    if (!mask)
        return 0;
    const int shift = __builtin_ctz(mask);
    const uint64_t part = (value & mask) >> shift, most = mask >> shift;
    return (uint8_t)(most == 255 ? part : (part * 255 + most / 2) / most);
}

dn_status dn_decode_bmp(const uint8_t *bytes, size_t size, dn_image *image, dn_error *err)
{
    header h = {0};
    DN_TRY(read_header(bytes, size, &h, err));
    DN_TRY(dn_image_create(h.width, abs(h.height), 3, DN_UINT8, image, err));
    uint8_t *to = image->data;
    for (int y = 0; y < image->height; y++) {
        const size_t row = h.pixels + h.row_bytes * (size_t)(h.height < 0 ? y : h.height - 1 - y);
        for (int x = 0; x < h.width; x++) {
            const uint32_t value = pixel_value(bytes, &h, row, (size_t)x);
            for (int c = 0; c < 3; c++)
                *to++ = field(value, h.masks[c]);
        }
    }
    return DN_OK;
}
