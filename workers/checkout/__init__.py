"""Commits fetched from the server into a cache, and workspaces made from it."""
