"""The server's core. It knows nothing of HTTP."""
