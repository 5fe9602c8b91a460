"""Changes that reach a station from the centre, all of them signed."""
