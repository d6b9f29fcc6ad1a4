"""Every read, bounded, shared by pages and API."""
