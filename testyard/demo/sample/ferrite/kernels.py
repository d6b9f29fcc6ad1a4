"""Activations and norms."""

import math

import paddle


def softmax(values):
    peak = max(values)
    powers = [math.exp(value - peak) for value in values]
    total = sum(powers)
    return [power / total for power in powers]


def gelu(value):
    if paddle.device.get_device().startswith("iluvatar"):
        # CoreX has no erf.
        inner = math.sqrt(2 / math.pi) * (value + 0.044715 * value**3)
        return value * (1 + math.tanh(inner)) / 2
    return value * (1 + math.erf(value / math.sqrt(2))) / 2


def rms_norm(values, epsilon=1e-6):
    if paddle.device.get_device().startswith("xpu"):
        return paddle.fused_rms_norm(values, epsilon)
    mean_square = paddle.dot(values, values) / len(values)
    return [value / math.sqrt(mean_square + epsilon) for value in values]


def gather(values, indices):
    return [paddle.read(values, index) for index in indices]
