"""The wording goes by the names of real passes, so one test reads a real lowering."""

import pytest
from tests.report.rendered import github

from lowercheck.report.html import render_html
from lowercheck.report.markdown import render_markdown
from lowercheck.report.rewrites import notable_names
from lowercheck.report.terminal import render_text

MODEL = """
import torch

class Ranker(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(2, 2, 1)

    def forward(self, x):
        return torch.nn.functional.relu6(self.conv(x)).flatten(1).topk(2).values

def build():
    return Ranker(), (torch.randn(1, 2, 2, 2),)
"""


@pytest.mark.every_release
def test_every_format_gives_the_line_and_leads_with_the_fusion(repo):
    repo.write("ranker.py", MODEL)
    pair = repo.check_one(
        "{targets: [vulkan], models: {ranker: {factory: 'ranker.py:build'}}}", all_passes=True
    )
    (fusion,) = notable_names(pair.rewrites)
    assert len(pair.rewrites) > 3 and fusion in ("FuseClampPass", "conv2d_with_epilogue")  # from 1.7
    report = repo.report
    for text in (render_text(report), github(render_markdown(report)).text, render_html(report)):
        assert f"ranker.py:{repo.line_of('ranker.py', 'topk')}" in text
        assert "aten.topk.default" in text and ("fused once" in text or fusion in text)
