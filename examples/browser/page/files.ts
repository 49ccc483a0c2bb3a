// The files that the user gave, the result of a compile, and the table that compares compiled ones.

interface NamedFile {
  id: number;
  name: string;
  bytes: Uint8Array;
}

interface ModelFile extends NamedFile, Description {
  /** Against the source that is loaded. `key` stands for the settings that gave it. */
  verdict?: Verdict & { key: string };
}

interface Result extends ModelFile {
  request: Compile;
  /** Stands for the settings that gave it. */
  key: string;
  log: string;
}

const LARGEST_FILE_BYTES = 512 << 20;
let lastFileId = 0;

function stemOf(name: string): string {
  return name.replace(/(?<=.)\.[^.]*$/, "");
}

async function readFile(file: File): Promise<NamedFile> {
  if (file.size > LARGEST_FILE_BYTES) throw new Failure("the limit for a file is 512 MiB");
  const content = await file.arrayBuffer().catch(() => {
    throw new Failure("it cannot be read. If it is a folder, give the files in it");
  });
  return { id: ++lastFileId, name: file.name, bytes: new Uint8Array(content) };
}

const COMPARED: [string, (report: ModelReport) => number, (figure: number) => string][] = [
  ["SRAM", ({ memory }) => memory.total_sram_bytes, kibibytes],
  ["DRAM", ({ memory }) => memory.dram_bytes, kibibytes],
  ["Flash", ({ memory }) => memory.flash_bytes, kibibytes],
  ["Estimated time", ({ estimate }) => estimate.total_seconds, milliseconds],
  ["NPU cycles", ({ estimate }) => estimate.cycles, grouped],
  ["Operators on the CPU", ({ operator_counts }) => operator_counts.cpu, grouped],
];

/** One column for each file. The others' figures are also given as multiples of the first's. */
function comparisonOf(files: ModelFile[], titleOf: (file: ModelFile) => string): HTMLElement[] {
  const [first] = files;
  const rows = COMPARED.filter(([, figureOf]) => files.some(({ report }) => figureOf(report) > 0)).map(([title, figureOf, show]) => {
    const cells = files.map(({ report }, index) => {
      const base = figureOf(first.report);
      const ratio = index > 0 && base > 0 ? [element("small", {}, `${(figureOf(report) / base).toFixed(2)}×`)] : [];
      return element("td", {}, show(figureOf(report)), " ", ...ratio);
    });
    return element("tr", {}, element("th", { scope: "row" }, title), ...cells);
  });
  const titles = files.map((file) => element("th", { scope: "col" }, titleOf(file)));
  const table = element("table", {}, element("thead", {}, element("tr", {}, element("td", {}), ...titles)), element("tbody", {}, ...rows));

  const differs = (aspect: (report: ModelReport) => unknown) => new Set(files.map(({ report }) => JSON.stringify(aspect(report)))).size > 1;
  const cautions = [
    differs(({ target }) => [target?.npu, target?.system_config, target?.memory_mode]) &&
      `These are for different targets: ${files.map(({ report }) => describeTarget(report)).join("; ")}.`,
    differs(({ inputs, outputs }) => [inputs, outputs].map((tensors) => tensors.map((tensor) => tensor.size_bytes))) &&
      "Their inputs or outputs differ, so they may not be the same model.",
    differs(({ tflite_micro }) => tflite_micro === null) && "Only some of them count the memory of an interpreter.",
  ];
  return [table, ...cautions.flatMap((text) => (text ? [element("p", { className: "warning" }, text)] : []))];
}
