"""Runs the whole product on one machine: its services, its processes and its home."""
