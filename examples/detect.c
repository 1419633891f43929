/* Detection through dn.h.   usage: detect CFG WEIGHTS NAMES IMAGE */
#include <dn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    const dn_codec *codec = dn_native_codec();
    if (argc != 5 || !codec) {
        fputs("usage: detect CFG WEIGHTS NAMES IMAGE, with a libdarknet that reads images\n",
              stderr);
        return 2;
    }

    dn_error err;
    dn_network *net = NULL;
    dn_names names = {0};
    dn_image image = {0};
    dn_detections found = {0};
    const bool succeeded = dn_network_load(argv[1], argv[2], NULL, &net, &err) == DN_OK &&
                           dn_network_read_names(net, argv[3], &names, &err) == DN_OK &&
                           dn_image_read(codec, argv[4], &image, &err) == DN_OK &&
                           dn_network_detect(net, &image, NULL, &found, &err) == DN_OK;
    if (!succeeded)
        fprintf(stderr, "%s\n", err.message);
    for (int i = 0; i < found.count; i++) {
        const float *box = found.boxes[i];
        printf("%s: %.0f%% from (%.0f, %.0f) to (%.0f, %.0f)\n",
               names.count ? names.items[found.class_ids[i]] : "?", 100 * found.scores[i], box[0],
               box[1], box[2], box[3]);
    }

    dn_detections_free(&found);
    dn_image_free(&image);
    dn_names_free(&names);
    dn_network_free(net);
    return !succeeded;
}
