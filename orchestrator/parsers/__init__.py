"""Bytes to plain values. No Django."""
