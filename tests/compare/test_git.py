from lowercheck.compare.git import head_commit, repository_root


def test_outside_a_repository(tmp_path):
    assert repository_root(tmp_path) is None
    assert head_commit(tmp_path) is None


def test_before_the_first_commit(repo):
    assert (repository_root(repo.config), head_commit(repo.config)) == (repo.root, None)


def test_a_linked_work_tree_has_its_own_root_and_head(repo, tmp_path, monkeypatch):
    first = repo.commit({"a/b.txt": ""})
    repo.commit()
    repo.git("worktree", "add", "--detach", tmp_path / "linked", first)
    monkeypatch.setenv("GIT_DIR", str(repo.root / ".git"))
    inside = tmp_path / "linked" / "a" / "b.txt"
    assert (repository_root(inside), head_commit(inside)) == (tmp_path.resolve() / "linked", first)


def test_without_git(repo, monkeypatch):
    repo.commit()
    monkeypatch.setenv("PATH", "")
    assert (repository_root(repo.root), head_commit(repo.root)) == (repo.root, None)
