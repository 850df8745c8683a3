"""Nearby arguments, against the real ExecuTorch."""


def offered(explainer):
    explainer.find_fixes(300)
    return explainer.explanations[0].fixes.offered


def test_making_the_edit_gives_the_stated_effect(repo, explainer, shown):
    found = explainer("return x.tanh().sum(1).tanh()", "vulkan", example="torch.rand(2, 4, 8)")
    best, line = offered(found)[0], repo.line_of("secret_models.py", ".sum(1)")
    assert best.remedies == [f"keepdim=True for sum at secret_models.py:{line}"]
    assert (best.changes_numbers, best.paste, best.result.output_shift) == (False, None, 0)
    assert "squeeze the kept axes" in shown(found)

    repo.edit("secret_models.py", ".sum(1)", ".sum(1, keepdim=True).squeeze(1)")
    after = repo.check_one()
    assert (found.explanations[0].result.partitions, after.partitions, after.status) == (2, 1, "pass")
    assert (best.result.partitions, best.result.status) == (1, "pass")


def test_an_edit_that_changes_the_numbers_is_marked(explainer, shown):
    body = "return F.interpolate(self.secret_conv(x), scale_factor=2, mode='bilinear', align_corners=True)"
    found = explainer(body, "ethos-u55", example="torch.rand(1, 4, 4, 4)")
    edited = [fix for fix in offered(found) if fix.edits]
    assert edited
    assert all(fix.changes_numbers and fix.result.output_shift > 0.01 for fix in edited)
    assert all(fix.result.status == "pass" for fix in edited)
    assert "(changes the numbers)" in shown(found)
