"""An export script with one program for each flow. It seeds once, so any stray random draw shows."""

import executorch.kernels.quantized  # noqa: F401
import torch
from executorch.backends.xnnpack.partition.config import SigmoidConfig
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from executorch.backends.xnnpack.recipes.xnnpack_recipe_types import XNNPackRecipeType
from executorch.exir import EdgeProgramManager, ExecutorchBackendConfig, to_edge, to_edge_transform_and_lower
from executorch.exir.dialects._ops import ops
from executorch.exir.pass_base import ExportPass
from executorch.exir.passes.quantize_io_pass import QuantizeInputs, QuantizeOutputs
from executorch.export import ExportRecipe, export
from torch.export.experimental import _export_forward_backward
from torchao.quantization import Int8DynamicActivationIntxWeightConfig, PerGroup, quantize_
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e


class Net(torch.nn.Module):
    def __init__(self, last=torch.relu):
        super().__init__()
        self.linear, self.last = torch.nn.Linear(32, 8), last

    def forward(self, x):
        return self.last(self.linear(x))


def running_sum(x):
    return x.cumsum(1)


class DropRelu(ExportPass):
    def call_operator(self, op, args, kwargs, meta):
        return args[0] if op == ops.edge.aten.relu.default else super().call_operator(op, args, kwargs, meta)


def exported(model=None, **options):
    return torch.export.export(model or Net().eval(), X, **options)


def quantized():
    quantizer = xnnpack_quantizer.XNNPACKQuantizer()
    quantizer.set_global(xnnpack_quantizer.get_symmetric_quantization_config())
    observed = prepare_pt2e(exported().module(), quantizer)
    observed(*X)
    return exported(convert_pt2e(observed))


def save(name, edge, **config):
    program = edge.to_executorch(ExecutorchBackendConfig(**config))
    program.save(f"{name}.pte")
    program.write_tensor_data_to_file(".")


def lower(programs, *partitioners, **options):
    return to_edge_transform_and_lower(
        programs, partitioner=[*partitioners] or [XnnpackPartitioner()], **options
    )


torch.manual_seed(1)
X = (torch.randn(4, 32),)
only_sigmoid = XnnpackPartitioner([SigmoidConfig])
save("chained", lower(exported(Net(torch.sigmoid)), only_sigmoid, XnnpackPartitioner()))
save("plain", lower(exported(Net(running_sum), strict=True)))
save("methods", lower({"a": exported(), "b": exported()}, constant_methods={"size": 4}))
edge = to_edge(exported())
save("wrong", edge.transform([DropRelu()]))
save("steps", edge := edge.to_backend(XnnpackPartitioner()))
save("merged", EdgeProgramManager({"a": edge.exported_program()}))
save("training", to_edge(_export_forward_backward(exported(Net(lambda x: x.square().sum())))))
save("pt2e", lower(program := quantized()))
edge = to_edge(program)
save("integers", edge.transform([QuantizeInputs(edge, [0]), QuantizeOutputs(edge, [0])]))
model = Net().eval()
quantize_(
    model, Int8DynamicActivationIntxWeightConfig(weight_dtype=torch.int4, weight_granularity=PerGroup(32))
)
save("torchao", lower(exported(model)))
save("external", to_edge(exported()), external_constants=True)
export(
    Net().eval(), [X], ExportRecipe.get_recipe(XNNPackRecipeType.PT2E_INT8_DYNAMIC_PER_CHANNEL)
).save_to_pte("recipe")
