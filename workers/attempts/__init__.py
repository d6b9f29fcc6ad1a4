"""One attempt on this node, from the confirmed lease to the delivered result."""
