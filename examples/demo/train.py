"""Trains the demo network and converts it to int8 with TensorFlow's converter.

The network tells discs, squares, triangles and crosses apart in noisy 48x48 grey images, which this script draws.
Only this script needs TensorFlow:

    pip install tensorflow-cpu && python examples/demo/train.py
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import numpy.typing as npt
import tensorflow as tf
from tensorflow import keras

SIZE = 48
CLASSES = ("disc", "square", "triangle", "cross")
FOLDER = Path(__file__).parent

Images = npt.NDArray[np.float32]
Labels = npt.NDArray[np.int64]


def draw(label: int, rng: np.random.Generator) -> Images:
    """One shape of random size, place, angle and brightness, on noise."""
    radius = rng.uniform(9, 17)
    centre_y, centre_x = rng.uniform(radius, SIZE - radius, 2)
    angle = rng.uniform(0, 2 * np.pi)
    y, x = np.mgrid[:SIZE, :SIZE]
    u = ((x - centre_x) * np.cos(angle) + (y - centre_y) * np.sin(angle)) / radius
    v = ((y - centre_y) * np.cos(angle) - (x - centre_x) * np.sin(angle)) / radius
    far, near = np.maximum(abs(u), abs(v)), np.minimum(abs(u), abs(v))
    masks = {
        "disc": u * u + v * v < 0.8,
        "square": far < 0.72,
        "triangle": (v > -0.5) & (np.sqrt(3) * abs(u) < 1 - v),
        "cross": (far < 1) & (near < 0.25),
    }
    image = rng.uniform(0.1, 0.3) + masks[CLASSES[label]] * rng.uniform(0.3, 0.6) + rng.normal(0, 0.06, (SIZE, SIZE))
    return np.asarray(np.clip(image, 0, 1)[..., np.newaxis], np.float32)


def make_data(count: int, rng: np.random.Generator) -> tuple[Images, Labels]:
    labels = rng.integers(len(CLASSES), size=count)
    return np.stack([draw(label, rng) for label in labels]), labels


def normalised(x: keras.KerasTensor, layer: keras.layers.Layer, activate: bool = True) -> keras.KerasTensor:
    x = keras.layers.BatchNormalization(momentum=0.9)(layer(x))
    return keras.layers.ReLU(6)(x) if activate else x


def bottleneck(x: keras.KerasTensor, depth: int, stride: int) -> keras.KerasTensor:
    """Expand, filter and project, with a skip connection where the shape allows."""
    y = normalised(x, keras.layers.Conv2D(2 * x.shape[-1], 1, use_bias=False))
    y = normalised(y, keras.layers.DepthwiseConv2D(3, stride, "same", use_bias=False))
    y = normalised(y, keras.layers.Conv2D(depth, 1, use_bias=False), activate=False)
    return keras.layers.Add()([x, y]) if y.shape == x.shape else y


def make_network() -> keras.Model:
    image = keras.Input((SIZE, SIZE, 1), name="image")
    x = normalised(image, keras.layers.Conv2D(16, 3, 2, "same", use_bias=False))
    for depth, stride in ((16, 2), (16, 1), (32, 2)):
        x = bottleneck(x, depth, stride)
    x = normalised(x, keras.layers.Conv2D(32, 3, padding="same", use_bias=False))
    x = keras.layers.GlobalAveragePooling2D()(x)
    return keras.Model(image, keras.layers.Dense(len(CLASSES), "softmax", name="scores")(x))


def convert(network: keras.Model, calibration: Images) -> bytes:
    def samples() -> Iterator[list[Images]]:
        for image in calibration:
            yield [image[np.newaxis]]

    with tempfile.TemporaryDirectory() as folder:
        network.export(folder, input_signature=[tf.TensorSpec((1, SIZE, SIZE, 1), name="image")], verbose=False)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, signature_keys=["serving_default"])
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = samples
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
        return bytes(converter.convert())


def quantised_accuracy(model: bytes, images: Images, labels: Labels) -> float:
    """Also saves the first triangle as the network takes it, for `markeb run`."""
    interpreter = tf.lite.Interpreter(model_content=model)
    interpreter.allocate_tensors()
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    scale, zero_point = source["quantization"]
    inputs = np.clip(np.round(images / scale) + zero_point, -128, 127).astype(np.int8)[:, np.newaxis]
    np.save(FOLDER / "triangle.npy", inputs[list(labels).index(CLASSES.index("triangle"))])
    correct = 0
    for image, label in zip(inputs, labels, strict=True):
        interpreter.set_tensor(source["index"], image)
        interpreter.invoke()
        correct += int(interpreter.get_tensor(result["index"]).argmax() == label)
    return correct / len(labels)


def main() -> None:
    keras.utils.set_random_seed(1)
    rng = np.random.default_rng(1)
    images, labels = make_data(4000, rng)
    epochs, batch = 4, 32
    network = make_network()
    rate = keras.optimizers.schedules.CosineDecay(5e-3, epochs * len(labels) // batch)
    network.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy", metrics=["accuracy"])
    network.fit(images, labels, batch_size=batch, epochs=epochs, verbose=2)

    model = convert(network, images[:200])
    (FOLDER / "shapes.tflite").write_bytes(model)
    accuracy = quantised_accuracy(model, *make_data(1000, rng))
    print(f"shapes.tflite: {len(model)} bytes, {accuracy:.1%} right on 1000 new images")


if __name__ == "__main__":
    main()
