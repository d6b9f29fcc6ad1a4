"""Every write, with its transaction."""
