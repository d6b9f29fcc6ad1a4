"""Wall-clock timing of kernels, and a table of the results."""

import statistics
import time

import paddle


class Timer:
    def __init__(self):
        self.laps = []
        self._started = None

    def start(self):
        paddle.device.cuda.synchronize()
        self._started = time.perf_counter()

    def stop(self):
        paddle.device.cuda.synchronize()
        self.laps.append(time.perf_counter() - self._started)

    def summary(self, skip=1):
        laps = self.laps[skip:]
        if not laps:
            raise ValueError("nothing was timed after the warm-up")
        spread = statistics.pstdev(laps)
        median = statistics.median(laps)
        return {"median": median, "spread": spread, "laps": len(laps)}


def table(timers):
    lines = []
    width = max(map(len, timers))
    for name, timer in timers.items():
        summary = timer.summary()
        milliseconds = summary["median"] * 1000
        unit = "ms"
        if milliseconds < 1:
            milliseconds *= 1000
            unit = "us"
        lines.append(f"{name:{width}} {milliseconds:8.2f} {unit}")
    return "\n".join(lines)
