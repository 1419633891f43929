/* Detection through the original's darknet.h.   usage: legacy_detect DATA CFG WEIGHTS IMAGE */
#include <darknet.h>

int main(int argc, char **argv)
{
    if (argc != 5) {
        fputs("usage: legacy_detect DATA CFG WEIGHTS IMAGE\n", stderr);
        return 2;
    }
    list *options = read_data_cfg(argv[1]);
    char **names = get_labels(option_find_str(options, "names", "data/names.list"));
    network *net = load_network(argv[2], argv[3], 0);
    image picture = load_image_color(argv[4], 0, 0);
    if (!names || !net || !picture.data)
        return 1;
    set_batch_network(net, 1);
    const int classes = net->layers[net->n - 1].classes;

    image input = letterbox_image(picture, net->w, net->h);
    network_predict(net, input.data);
    int count = 0;
    detection *boxes = get_network_boxes(net, picture.w, picture.h, 0.5f, 0.5f, NULL, 1, &count);
    do_nms_sort(boxes, count, classes, 0.45f);
    draw_detections(picture, boxes, count, 0.5f, names, load_alphabet(), classes);
    save_image(picture, "predictions");

    free_detections(boxes, count);
    free_image(input);
    free_image(picture);
    free_ptrs((void **)names, classes);
    free_list(options);
    free_network(net);
    return 0;
}
