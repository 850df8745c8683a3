import pytest

from lowercheck.policy.rewrites import kind_of
from lowercheck.results import Rewrite

REMOVES = {"removed": {"a": 1}}


REPLACES = REMOVES | {"added": {"b": 1}}


@pytest.mark.parametrize(
    ("name", "fields", "kind"),
    [
        ("Tidy", {"team": True, "stage": "emit"}, "yours"),
        ("rms_norm", {"kind": "pattern"}, "fusion"),
        ("FuseBatchNormPass", REMOVES, "fusion"),
        ("FuseViewCopyTransform", REMOVES, "housekeeping"),
        ("FuseConstantArgsPass", REMOVES, "housekeeping"),
        ("DecomposeLstmPass", REPLACES | {"stage": "quantize"}, "decomposition"),
        ("DecomposeMaxPool2dPass", {"changed": {"arguments": 1}}, "housekeeping"),
        ("RewriteConvPass", REPLACES, "replacement"),
        ("run_decompositions", REPLACES, "housekeeping"),
        ("convert_pt2e", REPLACES, "housekeeping"),
        ("MemoryFormatOpsPass", REPLACES | {"inside": "to_edge"}, "housekeeping"),
        ("EdgeToBackendOpsPass", REPLACES | {"stage": "emit"}, "housekeeping"),
    ],
)
def test_kinds(name, fields, kind):
    assert kind_of(Rewrite(name=name, **fields)) == kind
