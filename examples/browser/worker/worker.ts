// Calls the library away from the page's thread. markeb.js comes before this in the worker's script.
type Library = typeof import("../../../capi/wasm/markeb");
type Markeb = import("../../../capi/wasm/markeb").Markeb;
type Program = import("../../../capi/wasm/markeb").Program;
declare const loadMarkeb: Library["loadMarkeb"];
declare const MarkebError: Library["MarkebError"];

const PROGRESS_INTERVAL_MS = 30;

function reply(message: Reply): void {
  postMessage(message);
}

function makeCalls(markeb: Markeb): Calls {
  let shownAt = -Infinity;
  let last: Program | undefined;
  const text = (bytes: Uint8Array) => new TextDecoder().decode(bytes);

  function onProgress(stage: string, done: number): void {
    if (performance.now() - shownAt < PROGRESS_INTERVAL_MS) return;
    shownAt = performance.now();
    reply({ type: "progress", stage, done });
  }

  function compile({ model, ...config }: Compile, log: string[] = []): Program {
    last?.free();
    last = undefined;
    last = markeb.compile(model, { ...config, onProgress, onLog: (_, message) => log.push(message) });
    return last;
  }

  return {
    library: () => ({
      version: markeb.version,
      options: JSON.parse(markeb.describe("options.json")).options,
      npus: JSON.parse(markeb.describe("targets.json")).npus,
    }),
    sections: (config) => JSON.parse(markeb.describeConfig("sections.json", config)),
    target: (config) => JSON.parse(markeb.describeConfig("target.json", config)).target,
    inspect: ({ model, ...config }) => ({
      report: JSON.parse(markeb.inspect(model, "report.json", config)),
      html: markeb.inspect(model, "report.html", config),
    }),
    compile(request) {
      const log: string[] = [];
      const program = compile(request, log);
      const report: ModelReport = JSON.parse(text(program.artifact("report.json")));
      const extension = report.tflite_micro === null || request.options["no-interpreter"] ? "npz" : "tflite";
      const bytes = program.artifact(`model.${extension}`);
      return { report, html: text(program.artifact("report.html")), extension, bytes, log: log.join("\n") };
    },
    artifact: ({ name, ...request }) => (last ?? compile(request)).artifact(name),
    verify: ({ model, compiled, ...config }) => markeb.verify(model, compiled, { ...config, onProgress }).report as Verdict,
  };
}

const ready = loadMarkeb().then(makeCalls);

onmessage = async ({ data }: MessageEvent<Call>) => {
  try {
    const call = (await ready)[data.name] as (request: unknown) => unknown;
    reply({ type: "done", value: call(data.request) });
  } catch (error) {
    const known = error instanceof MarkebError ? error : undefined;
    reply({ type: "failed", message: known?.message ?? String(error), remedy: known?.remedy, isFatal: !known });
  }
};
