"""The demo. `sample` is its project, and `runtime` the stand-in for Paddle that it uses."""
