"""What the vendors' tools say about the cards."""
