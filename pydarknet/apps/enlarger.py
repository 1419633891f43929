"""super: enlarging images, by whatever factor the network has."""

import numpy as np

import pydarknet
from pydarknet.apps import learning
from pydarknet.apps.command import Command
from pydarknet.apps.pictures import Planes, input_for, predict, resized, to_image


def _picture_layer(net: pydarknet.Network) -> pydarknet.LayerView:
    return next(
        (layer for layer in reversed(net.layers) if min(layer.shape[1:]) > 1), net.layers[-1]
    )


def _train(command: Command) -> None:
    """A target is a random crop, and the input is that with its pixels averaged, as a camera would."""
    paths, trainer = (
        pydarknet.read_list(command.required("list")),
        learning.start(command, command.words[0], command.word(1)),
    )
    net = trainer.network
    channels, height, width = _picture_layer(net).shape

    def example(random: np.random.Generator) -> tuple[Planes, Planes]:
        image = pydarknet.Image(paths[random.integers(len(paths))])
        top, left = (
            random.integers(max(length - side, 0) + 1)
            for length, side in ((image.height, height), (image.width, width))
        )
        crop = image.array[top : top + height, left : left + width][:, :: random.choice([1, -1])]
        target = pydarknet.Image(crop).to_input((width, height), channels=channels)
        return resized(target, net.input_shape[:0:-1], by_area=True), target

    learning.train_on_examples(command, trainer, example, len(paths))


def _test(command: Command) -> None:
    net = command.load(*command.words[:2])
    for path, image in command.images(2):
        fitting = net.resized((image.width, image.height))
        print(image.width, image.height)
        enlarged = predict(
            fitting, input_for(fitting, image, "stretch"), path, _picture_layer(fitting).index
        )
        to_image(enlarged).save(f"{command.flags.get('out', 'out')}.jpg")


COMMANDS = {"super train": _train, "super test": _test}
