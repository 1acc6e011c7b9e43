"""The `tilec` command, which hands over to the program beside the library."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "bin", "tilec"), ["tilec", *sys.argv[1:]])


if __name__ == "__main__":
    main()
