import sys

from slopewatch.cli import main

sys.exit(main())
