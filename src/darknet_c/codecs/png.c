#include <png.h>
#include <string.h>

#include "codecs/codecs.h"
#include "vision/image.h"

typedef struct {
    const uint8_t *next;
    size_t left;
    dn_error *err;
} source;

static void give_up(png_structp png, png_const_charp text)
{
    dn_fail(((source *)png_get_error_ptr(png))->err, DN_ERROR_IMAGE, "bad PNG: %s", text);
    png_longjmp(png, 1);
}

static void ignore_warning(png_structp png, png_const_charp text)
{
    (void)png, (void)text;
}

static void read_bytes(png_structp png, png_bytep to, size_t count)
{
    source *from = png_get_io_ptr(png);
    if (count > from->left) {
        dn_fail_truncated(from->err);
        png_longjmp(png, 1);
    }
    memcpy(to, from->next, count);
    from->next += count;
    from->left -= count;
}

static dn_status read_pixels(png_structp png, png_infop info, dn_image *image, dn_error *err)
{
    png_read_info(png, info);
    png_set_expand(png); /* palettes and depths below 8 bits */
    png_set_swap(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    DN_TRY(dn_image_create((int)png_get_image_width(png, info),
                           (int)png_get_image_height(png, info), png_get_channels(png, info),
                           png_get_bit_depth(png, info) == 16 ? DN_UINT16 : DN_UINT8, image, err));
    for (int pass = 0; pass < passes; pass++)
        for (int y = 0; y < image->height; y++)
            png_read_row(png, (png_bytep)image->data + y * image->row_step, NULL);
    png_read_end(png, info);

    png_uint_32 size;
    png_bytep exif;
    if (png_get_eXIf_1(png, info, &size, &exif))
        *image = dn_image_upright(*image, dn_exif_orientation(exif, size));
    return DN_OK;
}

static dn_status read_guarded(png_structp png, png_infop info, dn_image *image, dn_error *err)
{
    if (setjmp(png_jmpbuf(png)))
        return err->status;
    return read_pixels(png, info, image, err);
}

dn_status dn_decode_png(const uint8_t *bytes, size_t size, dn_image *image, dn_error *err)
{
    source from = {bytes, size, err};
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &from, give_up, ignore_warning);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &from, read_bytes);
    const dn_status status =
        info ? read_guarded(png, info, image, err) : dn_fail_memory(err, "the PNG");
    png_destroy_read_struct(&png, &info, NULL);
    return status;
}
