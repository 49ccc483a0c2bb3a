// Compiles away from the page's thread. markeb.js comes before this in the worker's script.
const PROGRESS_INTERVAL_MS = 30;

function compile(markeb, { model, options }) {
  let shownAt = -Infinity;
  const program = markeb.compile(model, {
    options,
    onProgress(stage, done) {
      if (performance.now() - shownAt < PROGRESS_INTERVAL_MS) return;
      shownAt = performance.now();
      postMessage({ type: "progress", stage, done });
    },
  });
  try {
    // Only a TFLite model becomes a .tflite file again.
    const extension = new TextDecoder().decode(model.subarray(4, 8)) === "TFL3" ? "tflite" : "npz";
    const { arenaBytes, fastBytes, npuOperatorCount, cpuOperatorCount } = program;
    postMessage({
      type: "done",
      extension,
      file: program.artifact(`model.${extension}`),
      report: new TextDecoder().decode(program.artifact("report.html")),
      arenaBytes, fastBytes, npuOperatorCount, cpuOperatorCount,
    });
  } finally {
    program.free();
  }
}

const fail = (error) => postMessage({ type: "failed", message: error.message ?? String(error) });
const loading = loadMarkeb();
loading.then((markeb) => postMessage({ type: "ready", targets: JSON.parse(markeb.describe("targets.json")) }), fail);
onmessage = ({ data }) => loading.then((markeb) => compile(markeb, data)).catch(fail);
