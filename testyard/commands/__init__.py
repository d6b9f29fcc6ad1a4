"""One module per group of `testyard` commands."""
