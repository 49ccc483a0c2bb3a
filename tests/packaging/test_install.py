from tests.harness import paths
from tests.harness.hosts import assert_usable_prefix, execute


def test_an_installed_tree_works_after_it_is_moved(tmp_path):
    execute("cmake", "--install", paths.BUILD, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    assert "soname: [libmarkeb.so.1]" in execute("readelf", "-d", next(prefix.glob("**/libmarkeb.so")))
    assert_usable_prefix(prefix, tmp_path)
