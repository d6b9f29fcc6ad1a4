import pytest

from tests.fault_run import fault_run


@pytest.mark.slow
def test_no_job_is_lost_or_doubled_when_every_part_is_killed():
    summary = fault_run(jobs=30, seed=1, most_rounds=2)
    assert summary["violations"] == []
    assert summary["kills"].keys() == {"agent", "web", "worker", "sweep", "redis", "postgres"}
