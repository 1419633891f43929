/* The built-in font: printable ASCII as pen strokes, so that it is sharp at any size. */
#pragma once

#include <stdint.h>

/* A glyph is strokes with spaces between, and a stroke is points of two digits, x then y. Capitals
 * span y = 0 to 6, small letters 2 to 6, and descenders reach DN_GLYPH_DEPTH. */
#define DN_GLYPH_DEPTH 8

/* NULL if the font lacks the character. */
const char *dn_glyph(int32_t character);

/* Its largest x. */
int dn_glyph_width(const char *glyph);

/* How far a point is from the nearest stroke. */
float dn_glyph_distance(const char *glyph, float x, float y);
