"""What the Python tests share. Importing it points the `markeb` package at the build tree."""

import os
import sys

from tests.harness import paths

os.environ.setdefault("MARKEB_LIBRARY", str(paths.LIBRARY))
if str(paths.PYTHON_PACKAGE) not in sys.path:
    sys.path.insert(0, str(paths.PYTHON_PACKAGE))
