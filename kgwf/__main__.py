import sys

from kgwf.cli import main

sys.exit(main())
