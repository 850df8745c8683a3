"""Freeing the copies of the weights that the backends worked on, before the check needs the memory."""

from collections.abc import Iterable

import torch

from lowercheck.worker import memory
from lowercheck.worker.graphs import tensor_digest
from lowercheck.worker.observe.recorder import Track


def share_copied_weights(methods: Iterable[Track], partitions: Iterable[Track]) -> None:
    """No pass is left to run, so weights with the same bytes can share memory, whatever their shapes."""
    originals, copies = _by_storage(methods), _by_storage(partitions)
    sizes = {weights[0].untyped_storage().nbytes() for weights in copies.values()}
    storages = (weights[0].untyped_storage() for weights in originals.values())
    by_content = {_digest(storage): storage for storage in storages if storage.nbytes() in sizes}
    for address, weights in copies.items():
        if address not in originals and (same := by_content.get(_digest(weights[0].untyped_storage()))):
            for weight in weights:
                layout = weight.storage_offset(), weight.shape, weight.stride()
                weight.data = weight.new_empty(0).set_(same, *layout)
    memory.give_back()


def _by_storage(tracks: Iterable[Track]) -> dict[int, list[torch.Tensor]]:
    """The weights of all their graphs, by the address of their memory."""
    targets = (op.target for track in tracks for each in track.revisions for op in each.snapshot.ops)
    found: dict[int, list[torch.Tensor]] = {}
    for weight in {target for target in targets if type(target) is torch.nn.Parameter}:
        if weight.layout == torch.strided and not (weight.is_meta or weight.is_quantized):
            found.setdefault(weight.untyped_storage().data_ptr(), []).append(weight)
    return found


def _digest(storage: torch.UntypedStorage) -> str:
    return tensor_digest(torch.empty(0, dtype=torch.uint8).set_(storage))
