"""The fleet page, and the metrics beside it."""
