"""Deliveries come in and start runs; statuses and comments go out through an outbox."""
