/** Instantiates the compiler. Its calls are synchronous, so make them in a worker to keep an interface alive. */
export function loadMarkeb(): Promise<Markeb>;

/** The command line's flags without their dashes, such as `{"accelerator-config": "ethos-u55-128"}`. */
export type Options = Record<string, string | number | boolean>;

export interface Settings {
  options?: Options;
  /** The content of Vela .ini files, by name. */
  configFiles?: Record<string, string | Uint8Array>;
  /** `done` is the share of `stage` that is done. Return true to cancel. */
  onProgress?: (stage: string, done: number) => boolean | void;
  onLog?: (level: "debug" | "info" | "warning", message: string) => void;
}

export interface Markeb {
  readonly version: string;
  describe(topic: "options.json" | "targets.json" | "operators.md"): string;
  /** The memories that a compile with these settings would use, or the sections of their files. */
  describeConfig(topic: "target.json" | "sections.json", settings?: Settings): string;
  /** Describes a source model, or a compiled file from any compiler. */
  inspect(model: Uint8Array, topic: "report.json" | "report.html" | "commands.txt", settings?: Settings): string;
  compile(model: Uint8Array, settings?: Settings): Program;
  /**
   * Runs both models on `inputs` and then on inputs of its own, and compares them. `inputs` holds any number of sets,
   * one after another, each with the dense bytes of every input of `original`.
   */
  verify(original: Uint8Array, compiled: Uint8Array, settings?: Settings & { inputs?: Uint8Array[] }): Verification;
}

/** Holds memory until it is freed. */
export interface Program {
  readonly npuOperatorCount: number;
  readonly cpuOperatorCount: number;
  readonly constantBytes: number;
  readonly arenaBytes: number;
  readonly fastBytes: number;
  /** One of the results that markeb.h lists, such as "model.tflite", "report.json" or "report.html". */
  artifact(name: string): Uint8Array;
  free(): void;
}

export interface Verification {
  verdict: "exact" | "wrong" | "unchecked";
  report: unknown;
}

export type ErrorKind =
  | "invalid argument"
  | "invalid model"
  | "invalid config"
  | "unsupported"
  | "over budget"
  | "limit exceeded"
  | "cancelled"
  | "out of memory"
  | "internal";

/** The value of an option that would end a failure, for advice in your own words. */
export interface Remedy {
  /** The message, less its advice about `option`. */
  cause: string;
  option: string;
  given: number;
  needed: number;
}

export class MarkebError extends Error {
  readonly kind: ErrorKind;
  readonly remedy?: Remedy;
}
