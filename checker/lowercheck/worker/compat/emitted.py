"""The parts of an emitted program that ExecuTorch keeps to itself."""

import dataclasses
import hashlib
from collections.abc import Iterator
from types import SimpleNamespace
from typing import TypeAlias

from executorch.exir import ExecutorchProgramManager
from executorch.exir._serialize._cord import Cord
from executorch.exir._serialize._named_data_store import NamedDataStoreOutput
from executorch.exir._serialize._program import PTEFile, serialize_pte_binary
from executorch.exir._serialize.data_serializer import DataPayload
from executorch.exir.schema import Program

Content: TypeAlias = Cord


def content(manager: ExecutorchProgramManager) -> Content:
    """Its .pte in pieces. Joining them, as `buffer` does, copies all the weights."""
    return manager._pte_data


def size_and_digest(manager: ExecutorchProgramManager) -> tuple[int, str]:
    hasher = hashlib.sha256()
    content(manager).write_to_file(SimpleNamespace(write=hasher.update))
    return len(content(manager)), hasher.hexdigest()


def external_weights(manager: ExecutorchProgramManager) -> bytes | None:
    """Its .ptd files as one, which is all that the runtime's bindings take."""
    files, serializer = list(manager._tensor_data.values()), manager._data_serializer
    if len(files) < 2:
        return bytes(files[0]) if files else None
    buffers, entries = list[bytes](), {}
    for payload in map(serializer.deserialize, files):
        for key, entry in payload.named_data.items():
            entries[key] = dataclasses.replace(entry, buffer_index=len(buffers))
            buffers.append(payload.buffers[entry.buffer_index])
    return bytes(serializer.serialize(DataPayload(buffers, entries)))


def data_files(manager: ExecutorchProgramManager) -> Iterator[tuple[str, bytes]]:
    return ((name.removesuffix(".ptd") + ".ptd", bytes(cord)) for name, cord in manager._tensor_data.items())


def serialized(manager: ExecutorchProgramManager, program: Program) -> Content:
    """`program`, an edited copy of the manager's, with the manager's data."""
    named, has_delegates = manager._named_data, bool(program.backend_delegate_data)
    kept = (
        has_delegates and named and named.pte_data and NamedDataStoreOutput(named.buffers, named.pte_data, {})
    )
    file = PTEFile(program, manager._emitter_output.mutable_data, kept or None)
    return serialize_pte_binary(file, extract_delegate_segments=True)
