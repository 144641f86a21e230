"""The same as `mt-dnn predict`."""

import sys

from mt_dnn.cli import main

if __name__ == "__main__":
    sys.exit(main(["predict", *sys.argv[1:]]))
