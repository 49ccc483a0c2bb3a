// What passes between the page and its workers. docs/report.md describes the documents.
type Remedy = import("../../capi/wasm/markeb").Remedy;
type OptionValues = Record<string, string>;

interface Config {
  options: OptionValues;
  configFiles: Record<string, Uint8Array>;
}

interface OptionInfo {
  key: string;
  type: "boolean" | "integer" | "size" | "choice" | "text" | "list";
  group: string;
  default: string | null;
  choices: string[];
  min: number | null;
  max: number | null;
  help: string;
}

interface NpuInfo {
  name: string;
  default_system_config: string;
  default_memory_mode: string;
  system_configs: { name: string; memory_modes: string[] }[];
}

interface Sections {
  system_configs: string[];
  memory_modes: string[];
}

interface Target {
  npu: string;
  system_config: string;
  memory_mode: string;
  clock_hz: number;
  fast_memory: string | null;
  arena_cache_size: number | null;
}

interface FrontPoint {
  sram_bytes: number;
  total_sram_bytes: number;
  flash_bytes: number;
  cycles: number;
}

interface ModelReport {
  identifier: string;
  format: "tflite" | "tosa" | "raw" | "pte";
  target: Target | null;
  target_is_assumed: boolean;
  memory: { total_sram_bytes: number; dram_bytes: number; flash_bytes: number; arena_bytes: number };
  tflite_micro: object | null;
  estimate: { cycles: number; cpu_cycles: number; cpu_seconds: number; total_seconds: number };
  operator_counts: { npu: number; cpu: number };
  inputs: { size_bytes: number }[];
  outputs: { size_bytes: number }[];
  segments: object[];
  warnings: string[];
  needs: string[];
  suggestion: { text: string; options: { key: string; value: string }[] } | null;
  plan: { front: FrontPoint[]; flash_budget_bytes: number | null } | null;
}

interface Verdict {
  verdict: "exact" | "wrong" | "unchecked";
  message: string;
}

interface Description {
  report: ModelReport;
  html: string;
}

interface Compile extends Config {
  model: Uint8Array;
}

interface Calls {
  library(request: object): { version: string; options: OptionInfo[]; npus: NpuInfo[] };
  sections(request: Config): Sections;
  target(request: Config): Target;
  inspect(request: Compile): Description;
  compile(request: Compile): Description & { extension: "tflite" | "npz"; bytes: Uint8Array; log: string };
  /** Of the worker's last compile, or else of the same one made again. */
  artifact(request: Compile & { name: string }): Uint8Array;
  verify(request: Compile & { compiled: Uint8Array }): Verdict;
}

type Call = { [Name in keyof Calls]: { name: Name; request: Parameters<Calls[Name]>[0] } }[keyof Calls];

type Reply =
  | { type: "progress"; stage: string; done: number }
  | { type: "done"; value: unknown }
  /** After a failure that is not the library's own, the worker cannot be trusted. */
  | { type: "failed"; message: string; remedy?: Remedy; isFatal: boolean };
