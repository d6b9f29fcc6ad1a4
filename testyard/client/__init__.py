"""The command-line client's side of the REST API."""
