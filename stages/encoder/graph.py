"""Reading an ONNX graph, and writing another in its place."""

from collections import defaultdict
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

CONTRIBUTED = "com.microsoft"  # the domain of onnxruntime's own operators


def attributes_of(node: NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


class Graph:
    """`nodes` are the model's own, in order. Those that are kept or added make the new model."""

    def __init__(self, content: bytes) -> None:
        self._model = onnx.load_from_string(content)
        graph = self._model.graph
        self.nodes = [*graph.node]
        self.constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        self.outputs = [each.name for each in graph.output]
        self.producers = {name: node for node in self.nodes for name in node.output}
        self.readers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in self.nodes:
            for name in node.input:
                self.readers[name].append(node)
        self._written: list[NodeProto] = []
        self._names = (f"segvox-{number}" for number in count())

    def path_to(self, name: str, *operators: str) -> list[NodeProto] | None:
        """The nodes that lead to a tensor by their first inputs, if they are these operators."""
        path: list[NodeProto] = []
        for operator in reversed(operators):
            if (node := self.producers.get(name)) is None or node.op_type != operator:
                return None
            path.insert(0, node)
            name = node.input[0]
        return path

    def after_relu(self, node: NodeProto) -> str:
        """The output of the ReLU that alone reads a node's output, or else the node's own."""
        readers = self.readers[name := node.output[0]]
        is_fused = [each.op_type for each in readers] == ["Relu"] and name not in self.outputs
        return readers[0].output[0] if is_fused else name

    def keep(self, node: NodeProto) -> None:
        self._written.append(node)

    def add(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Adds a node, whose inputs are tensors' names or NumPy values, and names its output."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = output or next(self._names)
        self.keep(helper.make_node(operator, names, [output], **attributes))
        return output

    def written(self, outputs: list[str] | None = None) -> bytes:
        """The new model, with only what its outputs need."""
        outputs = outputs or self.outputs
        needed, nodes = {*outputs}, []
        for node in reversed(self._written):
            if not needed.isdisjoint(node.output):
                nodes.append(node)
                needed.update(node.input)
        constants = [
            numpy_helper.from_array(values, name)
            for name, values in self.constants.items()
            if name in needed
        ]
        inputs = [each for each in self._model.graph.input if each.name not in self.constants]
        declared = {each.name: each for each in self._model.graph.output}
        ends = [declared.get(name) or helper.make_empty_tensor_value_info(name) for name in outputs]
        versions = {each.domain: each.version for each in self._model.opset_import}
        model = helper.make_model(
            helper.make_graph(nodes[::-1], "encoder", inputs, ends, constants),
            opset_imports=[helper.make_opsetid(*v) for v in {CONTRIBUTED: 1, **versions}.items()],
            ir_version=max(self._model.ir_version, 4),  # before that, constants were inputs
        )
        model.metadata_props.extend(self._model.metadata_props)
        return model.SerializeToString()

    def _constant(self, values: Any) -> str:
        self.constants[name := next(self._names)] = np.asarray(values)
        return name
