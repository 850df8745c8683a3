import pytest

from lowercheck.run import capacity


@pytest.mark.parametrize(
    "files",
    [
        {
            "cpu.max": "50000 100000",
            "memory.max": "1000",
            "memory.current": "700",
            "memory.stat": "inactive_file 100",
        },
        {
            "cpu/cpu.cfs_quota_us": "100000",
            "cpu/cpu.cfs_period_us": "100000",
            "memory/memory.limit_in_bytes": "1000",
            "memory/memory.usage_in_bytes": "600",
        },
    ],
)
def test_a_containers_limits_count(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (capacity.cores(tmp_path), capacity.free_memory(tmp_path)) == (1, 400)
