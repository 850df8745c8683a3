"""For each known fault of Vulkan's runtime: a model that has it, and a near miss that does not."""

# ruff: noqa: B008
import torch
from tiny import Varying, constant, ints, rand, weight
from torch import nn
from torch.nn import functional as F

torch.manual_seed(0)
INT4 = {"quantize": {"weights": "int4", "activations": "float"}}
INT8 = {"quantize": {"weights": "int8", "activations": "float"}}
DYNAMIC_INT8 = {"quantize": {"weights": "int8", "activations": "dynamic"}}
HALF = {"options": {"force_fp16": True}}
WIDE = {"options": {"downcast_64_bit": False}}
RESIZED = {"options": {"require_dynamic_shapes": False}}  # or operators stay on the CPU
ALONE = {}  # it depends on what else is in its delegate
IMAGE, ROWS, FRAMES = rand(1, 4, 6, 6), rand(3, 6), Varying(rand(3, 6), 0)
PICTURES, SOUND = Varying(rand(1, 4, 6, 6), 2, 4, 10), Varying(rand(1, 4, 6), 2, 4, 10)


class Holder(nn.Module):
    def __init__(self, table):
        super().__init__()
        self.register_buffer("table", table)


def starting_at(x, start):
    torch._check(start >= 0)
    torch._check(start <= 4)
    return x.narrow(1, start, 2).relu()


def normalized(x):
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-5)


# A model may come with its settings.
PAIRS = {
    "comparison-with-a-number": (
        lambda x=ROWS: (x > 0, x >= 0, x < 0, x <= 0, x != 0),
        lambda x=ROWS, w=weight(6): (x > torch.zeros_like(x), x.relu() - w * (-x).relu()),
    ),
    "logical-not": (
        lambda mask=ROWS > 0: torch.logical_not(mask),
        lambda mask=ROWS > 0: ~mask,
    ),
    "unfused-quantisation": (
        (lambda x=rand(2, 16), linear=nn.Linear(16, 8): linear(x), DYNAMIC_INT8),
        (lambda x=rand(2, 16), linear=nn.Linear(16, 8): linear(x), INT8),
    ),
    "integer-equality": (
        lambda a=ints(3, 6), b=ints(3, 6): a == b,
        lambda a=ints(3, 6), b=ints(3, 6): (a >= b) & (a <= b),
    ),
    "index-into-integers": (
        lambda table=ints(6), at=ints(3): table[at],
        lambda table=ints(6), at=ints(3): table.index_select(0, at),
    ),
    "cast-to-bool": (
        lambda mask=ints(3, 6): mask.bool(),
        lambda mask=ints(3, 6): ~(mask == 0),
    ),
    "size-at-the-border": (
        (lambda x=FRAMES: x.relu().cumsum(0).tanh() + torch.ones(x.shape[0], 1).cumsum(0), ALONE),
        (lambda x=FRAMES: x.relu().cumsum(0).tanh() + x[:, :1].cumsum(0), ALONE),
    ),
    "channels-last": (
        (
            lambda x=IMAGE.contiguous(memory_format=torch.channels_last), conv=nn.Conv2d(4, 4, 3): conv(x),
            ALONE,
        ),
        lambda x=rand(1, 6, 6, 4), conv=nn.Conv2d(4, 4, 3): conv(x.permute(0, 3, 1, 2)).flatten(),
    ),
    "constant-view": (
        lambda x=ROWS, holder=Holder(rand(6, 6)[3:]): x * holder.table,
        lambda x=ROWS, holder=Holder(rand(6, 6)[3:].clone()): x * holder.table,
    ),
    "constant-result": (
        (lambda x=ROWS, scale=weight(3, 6): (x * scale, scale.clone()), ALONE),
        lambda x=ROWS, scale=weight(3, 6): (x * scale, scale * 2),
    ),
    "rank-5": (
        lambda x=rand(1, 2, 2, 3, 4), scale=weight(1, 2, 2, 3, 4): x * scale,
        lambda x=rand(1, 2, 2, 3, 4), scale=weight(2, 2, 3, 4): x * scale,
    ),
    "convolution-short-list": (
        lambda x=IMAGE, conv=nn.Conv2d(4, 4, 3, padding="valid"): conv(x),
        lambda x=IMAGE, conv=nn.Conv2d(4, 4, 3, padding="same"): conv(x),
    ),
    "convolution-computed-weight": (
        lambda x=IMAGE, kernel=weight(4, 4, 3, 3): F.conv2d(x, kernel * 2),
        lambda x=IMAGE, kernel=weight(4, 4, 3, 3): F.conv2d(x * 2, kernel),
    ),
    "convolution-float-groups": (
        (lambda x=IMAGE, conv=nn.Conv2d(4, 4, 3): conv(x.clamp(0.0, 1.0)), ALONE),
        (lambda x=IMAGE, conv=nn.Conv2d(4, 4, 3): conv(x.clamp(0, 1)), ALONE),
    ),
    "depthwise-padded": (
        lambda x=IMAGE, conv=nn.Conv2d(4, 4, 7, padding=3, groups=4): conv(x),
        lambda x=IMAGE, conv=nn.Conv2d(4, 4, 7, groups=4): conv(F.pad(x, [3] * 4)),
    ),
    "depthwise-strided": (
        lambda x=IMAGE, conv=nn.Conv2d(4, 4, 2, stride=2, groups=4): conv(x),
        lambda x=IMAGE, conv=nn.Conv2d(4, 4, 3, stride=2, groups=4): conv(x),
    ),
    "grouped-pointwise": (
        lambda x=rand(1, 8, 4, 4), conv=nn.Conv2d(8, 8, 1, groups=2): conv(x),
        lambda x=rand(1, 8, 4, 4), conv=nn.Conv2d(8, 8, 1, groups=8): conv(x),
    ),
    "narrow-groups": (
        lambda x=IMAGE, conv=nn.Conv2d(4, 8, 3, groups=2): conv(x),
        lambda x=rand(1, 8, 4, 4), conv=nn.Conv2d(8, 8, 3, groups=2): conv(x),
    ),
    "transposed-groups": (
        lambda x=IMAGE, conv=nn.ConvTranspose2d(4, 4, 2, stride=2, groups=2): conv(x),
        lambda x=IMAGE, conv=nn.ConvTranspose2d(4, 4, 2, stride=2): conv(x),
    ),
    "transposed-dilation": (
        lambda x=IMAGE, conv=nn.ConvTranspose2d(4, 4, 2, dilation=2): conv(x),
        lambda x=IMAGE, conv=nn.ConvTranspose2d(4, 4, 3): conv(x),
    ),
    "pointwise-1d-groups": (
        lambda x=rand(1, 4, 6), conv=nn.Conv1d(4, 4, 1, groups=2): conv(x),
        lambda x=rand(1, 4, 6), conv=nn.Conv1d(4, 4, 3, groups=2): conv(x),
    ),
    "pointwise-1d-stride": (
        lambda x=rand(1, 4, 6), conv=nn.Conv1d(4, 4, 1, stride=2): conv(x),
        lambda x=rand(1, 4, 6), conv=nn.Conv1d(4, 4, 1): conv(x[..., ::2]),
    ),
    "pool-short-list": (
        lambda x=IMAGE: F.max_pool2d(x, 2),
        lambda x=IMAGE: F.max_pool2d(x, 2, 2),
    ),
    "pool-float-divisor": (
        (lambda x=IMAGE: F.avg_pool2d(x.clamp(-3.0, 3.0), 2, 2, divisor_override=3), ALONE),
        (lambda x=IMAGE: F.avg_pool2d(x.clamp(-3, 3), 2, 2, divisor_override=3), ALONE),
    ),
    "upsample-to-one-pixel": (
        lambda x=IMAGE: F.interpolate(x, size=1, mode="bilinear", align_corners=True),
        lambda x=IMAGE: F.interpolate(x, size=2, mode="bilinear", align_corners=True),
    ),
    "nearest-uneven": (
        lambda x=IMAGE: F.interpolate(x, size=8),
        lambda x=IMAGE: (F.interpolate(x, size=18), F.interpolate(x, size=3)),
    ),
    "upsample-fractional-size": (
        lambda x=IMAGE: F.interpolate(x, scale_factor=1.25, mode="bilinear"),
        lambda x=IMAGE: F.interpolate(x, size=7, mode="bilinear"),
    ),
    "batch-norm-rank": (
        lambda x=ROWS, norm=nn.BatchNorm1d(6): norm(x),
        lambda x=IMAGE, norm=nn.BatchNorm2d(4): norm(x),
    ),
    "norm-without-weights": (
        lambda x=ROWS, norm=nn.LayerNorm(6, bias=False): norm(x),
        lambda x=ROWS, norm=nn.LayerNorm(6): norm(x),
    ),
    "rms-norm-computed-weight": (
        lambda x=ROWS, scale=weight(6): normalized(x) * (1 + scale),
        lambda x=ROWS, scale=weight(6): normalized(x) * scale,
    ),
    "layer-norm-dimensions": (
        lambda x=IMAGE, norm=nn.LayerNorm([6, 6]): norm(x),
        lambda x=IMAGE, norm=nn.LayerNorm(36): norm(x.flatten(2)),
    ),
    "group-norm-rank": (
        lambda x=rand(1, 4, 6), norm=nn.GroupNorm(2, 4): norm(x),
        lambda x=rand(1, 4, 6), norm=nn.GroupNorm(2, 4): norm(x[..., None])[..., 0],
    ),
    "reduce-dimension-list": (
        lambda x=ROWS: x.sum(None, keepdim=True),
        lambda x=ROWS: x.flatten().sum(0),
    ),
    "reduce-batch": (
        lambda x=rand(2, 3, 4, 5): x.sum(0, keepdim=True),
        lambda x=rand(2, 3, 4, 5): x.permute(1, 2, 3, 0).sum(3, keepdim=True),
    ),
    "reduce-channels-of-a-batch": (
        lambda x=rand(2, 3, 4, 5): x.mean(1, keepdim=True),
        lambda x=rand(1, 3, 4, 5): x.mean(1, keepdim=True),
    ),
    "argmax-not-last": (
        lambda x=ROWS: x.argmax(0, keepdim=True),
        lambda x=ROWS: x.t().argmax(1),
    ),
    "softmax-batch": (
        lambda x=rand(2, 3, 4, 5): x.softmax(1),
        lambda x=rand(1, 3, 4, 5): x.softmax(1),
    ),
    "truncating-division": (
        lambda a=ROWS * 9, b=torch.full((3, 6), 2.0): torch.div(a, b, rounding_mode="trunc"),
        lambda a=ROWS.abs() * 9, b=torch.full((3, 6), 2.0): torch.div(a, b, rounding_mode="trunc"),
    ),
    "division-without-mode": (
        lambda a=ROWS, b=rand(3, 6): torch.div(a, b, rounding_mode=None),
        lambda a=ROWS, b=rand(3, 6): a / b,
    ),
    "integer-floor-division": (
        lambda a=ints(3, 6, low=-9, high=9): a // 2,
        lambda a=ints(3, 6, high=9): a // 2,
    ),
    "power-of-a-negative": (
        lambda base=ROWS, exponent=torch.full((3, 6), 3.0): base**exponent,
        lambda base=ROWS: base**3,
    ),
    "power-without-a-value": (
        lambda base=ROWS: base**0.3,
        lambda base=ROWS.abs(): base**0.3,
    ),
    "two-scalars": (
        lambda x=rand(6): x.sum(0) * 2,
        lambda x=rand(6): x.sum(0, keepdim=True) * 2,
    ),
    "empty-tensor": (
        (lambda x=ROWS: x[:0] * 2, ALONE),
        lambda x=ROWS: x[:1] * 2,
    ),
    "nearly-equal": (
        lambda a=ROWS * 1e-6, b=rand(3, 6) * 1e-6: a == b,
        lambda a=ROWS, b=ROWS.relu(): a == b,
    ),
    "large-integer-fill": (
        lambda x=ints(3, 6): torch.full_like(x, 2**25 + 1) - 2**25 + x,
        lambda x=ints(3, 6): torch.full_like(x, 2**20 + 1) - 2**20 + x,
    ),
    "linear-computed-weight": (
        lambda a=ROWS, b=rand(4, 6): a @ b.T,
        lambda a=ROWS, b=rand(4, 6): torch.bmm(a[None], b[None].mT)[0],
    ),
    "gather-negative-dimension": (
        lambda x=ROWS, at=ints(3, 2): x.gather(-1, at),
        lambda x=ROWS, at=ints(3, 2): x.gather(1, at),
    ),
    "negative-index": (
        lambda x=rand(6).exp(), at=constant(torch.tensor([-1, 2])): x[at],
        lambda x=rand(6), at=constant(torch.tensor([5, 2])): x[at],
    ),
    "embedding-computed-table": (
        lambda at=ints(5), table=rand(4, 6): F.embedding(at, table),
        lambda at=ints(5), table=rand(4, 6): table.index_select(0, at),
    ),
    "embedding-layout": (
        lambda at=ints(1, 4), rows=nn.Embedding(4, 6), conv=nn.Conv1d(4, 3, 1): conv(rows(at)),
        lambda at=ints(1, 4), rows=nn.Embedding(4, 6), conv=nn.Conv1d(4, 3, 3): conv(rows(at)),
    ),
    "item-of-a-computed-tensor": (
        (lambda x=ROWS, at=torch.tensor([2]): starting_at(x, (at + 1)[0].item()), ALONE),
        (lambda x=ROWS, at=torch.tensor([2]): starting_at(x, at[0].item() + 1), ALONE),
    ),
    "slice-before-the-start": (
        lambda x=ROWS: x[:, -8:4] * 2,
        lambda x=ROWS: x[:, -6:4] * 2,
    ),
    "int4-single-row": (
        (lambda x=rand(1, 16), linear=nn.Linear(16, 8): linear(x), INT4),
        (lambda x=rand(1, 16), linear=nn.Linear(16, 8): linear(x), INT8),
    ),
    "int4-features": (
        (lambda x=rand(2, 16), linear=nn.Linear(16, 10): linear(x), INT4),
        (lambda x=rand(2, 12), linear=nn.Linear(12, 16): linear(x), INT4),
    ),
    "int4-last-outputs": (
        (lambda x=rand(2, 16), linear=nn.Linear(16, 12): linear(x), INT4),
        (lambda x=rand(2, 16), linear=nn.Linear(16, 8): linear(x), INT4),
    ),
    "quantised-float16": (
        (lambda x=rand(2, 16), linear=nn.Linear(16, 8): linear(x), INT8 | HALF),
        (lambda x=rand(2, 16), linear=nn.Linear(16, 8): linear(x), INT8),
    ),
    "dynamic-split": (
        (
            lambda x=Varying(rand(1, 3, 6), 1), linear=nn.Linear(6, 6): torch.mul(
                *linear(x).split([3, 3], 2)
            ),
            RESIZED,
        ),
        (lambda x=FRAMES: x[:, :3] * x[:, 3:], RESIZED),
    ),
    "dynamic-embedding": (
        (lambda at=Varying(ints(1, 3), 1), rows=nn.Embedding(4, 6): rows(at.flip(1)), RESIZED),
        (lambda at=Varying(ints(1, 3), 1), rows=nn.Embedding(4, 6): rows(at), RESIZED),
    ),
    "dynamic-slice-past-the-end": (
        (lambda x=FRAMES: x[:, 2:20] * 2, RESIZED),
        (lambda x=FRAMES: x[:, 2:] * 2, RESIZED),
    ),
    "dynamic-convolution-edge": (
        (lambda x=SOUND, conv=nn.Conv1d(4, 4, 3, padding=1): conv(x), RESIZED),
        (lambda x=SOUND, conv=nn.Conv1d(4, 4, 3): conv(F.pad(x, [1, 1])), RESIZED),
    ),
    "dynamic-fractional-range": (
        (lambda x=FRAMES: torch.arange(0, x.shape[0], 0.5), RESIZED | ALONE),
        (lambda x=FRAMES: torch.arange(x.shape[0] * 2) * 0.5, RESIZED | ALONE),
    ),
    "dynamic-padding": (
        (lambda x=FRAMES: F.pad(x, [0, 0, 0, 16 - x.shape[0]]), RESIZED | ALONE),
        (lambda x=FRAMES: F.pad(x, [0, 0, 0, 16])[:16], RESIZED),
    ),
    "dynamic-negative-permute": (
        (lambda x=FRAMES: x.permute(-1, 0), RESIZED),
        (lambda x=FRAMES: x.permute(1, 0), RESIZED),
    ),
    "dynamic-upsample-to-a-size": (
        (lambda x=PICTURES: F.interpolate(x, size=(x.shape[2] * 2, 12)), RESIZED | ALONE),
        (lambda x=PICTURES: F.interpolate(x, scale_factor=2), RESIZED),
    ),
    "int64": (
        (lambda a=ints(3, 6): a * a, WIDE),
        (lambda a=ints(3, 6).int(): a * a, WIDE),
    ),
    "rank-9": (
        lambda x=rand(2, *[1] * 7, 2): x * x,
        lambda x=rand(2, *[1] * 6, 2): x * x,
    ),
    "pool-negative-divisor": (
        lambda x=IMAGE: F.avg_pool2d(x, 2, 2, divisor_override=-7),
        lambda x=IMAGE: -F.avg_pool2d(x, 2, 2, divisor_override=7),
    ),
    "rms-norm-broadcast-weight": (
        lambda x=ROWS, scale=weight(1): normalized(x) * scale,
        lambda x=ROWS, scale=weight(1, 6): normalized(x) * scale,
    ),
    "group-norm-far-from-zero": (
        lambda x=IMAGE + 3000, norm=nn.GroupNorm(2, 4): norm(x),
        lambda x=IMAGE + 3, norm=nn.GroupNorm(2, 4): norm(x),
    ),
    "reduce-a-scalar": (
        lambda x=torch.tensor(1.5): x.sum(0, keepdim=True),
        lambda x=rand(1): x.sum(0, keepdim=True),
    ),
    "softmax-far-below-zero": (
        lambda x=ROWS - 200: x.softmax(0),
        lambda x=rand(4, 6) - 200: x.softmax(0),
    ),
    "integer-power": (
        lambda a=torch.arange(3, 9), b=torch.full((6,), 2): a**b,
        lambda a=torch.arange(3, 9): a * a,
    ),
    "large-integer-sum": (
        lambda a=ints(3, 6, low=2**25, high=2**26): (a + 1) - a,
        lambda a=ints(3, 6, low=2**20, high=2**21): (a + 1) - a,
    ),
    "implicit-cast": (
        lambda a=ints(3, 6): a.clamp(0.5, 2.5),
        lambda a=ints(3, 6): a.float().clamp(0.5, 2.5),
    ),
    "spare-elements": (
        lambda x=ROWS.exp(), linear=nn.Linear(6, 3): linear(x.rsqrt()),
        lambda x=ROWS.exp(), linear=nn.Linear(6, 3): linear((x + 1e-6).rsqrt()),
    ),
    "spare-channels": (
        lambda x=rand(1, 3, 4, 4).exp(), conv=nn.Conv2d(3, 2, 3): conv(x.rsqrt()),
        lambda x=IMAGE.exp(), conv=nn.Conv2d(4, 2, 3): conv(x.rsqrt()),
    ),
    "addmm-constant-left": (
        lambda a=weight(4, 3), b=ROWS, c=rand(6): torch.addmm(c, a, b),
        lambda a=weight(4, 3), b=ROWS, c=rand(6): a @ b + c,
    ),
    "dynamic-slice-from-the-end": (
        (lambda x=FRAMES: x[:, 6:].sum(-1), RESIZED),
        (lambda x=FRAMES: x[:, 5:].sum(-1), RESIZED),
    ),
    "dynamic-squeeze-first": (
        (lambda x=SOUND: x.squeeze(0).relu(), RESIZED),
        (lambda x=SOUND: x[0].relu(), RESIZED),
    ),
    "dynamic-squeeze-negative": (
        (lambda x=Varying(rand(3, 6, 1), 0): x.squeeze(-1).sum(-1), RESIZED),
        (lambda x=Varying(rand(3, 6, 1), 0): x.squeeze(2).sum(-1), RESIZED),
    ),
    "dynamic-where-ranks": (
        (lambda x=FRAMES, mask=rand(6) > 0: x.masked_fill(mask, 0.5), RESIZED),
        (lambda x=FRAMES, mask=rand(6) > 0: x.masked_fill(mask[None], 0.5), RESIZED),
    ),
    "dynamic-upsample-ratio": (
        (lambda x=PICTURES: F.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True), RESIZED),
        (lambda x=PICTURES: F.interpolate(x, scale_factor=2, mode="bilinear"), RESIZED),
    ),
}


def case(name, is_faulty):
    """Its function, and its settings if it needs a program of its own."""
    found = PAIRS[name][not is_faulty]
    return found if isinstance(found, tuple) else (found, None)
