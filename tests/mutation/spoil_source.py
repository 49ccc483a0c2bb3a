"""Makes one fault in one layer of a source model."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.harness.graph import Operator, Tensor, pack, read_graph, unpack
from tests.mutation.probe import Mutant, NothingToSpoil

SOURCE_KINDS = ("channel", "bias", "negation")


@dataclass(frozen=True)
class Slots:
    """An operator's inputs. `bias` is None where it does not add straight into the result."""

    summed: int
    weights: tuple[int, ...]
    bias: int | None
    channel_axis: int = 0


_SLOTS = {
    "CONV_2D": Slots(0, (1,), 2),
    "DEPTHWISE_CONV_2D": Slots(0, (1,), 2, channel_axis=3),
    "FULLY_CONNECTED": Slots(0, (1,), 2),
    "TRANSPOSE_CONV": Slots(2, (1,), 3),
    "SVDF": Slots(4, (1, 2), 3),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Slots(0, tuple(range(1, 9)), None),
}


def _constant(op: Operator, slot: int | None) -> Tensor | None:
    tensor = op.inputs[slot] if slot is not None and slot < len(op.inputs) else None
    return tensor if tensor is not None and tensor.data is not None else None


def _layers(model: schema.ModelT, kind: str) -> Iterator[tuple[tuple[int, int], Operator]]:
    for number, subgraph in enumerate(model.subgraphs):
        graph, _ = read_graph(
            schema.ModelT(operatorCodes=model.operatorCodes, subgraphs=[subgraph], buffers=model.buffers)
        )
        for index, op in enumerate(graph.operators):
            slots = _SLOTS.get(op.kind)
            if slots is None or not all(_constant(op, slot) for slot in slots.weights):
                continue
            if kind != "bias" or (_constant(op, slots.bias) and op.outputs[0].scales):
                yield (number, index), op


def _stored(values: np.ndarray, like: Tensor) -> np.ndarray:
    limits = np.finfo(like.dtype) if like.dtype.kind == "f" else np.iinfo(like.dtype)
    return np.clip(values, limits.min, limits.max).astype(like.dtype)


def _zero(tensor: Tensor) -> int:
    return tensor.zero_points[0] if tensor.zero_points else 0


def _changes(op: Operator, kind: str, rng: np.random.Generator) -> tuple[dict[int, np.ndarray], str]:
    """New data by slot, and what that does."""
    slots = _SLOTS[op.kind]
    bias = _constant(op, slots.bias)
    if kind == "bias":
        channel, sign = rng.integers(bias.size), rng.choice([-1, 1])
        weight_scales = op.inputs[slots.weights[-1]].scales
        unit = op.inputs[slots.summed].scales[0] * weight_scales[channel % len(weight_scales)]
        step = sign * max(1, round(op.outputs[0].scales[0] / unit)) if unit else sign
        data = bias.data.astype(float)
        data.flat[channel] += step
        return {slots.bias: _stored(data, bias)}, f"the bias of channel {channel} {step:+}"
    slot = int(rng.choice(slots.weights))
    weights = op.inputs[slot]
    if kind == "channel":
        channel = rng.integers(weights.shape[slots.channel_axis])
        data = weights.data.copy()
        np.moveaxis(data, slots.channel_axis, 0)[channel] = _zero(weights)
        return {slot: data}, f"channel {channel} of input {slot} zeroed"
    changes = {slot: _stored(2 * _zero(weights) - weights.data.astype(float), weights)}
    if bias:
        changes[slots.bias] = _stored(-bias.data.astype(float), bias)
    return changes, f"input {slot}{' and the bias' if bias else ''} negated"


def spoil_source(source: bytes, kind: str, rng: np.random.Generator) -> Mutant:
    """Each layer with weights is as likely as any other, and so is each of its channels."""
    model = unpack(source)
    layers = list(_layers(model, kind))
    if not layers:
        raise NothingToSpoil
    (number, index), op = layers[rng.integers(len(layers))]
    changes, what = _changes(op, kind, rng)
    subgraph = model.subgraphs[number]
    inputs = subgraph.operators[index].inputs = list(subgraph.operators[index].inputs)
    # Other layers may share the tensor or its buffer.
    for slot, data in changes.items():
        tensor = copy.copy(subgraph.tensors[inputs[slot]])
        tensor.buffer, inputs[slot] = len(model.buffers), len(subgraph.tensors)
        model.buffers.append(schema.BufferT(data=np.frombuffer(data.tobytes(), np.uint8)))
        subgraph.tensors.append(tensor)
    return Mutant(pack(model), f"operator {number}:{index} ({op.kind}): {what}", (number, index))
