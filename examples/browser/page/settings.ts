// The form. Its options and its targets come from the library's own description.

/** These have controls of their own, above the rest. */
const MAIN_OPTIONS = ["accelerator-config", "system-config", "memory-mode", "optimise", "sram-budget", "no-interpreter"];
/** Each asks for the fastest plan that fits, whatever the goal. */
const BUDGETS = ["sram-budget", "arena-cache-size", "arena-budget"];
/** Each gives output that no interpreter can run. */
const FOR_BARE_ALONE = ["input-rows", "resident-weights", "separate-persistent-region"];
const VERIFYING = "Verifying";

type Field = HTMLInputElement | HTMLSelectElement;

/** The shortest number of KiB that is at least `least` bytes, and fewer than `below`. */
function kibibytesBetween(least: number, below: number): string {
  const candidates = [0, 1, 2, 3, 4].map((digits) => Math.ceil((least / 1024) * 10 ** digits) / 10 ** digits);
  return String(candidates.find((size) => Math.floor(size * 1024) < below) ?? least / 1024);
}

function quotedForShell(word: string): string {
  return /^[\w.,:=+/-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

class Settings {
  configFiles: Config["configFiles"] = {};
  private sections: Sections = { system_configs: [], memory_modes: [] };
  private isTosa = false;
  /** Options that the page has set for one model, memory mode and budget. */
  private readonly passing = new Set<string>();
  private readonly fields = new Map<OptionInfo, Field>();
  private readonly npu = byId<HTMLSelectElement>("npu");
  private readonly system = byId<HTMLSelectElement>("system");
  private readonly mode = byId<HTMLSelectElement>("mode");
  private readonly goal = byId<HTMLSelectElement>("optimise");
  private readonly budget = byId<HTMLInputElement>("budget");
  private readonly output = byId<HTMLSelectElement>("output");

  constructor(options: OptionInfo[], private readonly npus: NpuInfo[], onChange: () => void) {
    this.npu.append(...npus.map(({ name }) => new Option(name, name, false, name === "ethos-u55-128")));
    this.listSections(true);
    for (const group of new Set(options.map((option) => option.group))) {
      const own = options.filter((option) => option.group === group && !MAIN_OPTIONS.includes(option.key));
      const rows = own.map((option) => this.makeRow(option));
      if (rows.length > 0) byId("options").append(element("fieldset", {}, element("legend", {}, group), ...rows));
    }
    byId("settings").oninput = ({ target }) => {
      if (target === this.npu || target === this.system) this.listSections(target === this.npu);
      this.passing.delete((target as HTMLElement).id.replace("option-", ""));
      if ([this.npu, this.system, this.mode, this.budget].some((field) => field === target)) this.clearPassing();
      onChange();
    };
  }

  /** The first sections of files that have just come are chosen. */
  setConfigFiles(files: Config["configFiles"], sections: Sections): void {
    const fresh = (key: keyof Sections) => sections[key].find((name) => !this.sections[key].includes(name));
    const [system, mode] = [fresh("system_configs"), fresh("memory_modes")];
    [this.configFiles, this.sections] = [files, sections];
    this.clearPassing();
    this.listSections(false, system, mode);
  }

  setTarget({ npu, system_config, memory_mode }: Target): void {
    this.npu.value = npu;
    this.listSections(false, system_config, memory_mode);
  }

  /** "" restores the default. */
  set(key: string, value: string): void {
    const field = [...this.fields].find(([option]) => option.key === key)?.[1];
    if (field instanceof HTMLInputElement && field.type === "checkbox") field.checked = value === "true";
    else if (field) field.value = value;
  }

  setForThisBudget(key: string, value: string): void {
    this.set(key, value);
    this.passing.add(key);
  }

  setBudget(kibibytes: string): void {
    this.budget.value = kibibytes;
  }

  setSource(format: ModelReport["format"] | undefined): void {
    this.isTosa = format === "tosa";
    this.clearPassing();
  }

  /** The NPU, the system and the memory mode. */
  target(): Config {
    const options = { "accelerator-config": this.npu.value, "system-config": this.system.value, "memory-mode": this.mode.value };
    return { options, configFiles: this.configFiles };
  }

  forCompiling(): Config {
    const options = { ...this.target().options };
    const others = this.values((option) => option.group !== VERIFYING);
    if (this.budget.value !== "") options["sram-budget"] = String(Math.floor(this.budget.valueAsNumber * 1024));
    const hasBudget = BUDGETS.some((key) => key in options || key in others);
    if (!hasBudget && this.goal.value !== "Performance") options.optimise = this.goal.value;
    if ((this.output.value === "raw" && !this.output.disabled) || this.whyNoInterpreter() !== "") options["no-interpreter"] = "true";
    return { options: { ...options, ...others }, configFiles: this.configFiles };
  }

  /** Both models must round alike. */
  forVerifying(): Config {
    const isWanted = ({ group, key }: OptionInfo) =>
      group === VERIFYING || key === "fully-connected-rounding" || key === "force-symmetric-int-weights";
    return { options: this.values(isWanted), configFiles: {} };
  }

  verifyingKey(): string {
    return JSON.stringify(this.forVerifying());
  }

  commandLine(fileName: string): string {
    const asPath = (name: string) => (name.startsWith("-") || /^\w+$/.test(name) ? `./${name}` : name);
    const words = ["markeb", asPath(fileName), ...Object.keys(this.configFiles).flatMap((name) => ["--config", asPath(name)])];
    for (const [key, value] of Object.entries(this.forCompiling().options)) {
      const isSwitch = [...this.fields.keys()].some((option) => option.key === key && option.type === "boolean");
      if (key === "no-interpreter") words.push("--output-format", "raw");
      else if (isSwitch) words.push(`--${key}`);
      else words.push(...(value.startsWith("-") ? [`--${key}=${value}`] : [`--${key}`, value]));
    }
    return words.map(quotedForShell).join(" ");
  }

  /** Says what binds the plan, where the controls alone would mislead. `limit` is the memory mode's. */
  explain(limit: number | null): void {
    const { options } = this.forCompiling();
    const hasBudget = BUDGETS.some((key) => key in options);
    const binding = "arena-cache-size" in options ? null : limit;
    this.goal.disabled = hasBudget;
    const others = BUDGETS.filter((key) => key !== "sram-budget" && key in options);
    const limitText = binding === null ? "" : limitInKibibytes(binding);
    this.budget.placeholder = others.length > 0 ? `See ${others[0]} below` : limitText ? `${limitText}, the mode's` : "No limit";
    const bare = this.whyNoInterpreter();
    if (this.output.disabled !== (bare !== "")) this.output.value = bare ? "raw" : "tflite";
    this.output.disabled = bare !== "";
    const replaces = (key: string) => (key === "arena-cache-size" && limit !== null ? `, in place of the mode's ${limitInKibibytes(limit)}` : "");
    const hints = [
      hasBudget && "With a budget, markeb takes the fastest plan that fits, so the goal does not count.",
      ...others.map((key) => `The option ${key} sets a limit of ${options[key]}${/^\d+$/.test(options[key]) ? " bytes" : ""}${replaces(key)}.`),
      limitText && `${this.mode.value} limits the NPU's SRAM to ${limitText}, whatever the budget.`,
      bare && `${bare} runs without an interpreter.`,
      "resident-weights" in options && "The plans for each size of SRAM leave resident weights out.",
    ];
    fill("hints", hints.flatMap((hint) => (hint ? [`${hint} `] : [])));
    const changed = Object.keys(this.values(() => true));
    byId("changed").textContent = changed.length > 0 ? `: ${changed.join(", ")}` : "";
  }

  private clearPassing(): void {
    for (const key of this.passing) this.set(key, "");
    this.passing.clear();
  }

  private whyNoInterpreter(): string {
    const [option] = Object.keys(this.values(({ key }) => FOR_BARE_ALONE.includes(key)));
    return this.isTosa ? "A TOSA model" : option ? `Output with ${option}` : "";
  }

  private values(isWanted: (option: OptionInfo) => boolean): OptionValues {
    const values: OptionValues = {};
    for (const [option, field] of this.fields) {
      const isSwitch = field instanceof HTMLInputElement && field.type === "checkbox";
      const value = isSwitch ? (field.checked ? "true" : "") : field.value.trim();
      if (value !== "" && isWanted(option)) values[option.key] = value;
    }
    return values;
  }

  /** A choice stays while it is still on offer, unless it is built in and the NPU has changed. */
  private listSections(isNewNpu: boolean, system = this.system.value, mode = this.mode.value): void {
    const npu = this.npus.find(({ name }) => name === this.npu.value)!;
    const list = (select: HTMLSelectElement, own: string[], builtIn: string[], wanted: string, usual: string) => {
      const group = (label: string, names: string[]) =>
        names.length > 0 ? [element("optgroup", { label }, ...names.map((name) => new Option(name)))] : [];
      const isDropped = isNewNpu && wanted === select.value && !own.includes(wanted) && select.dataset.usual !== usual;
      const offered = [...own, ...builtIn];
      select.replaceChildren(...group("Your files", own), ...group("Built in", builtIn.filter((name) => !own.includes(name))));
      select.value = [isDropped ? usual : wanted, usual, offered[offered.length - 1]].find((name) => offered.includes(name))!;
      select.dataset.usual = usual;
    };
    list(this.system, this.sections.system_configs, npu.system_configs.map(({ name }) => name), system, npu.default_system_config);
    const chosen = npu.system_configs.find(({ name }) => name === this.system.value);
    const modes = chosen?.memory_modes ?? this.npus.flatMap((each) => each.system_configs.flatMap((one) => one.memory_modes));
    list(this.mode, this.sections.memory_modes, [...new Set(modes)], mode, npu.default_memory_mode);
  }

  private makeRow(option: OptionInfo): HTMLElement {
    const id = `option-${option.key}`;
    const usual = option.key === "name" ? "the file's" : option.default ?? "";
    const field = this.makeField(option, usual);
    Object.assign(field, { id }).setAttribute("aria-describedby", `${id}-help`);
    this.fields.set(option, field);
    const choices = option.type === "list" && option.choices.length > 0 ? ` Any of ${option.choices.join(", ")}.` : "";
    const help = element("small", { id: `${id}-help` }, option.help + choices);
    return element("div", { className: "option" }, element("label", { htmlFor: id }, option.key), field, help);
  }

  private makeField({ type, choices, min, max }: OptionInfo, usual: string): Field {
    if (type === "boolean") return element("input", { type: "checkbox" });
    if (type === "choice") return element("select", {}, new Option(`Default (${usual})`, ""), ...choices.map((name) => new Option(name)));
    if (type === "integer") return element("input", { type: "number", min: String(min), max: String(max), placeholder: usual });
    return element("input", { type: "text", spellcheck: false, placeholder: type === "size" ? "Bytes, or as 64KB" : usual });
  }
}
