"""What was mined and how it scored, for the terminal and as a page."""
