"""Narrow ResNets in timm's files, and their forward pass in NumPy, as PyTorch defines it."""

import json

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import save_file

MEAN, DEVIATION = (0.5, 0.4, 0.3), (0.2, 0.25, 0.3)


def resnet_weights(*, bottleneck=False, blocks=(1, 1, 1, 1), width=4, seed=0):
    rng, weights = np.random.default_rng(seed), {}

    def add(convolution, norm, inputs, outputs, size):
        shape = outputs, inputs, size, size
        weights[f"{convolution}.weight"] = rng.normal(0, (2 / inputs) ** 0.5 / size, shape)
        for part in ("weight", "running_var"):
            weights[f"{norm}.{part}"] = rng.uniform(0.5, 1.5, outputs)
        for part in ("bias", "running_mean"):
            weights[f"{norm}.{part}"] = rng.normal(0, 0.2, outputs)
        weights[f"{norm}.num_batches_tracked"] = np.zeros(())

    add("conv1", "bn1", 3, width, 7)
    inputs = width
    for stage, count in enumerate(blocks):
        inner = width << stage
        shapes = [(inner, 1), (inner, 3), (4 * inner, 1)] if bottleneck else [(inner, 3)] * 2
        for name in (f"layer{stage + 1}.{number}" for number in range(count)):
            if inputs != shapes[-1][0]:
                add(f"{name}.downsample.0", f"{name}.downsample.1", inputs, shapes[-1][0], 1)
            for number, (outputs, size) in enumerate(shapes, 1):
                add(f"{name}.conv{number}", f"{name}.bn{number}", inputs, outputs, size)
                inputs = outputs
    weights["fc.weight"] = np.zeros((10, inputs))
    return {name: tensor.astype(np.float32) for name, tensor in weights.items()}


def write_backbone(folder, weights=None, **config):
    folder.mkdir(parents=True)
    config = {
        "architecture": "resnet18",
        "pretrained_cfg": {"mean": MEAN, "std": DEVIATION},
    } | config
    (folder / "config.json").write_text(json.dumps(config))
    save_file(weights or resnet_weights(), folder / "model.safetensors")
    return folder


def numpy_features(weights, image):
    """Returns the five levels `[h, w, channels]` of one scaled image `[H, W, 3]`, in float64."""

    def windows(values, size, stride, fill):
        padded = np.pad(values, [(size // 2,) * 2] * 2 + [(0, 0)], constant_values=fill)
        return sliding_window_view(padded, (size, size), axis=(0, 1))[::stride, ::stride]

    def layer(values, convolution, norm, stride):
        kernel = weights[f"{convolution}.weight"]
        values = np.tensordot(
            windows(values, kernel.shape[-1], stride, 0), kernel, ([2, 3, 4], [1, 2, 3])
        )
        values -= weights[f"{norm}.running_mean"]
        values /= np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        return values * weights[f"{norm}.weight"] + weights[f"{norm}.bias"]

    def block(values, name, stride):
        shortcut = values
        if f"{name}.downsample.0.weight" in weights:
            shortcut = layer(values, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        if f"{name}.conv3.weight" in weights:
            values = layer(values, f"{name}.conv1", f"{name}.bn1", 1).clip(0)
            values = layer(values, f"{name}.conv2", f"{name}.bn2", stride).clip(0)
            return (layer(values, f"{name}.conv3", f"{name}.bn3", 1) + shortcut).clip(0)
        values = layer(values, f"{name}.conv1", f"{name}.bn1", stride).clip(0)
        return (layer(values, f"{name}.conv2", f"{name}.bn2", 1) + shortcut).clip(0)

    levels = [layer(np.float64(image), "conv1", "bn1", 2).clip(0)]
    values = windows(levels[0], 3, 2, -np.inf).max(axis=(-2, -1))
    for stage in range(1, 5):
        numbers = {int(name.split(".")[1]) for name in weights if name.startswith(f"layer{stage}")}
        for number in sorted(numbers):
            values = block(values, f"layer{stage}.{number}", 2 if stage > 1 and not number else 1)
        levels.append(values)
    return levels
