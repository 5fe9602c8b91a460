"""The SQLite file that holds readings, the audit log, and what is still unsent."""
