"""Models that lower cleanly. The comments mark the lines that their faults should name."""

import torch
from torch import nn
from torch.export import Dim


class Net(nn.Module):
    def __init__(self, step=None, **buffers):
        super().__init__()
        self.step, self.head = step, nn.Linear(8, 8)
        for name, value in buffers.items():
            self.register_buffer(name, value)

    def forward(self, *args):
        return self.step(self, *args)


def row():
    return torch.randn(1, 8)


def gain(start=1.0):
    def step(net, x):
        net.gain.copy_(net.gain * 0.9 + x.abs() * 0.1)  # gain
        return net.head(x) * net.gain

    return Net(step, gain=torch.full((1, 8), start)), (row(),)


def gain_from_zero():
    return gain(0.0)


def scratch():
    """Its start value is overwritten before anything reads it."""
    return Net(lambda net, x: net.head(net.last.copy_(x)) + 1, last=torch.ones(1, 8)), (row(),)


def late_alarm():
    def step(net, x):
        return net.head(x) + (net.count.add_(1) > 100)

    return Net(step, count=torch.full((1,), 50.0)), (row(),)


def silent_stream():
    def step(net, x):
        return net.head(net.total.add_(x))  # silent

    return Net(step, total=torch.zeros(1, 8)), (torch.zeros(1, 8),)


class Resettable(Net):
    def feed(self, x):
        return self.total.add_(self.head(x)) * 2

    def reset(self, x):
        self.total.zero_()  # resettable
        return x + 1


class Clearable(Net):
    def feed(self, x):
        self.hidden = self.head(x) + (0 if self.hidden is None else self.hidden)  # clearable
        return self.hidden

    def reset(self, x):
        self.hidden = None
        return x + 1


def _feed_and_reset(model):
    return {
        "methods": {name: {"model": model, "args": (row(),), "method": name} for name in ("feed", "reset")}
    }


def resettable():
    return _feed_and_reset(Resettable(None, total=torch.zeros(1, 8)))


def clearable():
    model = Clearable(None)
    model.hidden = None
    return _feed_and_reset(model)


class Notebook(Net):
    def write(self, x):
        self.notes.add_(self.head(x))  # notebook
        return self.notes * 2

    def read(self, x):
        return self.head(x) + self.notes


class Rewriting(Notebook):
    def read(self, x):
        return self.head(x) + self.notes.add_(0)


def notebook(order=("write", "read"), kind=Notebook):
    model = kind(notes=torch.zeros(1, 8))
    return {"methods": {name: {"model": model, "args": (row(),), "method": name} for name in order}}


def rewritten_notebook():
    return notebook(kind=Rewriting)


def notebook_read_first():
    return notebook(("read", "write"))


class Forgetful(Net):
    def __init__(self, start):
        super().__init__()
        self.hidden = start

    def forward(self, x):
        self.hidden = x if self.hidden is None else self.hidden + x  # attribute
        return self.head(self.hidden)


def attribute():
    return Forgetful(torch.zeros(1, 8)), (row(),)


def attribute_from_none():
    return Forgetful(None), (row(),)


class Memo(Net):
    """Remembers things that change no result."""

    table, calls = None, 0

    def __init__(self):
        super().__init__()
        self.offset = torch.randn(1, 8)

    def forward(self, x):
        self.calls += 1
        if self.table is None:
            self.table = torch.arange(8.0)
        return self.head(x + self.offset) * self.table


def memo():
    return Memo(), (row(),)


def gates():
    def step(net, x, gate):
        first = torch.cond(gate.sum() > 0, lambda v: v * 2, lambda v: v * 3, (x,))
        second = torch.cond(gate.sum() > 1, lambda v: v + 10, lambda v: v + 20, (x,))  # gates
        return net.head(first - second)

    return Net(step), (row(), torch.ones(2))


def gate():
    def step(net, x):
        return torch.cond(
            x.sum() > 0.0, lambda v: v.tanh() * 2, lambda v: v.sigmoid() + 1, (net.head(x) + x,)
        )

    return Net(step), (row(),)


def gate_out_of_reach():
    def step(net, x):
        return torch.cond(
            x.sigmoid().mean() > 2, lambda v: v * 2, lambda v: v + 1, (net.head(x),)
        )  # unreached

    return Net(step), (row(),)


def pixels():
    return nn.Conv2d(3, 4, 3), (torch.randn(8, 8, 3).permute(2, 0, 1).unsqueeze(0),)


def frames(dim=None):
    def step(net, x):
        return net.head(x).relu()  # frames

    return {
        "model": Net(step),
        "args": (torch.randn(3, 8),),
        "dynamic_shapes": (({0: dim or Dim("frames")},),),
    }


def bounded_frames():
    return frames(Dim("frames", min=2, max=16))


def countless_frames():
    return frames(Dim("frames", min=2, max=2_000_000)) | {
        "model": Net(lambda net, x: net.head(x).tile(1, 16))
    }


def tokens():
    """Its range reaches past its table of positions."""

    def step(net, ids):
        return net.head(net.table[ids] + net.table[torch.arange(ids.shape[0])])

    shapes = (({0: Dim("length", min=2, max=40)},),)
    return {
        "model": Net(step, table=torch.randn(24, 8)),
        "args": (torch.tensor([5, 23, 1]),),
        "dynamic_shapes": shapes,
    }


def unrolled():
    model = Net(lambda net, x: net.lstm(x)[0][:, -1])  # unrolled
    model.lstm = nn.LSTM(4, 4, batch_first=True)
    return {"model": model, "args": (torch.randn(1, 3, 4),), "dynamic_shapes": (({1: Dim.AUTO},),)}


def narrow_index():
    def step(net, x, index):
        return net.head(x).gather(1, index)  # narrow_index

    return Net(step), (row(), torch.tensor([[3, 0, 7]], dtype=torch.int32))


def stream():
    def step(net, x):
        net.state.copy_(torch.tanh(net.head(x) + net.state))  # stream
        return net.state * 2

    return Net(step, state=torch.zeros(1, 8)), (row(),)


def rotary():
    return Net(lambda net, x, position: net.head(x) + (x * position).sin()), (row(), torch.zeros(1))


def decode_steps():
    for position in range(3):
        yield row(), torch.tensor([float(position)])
