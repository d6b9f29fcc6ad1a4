"""All HTTP: pages, the REST API and the agents' API."""
