"""What an installer asks of a station: whether it is set up right, and that it be quiet."""
