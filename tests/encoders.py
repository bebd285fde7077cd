"""Tiny ONNX encoders with random weights, laid out as the real ones are."""

from itertools import count

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SEGMENT = 20  # frames over which the mask's context is pooled


class Builder:
    def __init__(self, seed):
        self.rng, self.nodes, self.constants, self.numbers = (
            np.random.RandomState(seed),
            [],
            [],
            count(),
        )

    def __call__(self, operator, *inputs, output=None, **attributes):
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        output = output or f"t{next(self.numbers)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, values):
        values = np.asarray(values)
        values = values.astype(np.float32) if values.dtype.kind == "f" else values
        self.constants.append(numpy_helper.from_array(values, f"c{next(self.numbers)}"))
        return self.constants[-1].name

    def convolve(self, x, n_in, n_out, *kernel, **attributes):
        weights = self.rng.normal(0, (n_in * np.prod(kernel)) ** -0.5, (n_out, n_in, *kernel))
        pads = [size // 2 for size in kernel] * 2
        return self("Conv", x, weights, self.rng.normal(0, 0.1, n_out), pads=pads, **attributes)

    def normalise(self, x, n):
        gains, shifts = self.rng.uniform(0.5, 2, (2, n)), self.rng.normal(0, 0.2, (2, n))
        return self("Relu", self("BatchNormalization", x, gains[0], *shifts, gains[1]))

    def masked(self, x, n_in, n_out, pooling):
        """One of CAM++'s layers."""
        pooled = self(pooling, x, kernel_shape=[SEGMENT], strides=[SEGMENT], ceil_mode=1)
        spread = self("Expand", self("Unsqueeze", pooled, [-1]), [1, 1, 1, SEGMENT])
        length = self("Gather", self("Shape", x), [2])
        spread = self("Slice", self("Reshape", spread, [0, 0, -1]), [0], length, [2])
        context = self("Add", self("ReduceMean", x, axes=[-1]), spread)
        hidden = self("Relu", self.convolve(context, n_in, 8, 1))
        mask = self(
            "Sigmoid", self("Conv", hidden, self.rng.normal(0, 1, (n_out, 8, 1)), np.zeros(n_out))
        )
        return self("Mul", self.convolve(x, n_in, n_out, 3), mask)

    def body(self, x, filters, pooling):
        """From (batch, filters, frames), by a residual block and two dense layers."""
        x = self("Relu", self.convolve(self("Unsqueeze", x, [1]), 1, 4, 3, 3, strides=[4, 1]))
        inner = self.convolve(self("Relu", self.convolve(x, 4, 4, 3, 3)), 4, 4, 3, 3)
        x = self("Reshape", self("Relu", self("Add", inner, x)), [0, filters, -1])
        x, width = self("Relu", self.convolve(x, filters, 16, 1, strides=[2])), 16
        for _ in range(2):
            inner = self("Relu", self.convolve(self.normalise(x, width), width, 16, 1))
            x, width = self("Concat", x, self.masked(inner, 16, 8, pooling), axis=1), width + 8
        return self.normalise(x, width)

    def pooled(self, x, width, size, output):
        means = [self("ReduceMean", each, axes=[-1], keepdims=0) for each in (x, self("Mul", x, x))]
        statistics = self("Concat", means[0], self("Sqrt", means[1]), axis=1)
        return self("MatMul", statistics, self.rng.normal(0, 1, (2 * width, size)), output=output)

    def save(self, path, inputs, outputs, metadata):
        ends = [helper.make_tensor_value_info(each, TensorProto.FLOAT, None) for each in outputs]
        graph = helper.make_graph(self.nodes, "tiny", inputs, ends, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
        helper.set_model_props(model, metadata)
        onnx.save(model, path)
        return path


def floats(name, *shape):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def write_encoder(
    path,
    *,
    names=("x", "embedding"),
    seed=0,
    size=24,
    shortcut=2,
    pooling="AveragePool",
    **metadata,
):
    """One that takes (batch, frames, 80). By default, its metadata says that it is 3D-Speaker's."""
    build = Builder(seed)
    bands = build("Transpose", names[0], perm=[0, 2, 1])
    # A shortcut: ripples over the bands show pitch and formants, which random layers would blur.
    ripples = np.cos(np.outer(np.arange(4, 52), np.arange(80) + 0.5) * np.pi / 80) / 8
    plain = build("Abs", build("MatMul", ripples, bands))
    plain = build("Log", build("Add", build("ReduceMean", plain, axes=[-1], keepdims=0), 0.01))
    deep = build.pooled(build.body(bands, 80, pooling), 32, size, None)
    wide = build("MatMul", plain, build.rng.normal(0, shortcut, (48, size)))
    build("Add", deep, wide, output=names[1])
    inputs = [floats(names[0], "batch", "frames", 80)]
    return build.save(path, inputs, names[1:], {"framework": "3d-speaker", **metadata})


def settings_for(model):
    """For the recipe `neural`. Random weights tell voices apart only through mild channels."""
    mild = [f"copies.{each}=false" for each in ("tone", "echo", "noise", "codec")]
    return [f"encoder.model={model}", *mild]


def write_nemo_encoder(path):
    """As NeMo exports one: lengths beside the features, and the vector as the second output."""
    build = Builder(0)
    length = build("Slice", "audio_signal", [0], "length", [2])
    build.pooled(build.body(length, 64, "AveragePool"), 32, 24, "embs")
    build("ReduceMean", "embs", axes=[1], output="logits")
    lengths = helper.make_tensor_value_info("length", TensorProto.INT64, [1])
    return build.save(
        path, [floats("audio_signal", 1, 64, "frames"), lengths], ["logits", "embs"], {}
    )


def write_waveform_encoder(path):
    build = Builder(0)
    x = build.convolve(build("Unsqueeze", "waveform", [1]), 1, 16, 65, strides=[40])
    build.pooled(build("Abs", x), 16, 12, "vector")
    return build.save(path, [floats("waveform", "batch", "samples")], ["vector"], {})
