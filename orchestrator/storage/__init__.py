"""Files under the data folder: logs and raw reports."""
