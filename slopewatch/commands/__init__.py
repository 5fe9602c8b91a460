"""One module for each subcommand, with `arguments(parser)` and `run(args)`."""
