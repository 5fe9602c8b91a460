"""Bytes to measurements, and commands to bytes."""
