"""GitHub's side of things: its REST API, its payloads and the commands in comments. No tables."""
