"""The read-only page that a station serves, and the words that it shares with CAP."""
