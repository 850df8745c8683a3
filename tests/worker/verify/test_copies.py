import torch

from lowercheck.worker.observe.recorder import Revision, Track
from lowercheck.worker.observe.snapshot import Snapshotter
from lowercheck.worker.verify.copies import share_copied_weights


def track(*weights):
    root, graph = torch.nn.Module(), torch.fx.Graph()
    for index, weight in enumerate(weights):
        setattr(root, f"w{index}", weight)
    graph.output([graph.get_attr(f"w{index}") for index in range(len(weights))])
    return Track(None, [Revision("export", Snapshotter().take(torch.fx.GraphModule(root, graph)), "export")])


def test_only_weights_with_the_same_bytes_share_memory_and_none_changes():
    original = torch.nn.Parameter(torch.arange(12.0).view(3, 4))
    data = original.detach()
    made = [data.clone(), data.clone().view(3, 1, 1, 4), data.clone()[1:].T, data.T.contiguous(), data + 1]
    copies, before = list(map(torch.nn.Parameter, made)), [each.clone() for each in made]
    share_copied_weights([track(original)], [track(*copies)])
    address = original.untyped_storage().data_ptr()
    assert [each.untyped_storage().data_ptr() == address for each in copies] == [True] * 3 + [False] * 2
    assert all(map(torch.equal, copies, before))
