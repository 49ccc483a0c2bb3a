"""The Rust and Java examples, on the C ABI."""

from tests.harness import paths
from tests.harness.hosts import assert_same_bytes, execute

EXAMPLES = paths.ROOT / "examples"
JNA = "/usr/share/java/jna.jar"


def test_rust(tmp_path):
    libraries = paths.LIBRARY.parent
    source = EXAMPLES / "rust" / "compile.rs"
    execute("rustc", "--edition=2021", "-Dwarnings", source, "-L", libraries, "--out-dir", tmp_path)
    assert_same_bytes([tmp_path / "compile"], tmp_path, env={"LD_LIBRARY_PATH": libraries})


def test_java(tmp_path):
    execute("javac", "-Werror", "-cp", JNA, "-d", tmp_path, EXAMPLES / "java" / "Compile.java")
    search = [f"-Djna.library.path={paths.LIBRARY.parent}", "-cp", f"{JNA}:{tmp_path}"]
    assert_same_bytes(["java", *search, "Compile"], tmp_path)
