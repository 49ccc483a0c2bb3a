import hashlib
import re

from tests.harness import paths


def test_the_manual_has_the_checksum_of_every_model_in_the_benchmark(shared):
    page = (paths.ROOT / "docs" / "benchmark-models.md").read_text()
    listed = dict(re.findall(r"^\| `(\S+)` \|.*\| `([0-9a-f]{64})` \|$", page, re.M))
    models = [*shared.glob("models/*.tflite"), *shared.glob("tosa/*.tosa")]
    assert models
    assert listed == {model.name: hashlib.sha256(model.read_bytes()).hexdigest() for model in models}
