"""The pytest plugin that the agent injects into jobs.

It runs in the job's own Python, as a copy named `testyard_pytest`. So it uses only the standard
library and pytest's own dependencies, imports its parts relatively, and keeps to Python 3.8.
"""
