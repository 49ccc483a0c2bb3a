"""The WebAssembly build under Node. browser/ has the page and the report."""

from tests.harness import paths
from tests.harness.hosts import CACHE, assert_same_bytes, execute

WASM = paths.ROOT / "dist" / "wasm"
EXAMPLE = paths.ROOT / "examples" / "node" / "compile.js"

WRAPPER_SCRIPT = """
const assert = require("node:assert");
const { loadMarkeb, MarkebError } = require(process.argv[1]);
loadMarkeb().then((markeb) => {
  const model = require("node:fs").readFileSync(process.argv[2]);
  const program = markeb.compile(model, { options: { threads: 4 } });
  assert.equal(markeb.verify(model, program.artifact("model.tflite")).verdict, "exact");
  assert(program.npuOperatorCount > 0 && program.cpuOperatorCount === 0 && program.constantBytes > 0);
  program.free();
  program.free();
  const fails = (kind, call) => assert.throws(call, (error) => error instanceof MarkebError && error.kind === kind);
  fails("invalid argument", () => program.artifact("model.tflite"));
  fails("invalid model", () => markeb.compile(model.subarray(0, 100)));
  fails("invalid config", () => markeb.compile(model, { configFiles: { "a.ini": "[System_Config.A]\\nspeed=1" } }));
  fails("cancelled", () => markeb.compile(model, { onProgress: () => true }));
  assert.throws(() => markeb.compile(model, { onProgress() { throw new RangeError(); } }), RangeError);
  assert.throws(() => markeb.compile(model, { options: { "sram-budget": 64 } }), ({ remedy, message }) => {
    markeb.compile(model, { options: { [remedy.option]: remedy.needed } }).free();
    return remedy.given === 64 && message.startsWith(remedy.cause) && !remedy.cause.includes("--");
  });
  assert.equal(JSON.parse(markeb.inspect(model, "report.json")).target, null);
  assert.equal(JSON.parse(markeb.describeConfig("target.json")).target.npu, "ethos-u55-256");
  console.log("passed");
});
"""


def test_node_gives_the_same_bytes(tmp_path):
    assert_same_bytes(["node", EXAMPLE, WASM / "markeb.js"], tmp_path)


def test_the_wrapper_verifies_cancels_and_throws():
    assert "passed" in execute("node", "-e", WRAPPER_SCRIPT, WASM / "markeb.js", paths.DEMO)


def test_the_example_fits_the_declared_types():
    modules = CACHE / "node" / "node_modules"
    types = ["--typeRoots", modules / "@types", "--types", "node", "--target", "es2020", "--module", "commonjs"]
    execute(modules / ".bin" / "tsc", "--noEmit", "--strict", "--allowJs", "--checkJs", *types, EXAMPLE)


def test_the_reports_script_fits_its_types():
    flags = "--noEmit --strict --allowJs --checkJs --target es2021 --lib es2021,dom,dom.iterable".split()
    execute(CACHE / "node" / "node_modules" / ".bin" / "tsc", *flags, paths.ROOT / "lib/report/html/report.js")
