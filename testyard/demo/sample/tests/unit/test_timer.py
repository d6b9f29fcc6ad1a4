from ferrite.timer import Timer


def test_each_lap_is_kept():
    timer = Timer()
    for _ in range(3):
        timer.start()
        timer.stop()
    assert len(timer.laps) == 3
