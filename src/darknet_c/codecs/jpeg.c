#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "codecs/codecs.h"
#include "vision/image.h"

enum { QUALITY = 90 };

/* libjpeg would end the process; this jumps back instead. */
typedef struct {
    struct jpeg_error_mgr manager;
    jmp_buf escape;
    dn_error *err;
} guard;

static void give_up(j_common_ptr codec)
{
    guard *g = (guard *)codec->err;
    char text[JMSG_LENGTH_MAX];
    codec->err->format_message(codec, text);
    if (codec->err->msg_code == JWRN_JPEG_EOF)
        dn_fail_truncated(g->err);
    else
        dn_fail(g->err, DN_ERROR_IMAGE, "bad JPEG: %s", text);
    longjmp(g->escape, 1);
}

/* libjpeg only warns when the data ends early, and makes up grey pixels. */
static void check_warning(j_common_ptr codec, int level)
{
    if (level < 0 && codec->err->msg_code == JWRN_JPEG_EOF)
        give_up(codec);
}

static struct jpeg_error_mgr *install(guard *g, dn_error *err)
{
    jpeg_std_error(&g->manager);
    g->manager.error_exit = give_up;
    g->manager.emit_message = check_warning;
    g->err = err;
    return &g->manager;
}

static int orientation_of(const struct jpeg_decompress_struct *jpeg)
{
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next)
        if (marker->data_length > 6 && memcmp(marker->data, "Exif\0", 6) == 0)
            return dn_exif_orientation(marker->data + 6, marker->data_length - 6);
    return 1;
}

/* Print-shop files hold inverted inks, so a colour is its ink times the black. */
static void inks_to_colours(uint8_t *row, int width)
{
    for (uint8_t *pixel = row; pixel < row + 4 * width; pixel += 4)
        for (int c = 0; c < 3; c++)
            pixel[c] = (uint8_t)((pixel[c] * pixel[3] + 127) / 255);
}

static dn_status read_pixels(struct jpeg_decompress_struct *jpeg, dn_image *image, dn_error *err)
{
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(jpeg, TRUE);
    jpeg_calc_output_dimensions(jpeg);
    DN_TRY(dn_image_create((int)jpeg->output_width, (int)jpeg->output_height,
                           jpeg->output_components, DN_UINT8, image, err));
    jpeg_start_decompress(jpeg);
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = (uint8_t *)image->data + jpeg->output_scanline * image->row_step;
        jpeg_read_scanlines(jpeg, &row, 1);
        if (jpeg->out_color_space == JCS_CMYK)
            inks_to_colours(row, image->width);
    }
    image->channels = dn_min(image->channels, 3);
    *image = dn_image_upright(*image, orientation_of(jpeg));
    return DN_OK;
}

dn_status dn_decode_jpeg(const uint8_t *bytes, size_t size, dn_image *image, dn_error *err)
{
    guard g;
    struct jpeg_decompress_struct jpeg = {.err = install(&g, err)};
    if (setjmp(g.escape)) {
        jpeg_destroy_decompress(&jpeg);
        return err->status;
    }
    jpeg_create_decompress(&jpeg);
    jpeg_mem_src(&jpeg, bytes, size);
    const dn_status status = read_pixels(&jpeg, image, err);
    jpeg_destroy_decompress(&jpeg);
    return status;
}

static dn_status write_pixels(const dn_image *image, FILE *stream, dn_error *err)
{
    guard g;
    struct jpeg_compress_struct jpeg = {.err = install(&g, err)};
    if (setjmp(g.escape)) {
        jpeg_destroy_compress(&jpeg);
        return err->status;
    }
    jpeg_create_compress(&jpeg);
    jpeg_stdio_dest(&jpeg, stream);
    jpeg.image_width = (JDIMENSION)image->width;
    jpeg.image_height = (JDIMENSION)image->height;
    jpeg.input_components = 3;
    jpeg.in_color_space = JCS_EXT_BGR;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, QUALITY, TRUE);
    jpeg_start_compress(&jpeg, TRUE);
    while (jpeg.next_scanline < jpeg.image_height)
        jpeg_write_scanlines(
            &jpeg, &(JSAMPROW){(uint8_t *)image->data + jpeg.next_scanline * image->row_step}, 1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    return DN_OK;
}

dn_status dn_encode_jpeg(const dn_image *image, void **bytes, size_t *size, dn_error *err)
{
    FILE *stream = open_memstream((char **)bytes, size);
    if (!stream)
        return dn_fail_memory(err, "the JPEG");
    const dn_status status = write_pixels(image, stream, err);
    fclose(stream);
    return status;
}
