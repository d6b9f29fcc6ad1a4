"""The public REST API, a file per resource."""
