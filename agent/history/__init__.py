"""The one reader of history files."""
