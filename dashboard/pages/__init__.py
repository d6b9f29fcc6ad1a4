"""Server-rendered pages, as plain function views."""
