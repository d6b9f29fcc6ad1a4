"""Where a job runs, on the host or in a container, and what it finds there."""
