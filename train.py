"""The same as `mt-dnn train`."""

import sys

from mt_dnn.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
