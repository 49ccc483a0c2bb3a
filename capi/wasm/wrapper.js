
// markeb.h for JavaScript; markeb.d.ts describes it. This follows Emscripten's loader in one file, which works both as
// a CommonJS module and as a classic script.
const { loadMarkeb, MarkebError } = (() => {
  "use strict";

  const ERROR_KINDS = ["invalid argument", "invalid model", "invalid config", "unsupported", "over budget",
    "limit exceeded", "cancelled", "out of memory", "internal"];
  const HOOKS_BYTES = 20;
  const ERROR_INFO_BYTES = 32;
  const PROGRAM_INFO_BYTES = 72;
  const encoder = new TextEncoder();
  const decoder = new TextDecoder();

  class MarkebError extends Error {
    constructor(kind, message, remedy) {
      super(message);
      this.name = "MarkebError";
      this.kind = kind;
      this.remedy = remedy;
    }
  }

  // What one call takes from the module, given back when the call ends. Memory may move at any allocation, so no view
  // of it is kept.
  class Scope {
    static run(wasm, body) {
      const scope = new Scope(wasm);
      try {
        return body(scope);
      } finally {
        for (const release of scope.releases.reverse()) release();
      }
    }

    constructor(wasm) {
      this.wasm = wasm;
      this.releases = [];
      this.thrown = [];
    }

    get view() {
      return new DataView(this.wasm.HEAPU8.buffer);
    }

    text(pointer) {
      return decoder.decode(this.wasm.HEAPU8.subarray(pointer, this.wasm.HEAPU8.indexOf(0, pointer)));
    }

    zeros(size) {
      const pointer = this.wasm._malloc(size);
      if (pointer === 0) throw new MarkebError("out of memory", `cannot allocate ${size} bytes`);
      this.releases.push(() => this.wasm._free(pointer));
      this.wasm.HEAPU8.fill(0, pointer, pointer + size);
      return pointer;
    }

    struct(size) {
      const pointer = this.zeros(size);
      this.view.setUint32(pointer, size, true);
      return pointer;
    }

    // Returns the pointer and the size. A NUL follows the data.
    copy(data) {
      const bytes = typeof data === "string" ? encoder.encode(data) : data;
      if (!ArrayBuffer.isView(bytes) || bytes.BYTES_PER_ELEMENT !== 1) {
        throw new MarkebError("invalid argument", "expected a Uint8Array");
      }
      const pointer = this.zeros(bytes.length + 1);
      this.wasm.HEAPU8.set(bytes, pointer);
      return [pointer, bytes.length];
    }

    // An array of markeb_bytes, and its length.
    list(items) {
      const words = items.flatMap((item) => this.copy(item));
      const pointer = this.zeros(4 * words.length + 4);
      words.forEach((word, index) => this.view.setUint32(pointer + 4 * index, word, true));
      return [pointer, items.length];
    }

    string(value) {
      return this.copy(String(value))[0];
    }

    call(name, ...args) {
      const error = this.wasm[`_markeb_${name}`](...args);
      if (error === 0) return;
      const kind = ERROR_KINDS[this.wasm._markeb_error_code(error) - 1] ?? "internal";
      const message = this.text(this.wasm._markeb_error_message(error));
      this.own("error", error);
      throw this.thrown.length > 0 ? this.thrown[0] : new MarkebError(kind, message, this.remedy(error));
    }

    remedy(error) {
      const info = this.struct(ERROR_INFO_BYTES);
      this.call("error_get_info", error, info);
      const [cause, option] = [4, 8].map((offset) => this.text(this.view.getUint32(info + offset, true)));
      const [given, needed] = [16, 24].map((offset) => Number(this.view.getBigInt64(info + offset, true)));
      return option === "" ? undefined : { cause, option, given, needed };
    }

    // The handle that the function gives through its last parameter.
    make(name, ...args) {
      const out = this.zeros(4);
      this.call(name, ...args, out);
      return this.view.getUint32(out, true);
    }

    own(type, handle) {
      this.releases.push(() => this.wasm[`_markeb_${type}_free`](handle));
      return handle;
    }

    blob(name, ...args) {
      const blob = this.own("blob", this.make(name, ...args));
      const data = this.wasm._markeb_blob_data(blob);
      return this.wasm.HEAPU8.slice(data, data + this.wasm._markeb_blob_size(blob));
    }

    model(bytes) {
      return this.own("model", this.make("model_load", ...this.copy(bytes)));
    }

    config({ options = {}, configFiles = {} }) {
      const config = this.own("config", this.make("config_create", 0));
      for (const [name, content] of Object.entries(configFiles)) {
        this.call("config_add_file", config, this.string(name), ...this.copy(content));
      }
      for (const [key, value] of Object.entries(options)) {
        this.call("config_set", config, this.string(key), this.string(value));
      }
      return config;
    }

    // An exception must not pass through the library: it cancels the call, which then throws it.
    hook(signature, callback) {
      const pointer = this.wasm.addFunction((userData, ...args) => {
        try {
          return this.thrown.length > 0 || callback(...args) === true ? 1 : 0;
        } catch (exception) {
          this.thrown.push(exception);
          return 1;
        }
      }, signature);
      this.releases.push(() => this.wasm.removeFunction(pointer));
      return pointer;
    }

    hooks({ onLog, onProgress }) {
      const levels = ["debug", "info"];
      const log = this.hook("viii", (level, message) => onLog?.(levels[level] ?? "warning", this.text(message)));
      const progress = this.hook("iiid", (stage, done) => onProgress?.(this.text(stage), done));
      const hooks = this.struct(HOOKS_BYTES);
      this.view.setUint32(hooks + 8, log, true);
      this.view.setUint32(hooks + 12, progress, true);
      return hooks;
    }
  }

  function wrapProgram(scope, handle) {
    const wasm = scope.wasm;
    const info = scope.struct(PROGRAM_INFO_BYTES);
    scope.call("program_get_info", handle, info);
    const bytesAt = (offset) => Number(scope.view.getBigInt64(info + offset, true));
    return {
      npuOperatorCount: scope.view.getUint32(info + 20, true),
      cpuOperatorCount: scope.view.getUint32(info + 24, true),
      constantBytes: bytesAt(32),
      arenaBytes: bytesAt(40),
      fastBytes: bytesAt(48),
      artifact: (name) => Scope.run(wasm, (inner) => inner.blob("program_artifact", handle, inner.string(name))),
      free() {
        wasm._markeb_program_free(handle);
        handle = 0;
      },
    };
  }

  async function loadMarkeb() {
    const wasm = await instantiateMarkeb();
    return {
      version: Scope.run(wasm, (scope) => scope.text(wasm._markeb_version())),
      describe: (topic) => Scope.run(wasm, (scope) => decoder.decode(scope.blob("describe", scope.string(topic)))),
      describeConfig: (topic, settings = {}) => Scope.run(wasm, (scope) =>
        decoder.decode(scope.blob("config_describe", scope.config(settings), scope.string(topic)))),
      inspect: (model, topic, settings = {}) => Scope.run(wasm, (scope) => decoder.decode(
        scope.blob("inspect", scope.model(model), scope.config(settings), scope.string(topic), scope.hooks(settings)))),
      compile: (model, settings = {}) => Scope.run(wasm, (scope) =>
        wrapProgram(scope, scope.make("compile", scope.model(model), scope.config(settings), scope.hooks(settings)))),
      verify: (original, compiled, settings = {}) => Scope.run(wasm, (scope) => {
        const verdict = scope.zeros(4);
        const report = scope.blob("verify", scope.model(original), scope.model(compiled), scope.config(settings),
          ...scope.list(settings.inputs ?? []), scope.hooks(settings), verdict);
        return {
          verdict: ["exact", "wrong"][scope.view.getInt32(verdict, true)] ?? "unchecked",
          report: JSON.parse(decoder.decode(report)),
        };
      }),
    };
  }

  return { loadMarkeb, MarkebError };
})();

if (typeof module === "object") module.exports = { loadMarkeb, MarkebError };
