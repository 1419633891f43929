/* Layers that do nothing at inference. */
#include "layers/layer.h"

static dn_value build(dn_builder *b)
{
    b->layer->lacks_shape = b->layer > b->layers && b->layer[-1].lacks_shape;
    return b->x;
}

const dn_layer_type dn_empty_layer = {.name = "empty", .alias = "silence", .build = build, .takes_flat = true};
const dn_layer_type dn_dropout_layer = {.name = "dropout", .build = build, .other_keys = "probability dropblock dropblock_size_rel dropblock_size_abs", .takes_flat = true};
const dn_layer_type dn_cost_layer = {.name = "cost", .build = build, .other_keys = "type scale ratio noobj thresh", .takes_flat = true, .training_only = true};
const dn_layer_type dn_contrastive_layer = {.name = "contrastive", .build = build, .other_keys = "classes temperature yolo_layer cls_normalizer max_delta contrastive_neg_max",
    .takes_flat = true, .training_only = true};
