"""The release archive needs only the C and C++ runtimes."""

import re
import shutil

import pytest

from tests.harness import paths
from tests.harness.hosts import assert_usable_prefix, execute

RUNTIMES = r"lib(c|m|stdc\+\+|gcc_s|pthread|markeb)\.so|ld-linux"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    shutil.unpack_archive(max((paths.ROOT / "dist").glob("markeb-*-linux-*.tar.gz")), folder)
    (unpacked,) = folder.iterdir()
    return unpacked


def test_it_loads_no_other_library(prefix):
    for file in (prefix / "bin" / "markeb", prefix / "lib" / "libmarkeb.so"):
        needed = re.findall(r"NEEDED.*\[(.*)\]", execute("readelf", "-d", file))
        assert needed and [name for name in needed if not re.match(RUNTIMES, name)] == []


@pytest.mark.parametrize(("library", "table"), [("libmarkeb.so", "--dynamic"), ("libmarkeb.a", "--extern-only")])
def test_no_symbol_can_clash_with_a_host(prefix, library, table):
    listing = execute("nm", table, prefix / "lib" / library)
    defined = re.findall(r"^[0-9a-f]+ . (\S+)", listing, re.MULTILINE)
    assert len(defined) > 20 and [name for name in defined if not name.lower().startswith("markeb_")] == []
    assert "absl" not in listing.lower()


def test_another_project_builds_against_it(prefix, tmp_path):
    assert_usable_prefix(prefix, tmp_path)
