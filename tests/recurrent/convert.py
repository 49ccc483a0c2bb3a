"""Converts small Keras 3 models into models/, which the tests beside it read.

It needs TensorFlow, so CI does not run it. docs/testing.md gives the command.
"""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.lite.python.optimize import calibrator
from tensorflow.lite.tools import flatbuffer_utils

STEPS, FEATURES = 6, 5
WHILE = 119
INT8, FLEX = tf.lite.OpsSet.TFLITE_BUILTINS_INT8, tf.lite.OpsSet.SELECT_TF_OPS


class Calibrator(calibrator.Calibrator):
    """That of TensorFlow 2.22 crashes on a WHILE with an unused result, so those are outputs while it runs."""

    def __init__(self, content, *arguments, **keywords):
        model = flatbuffer_utils.read_model_from_bytearray(content)
        main = model.subgraphs[0]
        self.outputs = list(main.outputs)
        loops = [op for op in main.operators if model.operatorCodes[op.opcodeIndex].builtinCode == WHILE]
        main.outputs = self.outputs + [tensor for op in loops for tensor in op.outputs if tensor not in self.outputs]
        super().__init__(bytes(flatbuffer_utils.convert_object_to_bytearray(model)), *arguments, **keywords)

    def calibrate(self, data):
        model = flatbuffer_utils.read_model_from_bytearray(super().calibrate(data))
        model.subgraphs[0].outputs = self.outputs
        return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def integers(converter):
    converter.target_spec.supported_ops = [INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8


def single_batch(converter):
    integers(converter)
    converter._experimental_default_to_single_batch_in_tensor_list_ops = True


def flex(converter):
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, FLEX]
    converter._experimental_lower_tensor_list_ops = False
    converter.representative_dataset = None


def weights_only(converter):
    converter.representative_dataset = None


def bidirectional():
    return [layers.Bidirectional(layers.GRU(8, return_sequences=True)), layers.Bidirectional(layers.LSTM(8))]


# The layers, the batch, and the converter's settings.
MODELS = {
    "gru": (lambda: [layers.GRU(8)], 1, integers),
    "lstm": (lambda: [layers.LSTM(8, return_sequences=True)], 1, integers),
    "bidirectional": (bidirectional, 1, integers),
    "gru_open_batch": (lambda: [layers.GRU(8, return_sequences=True)], None, single_batch),
    "lstm_open_batch": (lambda: [layers.LSTM(8)], None, single_batch),
    "masked": (lambda: [layers.Masking(), layers.GRU(8)], 1, integers),
    "layer_norm": (lambda: [layers.Dense(8), layers.LayerNormalization()], 1, integers),
    "gru_flex": (lambda: [layers.GRU(8)], None, flex),
    "weights_only": (lambda: [layers.Flatten(), layers.Dense(40)], 1, weights_only),
}


def convert(make_layers, batch, configure):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((STEPS, FEATURES), batch_size=batch), *make_layers(), layers.Dense(4)])
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    samples = np.random.default_rng(0).normal(size=(20, 1, STEPS, FEATURES)).astype(np.float32)
    converter.representative_dataset = lambda: ([sample] for sample in samples)
    configure(converter)
    return converter.convert()


if __name__ == "__main__":
    calibrator.Calibrator = Calibrator
    for name, recipe in MODELS.items():
        (Path(__file__).parent / "models" / f"{name}.tflite").write_bytes(convert(*recipe))
