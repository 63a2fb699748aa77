"""`sparkauc evaluate` as a job for spark-submit. It takes the same arguments."""

import sys

from sparkauc.cli.main import main

sys.exit(main(["evaluate", *sys.argv[1:]]))
