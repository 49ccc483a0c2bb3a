"""Where things are."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PYTHON_PACKAGE = ROOT / "capi" / "python"
DEMO = ROOT / "examples" / "demo" / "shapes.tflite"

BUILD = Path(os.environ.get("MARKEB_BUILD_DIR", ROOT / "build")).resolve()
CLI = BUILD / "bin" / "markeb"
LIBRARY = BUILD / "lib" / ("libmarkeb.dylib" if sys.platform == "darwin" else "libmarkeb.so")

SHARED = ROOT.parent / "shared"
NO_SHARED = f"{SHARED} is absent, so the third-party models and streams are not tested"


def shared_models(folder):
    """The names of the .tflite files in "models" or "cases", to parametrise a test that also asks for `shared`."""
    return sorted(path.stem for path in (SHARED / folder).glob("*.tflite")) or [f"all-{folder}"]
