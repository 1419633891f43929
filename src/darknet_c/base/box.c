#include "base/box.h"

static float shared_length(float a, float a_size, float b, float b_size)
{
    const float ends[] = {a + a_size / 2, b + b_size / 2},
                starts[] = {a - a_size / 2, b - b_size / 2};
    return (ends[0] < ends[1] ? ends[0] : ends[1]) -
           (starts[0] > starts[1] ? starts[0] : starts[1]);
}

float dn_box_iou(dn_box a, dn_box b)
{
    const float w = shared_length(a.x, a.w, b.x, b.w), h = shared_length(a.y, a.h, b.y, b.h);
    if (w <= 0 || h <= 0)
        return 0;
    return w * h / (a.w * a.h + b.w * b.h - w * h);
}

float dn_box_separation(dn_box a, dn_box b)
{
    const float w = a.w + b.w - shared_length(a.x, a.w, b.x, b.w);
    const float h = a.h + b.h - shared_length(a.y, a.h, b.y, b.h);
    const float diagonal = w * w + h * h, dx = a.x - b.x, dy = a.y - b.y;
    return diagonal > 0 ? (dx * dx + dy * dy) / diagonal : 0;
}
