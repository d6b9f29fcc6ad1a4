"""Measures the coverage of a job's Python processes, and writes one report when the job ends.

It runs in the job's own Python, as a copy named `testyard_coverage`. So it uses only the standard
library and coverage.py 5 or later, imports its parts relatively, and keeps to Python 3.8.
"""
