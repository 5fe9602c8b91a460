"""The command: arguments and printing."""
