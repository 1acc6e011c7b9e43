"""What the codes of tile.h are raised as."""

import itertools
import os
import sys
import traceback
import warnings


class Error(Exception):
    """Any of Tile's errors. One of exactly this class is a bug in Tile, or a lack of memory."""

    __module__ = "tile"


class ProgramError(Error):
    """The source or the module is wrong, or an `assert` failed on the device."""

    __module__ = "tile"


class ArgumentError(Error, ValueError):
    """An argument, a parameter or an option is wrong."""

    __module__ = "tile"


class ReadError(Error, OSError):
    """A file cannot be read."""

    __module__ = "tile"


class DeviceError(Error, RuntimeError):
    """The GPU cannot be used, its driver failed, or the simulator found a fault."""

    __module__ = "tile"


class CompileWarning(UserWarning):
    """One of the compiler's warnings."""

    __module__ = "tile"


BY_CODE = {1: ProgramError, 2: ArgumentError, 3: ReadError, 4: DeviceError, 5: DeviceError, 6: Error}


def warn(message: str) -> None:
    """At the first line on the stack that is not the package's."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    own = itertools.takewhile(lambda file: file.startswith(os.path.dirname(__file__)), files)
    warnings.warn(message.rstrip(), CompileWarning, stacklevel=len(list(own)) + 1)
