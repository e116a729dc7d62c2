"""A few seeds of differential.py."""

import sys

from differential import main

if __name__ == "__main__":
    sys.exit(main())
