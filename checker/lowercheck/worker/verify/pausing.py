"""Editing an emitted method so that it pauses at some instructions, and Python does their work.

That lets ExecuTorch's runtime run all the rest of a program whose delegates it cannot load: its kernels, its
branches, its buffers and its memory plan. At a pause the method jumps to its end, with the instruction's
arguments among its outputs. Called again, it jumps back to just after that instruction.
"""

import ctypes
import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from executorch.exir import schema
from executorch.exir.scalar_type import ScalarType
from executorch.exir.tensor import get_scalar_type

_ALIGNMENT = 64
_SCRATCH = 1  # the memory that a method's temporaries lie in


class Pause(NamedTuple):
    reads: list[int]  # positions in the method's values
    writes: list[int]
    compute: Callable[[list[Any]], list[Any]]  # from what it reads to what it writes


class Misfit(Exception):
    """A result has no room in the tensor that the program has for it."""


class PausingMethod:
    def __init__(self, plan: schema.ExecutionPlan, pauses: Mapping[int, Pause], *, spread: bool) -> None:
        """`pauses` are by instruction. With `spread`, no two tensors share memory."""
        self._pauses, self._results = pauses, len(plan.outputs)
        self.plan = dataclasses.replace(
            plan,
            values=list(plan.values),
            operators=list(plan.operators),
            outputs=list(plan.outputs),
            non_const_buffer_sizes=[*plan.non_const_buffer_sizes, 0][
                : max(2, len(plan.non_const_buffer_sizes))
            ],
        )
        # The bindings would give an unplanned output new memory after each pause.
        unplanned = {*plan.outputs, *(key for pause in pauses.values() for key in pause.writes)} - {
            *plan.inputs
        }
        for key, value in enumerate(plan.values):
            if isinstance(tensor := value.val, schema.Tensor):
                place, is_external = (
                    tensor.allocation_info,
                    tensor.extra_tensor_info and tensor.extra_tensor_info.location,
                )
                if (spread and place and place.memory_id == _SCRATCH) or (
                    key in unplanned and not (place or tensor.data_buffer_idx or is_external)
                ):
                    size = math.prod(tensor.sizes) * get_scalar_type(tensor.scalar_type).itemsize
                    moved = dataclasses.replace(tensor, allocation_info=_at(self._reserve(size)))
                    self.plan.values[key] = schema.EValue(moved)
        if pauses:
            self._insert_pauses(plan.chains[0])

    def call(self, run: Callable[[list[Any] | None], list[Any]], inputs: list[Any]) -> list[Any]:
        """`run` executes the edited method, with new inputs or with those that it has."""
        given = run(inputs)
        while self._pauses and (index := given[self._results]) >= 0:
            pause, (numbers, *rest) = self._pauses[index], given[self._results + 1 :]
            planned, shown = rest[: len(inputs)], rest[len(inputs) :]
            results = [
                result.clone() if isinstance(result, torch.Tensor) else result  # it may be a view of an input
                for result in pause.compute(shown[: len(pause.reads)])
            ]
            if len(results) != len(pause.writes):
                raise Misfit(f"it gives {len(results)} results where the program expects {len(pause.writes)}")
            passed = []
            for key, place, result in zip(pause.writes, shown[len(pause.reads) :], results, strict=False):
                passed += _written(self.plan.values[key].val, place, result)
            numbers[: len(passed)] = torch.tensor(passed)
            # Since 1.7 each execution copies the inputs in again, over whatever has taken their memory.
            for value, place in zip(inputs, planned, strict=True):
                if isinstance(value, torch.Tensor):
                    ctypes.memmove(value.data_ptr(), place.data_ptr(), value.nbytes)
            given = run(None)
        return given[: self._results]

    def _insert_pauses(self, chain: schema.Chain) -> None:
        """Every instruction keeps its position, by which the runtime names one that fails."""
        pauses, plan = self._pauses, self.plan
        true, false = self._value(schema.Bool(True)), self._value(schema.Bool(False))
        null, paused_at = self._value(schema.Null()), self._value(schema.Int(-1))
        count = 1 + max(
            sum(len(getattr(plan.values[key].val, "sizes", "1")) for key in p.writes) for p in pauses.values()
        )
        start = self._reserve(8 * count)
        numbers = [self._longs(start + 8 * index, 1) for index in range(count)]
        shown = [
            self._value(schema.Null()) for _ in range(max(len(p.reads + p.writes) for p in pauses.values()))
        ]
        plan.outputs += [paused_at, self._longs(start, count), *plan.inputs, *shown]
        code = [instruction.instr_args for instruction in chain.instructions]

        def jump(to: int) -> schema.JumpFalseCall:
            return schema.JumpFalseCall(false, to)

        end, resumptions = jump(0), []
        code += [schema.MoveCall(self._value(schema.Int(-1)), paused_at), end]
        for index, pause in pauses.items():
            running = self._value(schema.Bool(True))
            code[index] = jump(len(code))
            code += map(schema.MoveCall, pause.reads + pause.writes, shown)
            code += [
                schema.MoveCall(self._value(schema.Int(index)), paused_at),
                schema.MoveCall(false, running),
                end,
            ]
            resumptions.append(schema.JumpFalseCall(running, len(code)))
            code.append(schema.MoveCall(true, running))
            passed = iter(numbers)
            for key in pause.writes:
                value = plan.values[key].val
                if not isinstance(value, schema.Tensor):
                    code.append(self._kernel("aten::_local_scalar_dense", "", [next(passed), key]))
                elif value.shape_dynamism != schema.TensorShapeDynamism.STATIC:
                    sizes = [self._value(schema.Int(0)) for _ in value.sizes]
                    code += [
                        self._kernel("aten::_local_scalar_dense", "", [next(passed), each]) for each in sizes
                    ]
                    code.append(
                        self._kernel(
                            "aten::empty", "out", [self._value(schema.IntList(sizes)), null, key, key]
                        )
                    )
            code.append(jump(index + 1))
        code[0], code[len(code) :] = jump(len(code)), [*resumptions, code[0], jump(1)]
        end.destination_instruction = len(code)
        plan.chains = [
            dataclasses.replace(chain, instructions=list(map(schema.Instruction, code)), stacktrace=None)
        ]

    def _value(self, value: schema.KernelTypes) -> int:
        self.plan.values.append(schema.EValue(value))
        return len(self.plan.values) - 1

    def _longs(self, offset: int, count: int) -> int:
        static = schema.TensorShapeDynamism.STATIC
        return self._value(schema.Tensor(ScalarType.LONG, 0, [count], [0], False, 0, 0, _at(offset), static))

    def _kernel(self, name: str, overload: str, args: list[int]) -> schema.KernelCall:
        if (operator := schema.Operator(name, overload)) not in self.plan.operators:
            self.plan.operators.append(operator)
        return schema.KernelCall(self.plan.operators.index(operator), args)

    def _reserve(self, size: int) -> int:
        sizes = self.plan.non_const_buffer_sizes
        offset = -(-sizes[_SCRATCH] // _ALIGNMENT) * _ALIGNMENT
        sizes[_SCRATCH] = offset + max(size, 1)
        return offset


def _at(offset: int) -> schema.AllocationDetails:
    return schema.AllocationDetails(_SCRATCH, offset & 0xFFFFFFFF, offset >> 32)


def _written(planned: schema.KernelTypes, place: Any, result: Any) -> list[int]:
    """Puts `result` in the program's memory, and returns the numbers that the program must be told."""
    if not isinstance(planned, schema.Tensor):
        return [int(result)]
    result, is_static = torch.as_tensor(result), planned.shape_dynamism == schema.TensorShapeDynamism.STATIC
    if is_static and result.numel() == place.numel():  # a backend copies bytes, whatever their shape
        result = result.reshape(place.shape)
    elif is_static or result.dim() != len(planned.sizes) or result.numel() > math.prod(planned.sizes):
        raise Misfit(f"a result of shape {list(result.shape)} does not fit the planned {planned.sizes}")
    if result.numel():
        memory = (ctypes.c_char * (result.numel() * place.itemsize)).from_address(
            place.untyped_storage().data_ptr()
        )
        in_order = result.permute(list(planned.dim_order))
        torch.frombuffer(memory, dtype=place.dtype).view(in_order.shape).copy_(in_order)
    return [] if is_static else list(result.shape)
