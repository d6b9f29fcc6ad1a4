"""Wall-clock timing of kernels."""

import time


class Timer:
    def __init__(self):
        self.laps = []
        self._started = None

    def start(self):
        self._started = time.perf_counter()

    def stop(self):
        self.laps.append(time.perf_counter() - self._started)
