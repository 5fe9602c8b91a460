"""From measurements to a verdict. No I/O and no threads; time is an argument."""
