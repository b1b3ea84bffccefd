"""`python -m fastforest`."""

import sys

from fastforest._cli import main

if __name__ == "__main__":
    sys.exit(main())
