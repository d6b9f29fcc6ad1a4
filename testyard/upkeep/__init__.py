"""Looking after an installation: backups, and checks of its health."""
