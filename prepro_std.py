"""The same as `mt-dnn prepro`."""

import sys

from mt_dnn.cli import main

if __name__ == "__main__":
    sys.exit(main(["prepro", *sys.argv[1:]]))
