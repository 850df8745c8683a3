from lowercheck.config.plan import Edge, Export, Partitioner

LAYERED = """
    allow: top
    timeout: 2m
    max_partitions: 1
    export: {strict: true}
    passes: a:Tidy
    options: {force_fp16: true, operator_blocklist: aten.add.Tensor}
    variants:
      phone: {base: vulkan, allow: variant, timeout: 10, edge: {preserve_ops: aten.linear.default}}
    models:
      m:
        factory: a:b
        targets: [phone, tosa-fp]
        allow: model
        passes: [a:Fold, a:Tidy]
        export: {int32_inputs: true}
        per_target:
          Phone:
            allow: pair
            max_partitions: null
            export: {strict: false}
            edge: {preserve_ops: aten.gelu.default}
            options: {operator_blocklist: aten.mul.Tensor}
"""


def test_lists_add_up_in_order(load):
    phone, tosa = load(LAYERED).pairs
    assert [entry.op for entry in phone.policy.allow] == ["top", "variant", "model", "pair"]
    assert [entry.op for entry in tosa.policy.allow] == ["top", "model"]
    assert phone.pipeline.passes == ("a:Tidy", "a:Fold", "a:Tidy")


def test_mappings_merge_by_key(load):
    phone, tosa = load(LAYERED).pairs
    assert phone.pipeline.export == Export(int32_inputs=True)
    assert tosa.pipeline.export == Export(strict=True, int32_inputs=True)
    assert phone.pipeline.edge == Edge(preserve_ops=("aten.linear.default", "aten.gelu.default"))


def test_the_last_layer_wins(load):
    phone, tosa = load(LAYERED).pairs
    assert (phone.timeout, phone.policy.max_partitions) == (10, None)
    assert (tosa.timeout, tosa.policy.max_partitions) == (120, 1)


def test_a_shared_option_reaches_only_its_backend(load):
    phone, tosa = load(LAYERED).pairs
    assert phone.pipeline.partitioners[0].options == {
        "force_fp16": True,
        "operator_blocklist": ["aten.mul.Tensor"],
    }
    assert tosa.pipeline.partitioners == (Partitioner(backend="tosa", options={"spec": "TOSA-1.0+FP"}),)


def test_a_shared_option_must_reach_a_target(refusal):
    message = refusal("models: {m: {factory: a:b, targets: tosa-fp, options: {force_fp16: true}}}")
    assert message == "1: 'force_fp16' is not an option of any target here: tosa-fp"


def test_a_shared_option_must_not_turn_one_target_into_another(refusal):
    message = refusal("""
        options: {accelerator: ethos-u55-256}
        models: {m: {factory: a:b, targets: [ethos-u55, ethos-u85]}}
    """)
    assert message.startswith("1: this accelerator makes ethos-u55 and ethos-u85 the same")
