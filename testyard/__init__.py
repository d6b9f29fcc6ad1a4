"""The command line, the launcher, the settings and the demo."""
