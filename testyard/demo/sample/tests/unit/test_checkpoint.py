import pytest

from ferrite import checkpoint


def round_trip(path, values):
    checkpoint.save(path / "weights.json", {"dense": values})
    return checkpoint.load(path / "weights.json")["dense"]


def test_round_trip(tmp_path):
    assert round_trip(tmp_path, [0.5, -2.0, 1024.0]) == [0.5, -2.0, 1024.0]


def test_tiny_weights_survive(tmp_path):
    assert round_trip(tmp_path, [3e-5]) == pytest.approx([3e-5], rel=1e-2)
