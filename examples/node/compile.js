// node compile.js MARKEB_JS MODEL NPU OUTPUT
// @ts-check
const fs = require("node:fs");
const path = require("node:path");

async function main() {
  const [library, modelPath, npu, outputPath] = process.argv.slice(2);
  /** @type {import("../../capi/wasm/markeb")} */
  const { loadMarkeb } = require(path.resolve(library));
  const markeb = await loadMarkeb();

  const program = markeb.compile(fs.readFileSync(modelPath), {
    options: { "accelerator-config": npu, optimise: "Size" },
    onLog: (level, message) => level === "warning" && console.warn(message),
  });
  try {
    fs.writeFileSync(outputPath, program.artifact("model.tflite"));
    console.log(`arena: ${program.arenaBytes} bytes`);
  } finally {
    program.free();
  }
}

main().catch((error) => {
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
});
