// What the user's actions do to the state.

class Page implements Actions {
  private readonly state: State = { others: [], limit: null };
  private readonly settings: Settings;
  private readonly view: View;
  /** Changes are made one after another, since each may wait for the library. */
  private changes = Promise.resolve();
  private configVersion = 0;

  /** `slow` does what can be cancelled, so that `quick` can answer meanwhile. */
  constructor(private readonly quick: Backend, private readonly slow: Backend, library: ReturnType<Calls["library"]>) {
    this.settings = new Settings(library.options, library.npus, () => this.changed());
    this.view = new View(this.state, this.settings, this);
    byId("version").textContent = library.version;
    byId("form").onsubmit = (event) => {
      event.preventDefault();
      this.enqueue(async () => void this.compile());
    };
    // A browser cannot point at a field that is folded away.
    byId("options").addEventListener("invalid", () => (byId<HTMLDetailsElement>("more").open = true), true);
    byId("cancel").onclick = () => this.cancel("Cancelled.");
    this.changed();
  }

  addFiles(files: File[]): void {
    this.enqueue(async () => {
      const failures: string[] = [];
      const isConfig = (file: File) => /\.ini$/i.test(file.name);
      const attempt = (names: string, work: Promise<void>) =>
        work.catch((error: Error) => void failures.push(sentence(`Cannot use ${names}: ${error.message}`)));
      // One may inherit from another.
      const configs = files.filter(isConfig);
      if (configs.length > 0) await attempt(configs.map(({ name }) => name).join(", "), this.addConfigFiles(configs));
      for (const file of files.filter((each) => !isConfig(each))) await attempt(file.name, this.addModel(file));
      this.changed();
      if (failures.length > 0) this.cancel(failures.join("\n"), true);
    });
  }

  choosePoint = (point: FrontPoint): void => {
    this.settings.setBudget(this.state.front!.budgetFor(point));
    this.settings.setForThisBudget("arena-cache-size", point.sram_bytes > (this.state.limit ?? Infinity) ? String(point.sram_bytes) : "");
    this.settings.set("arena-budget", "");
    this.compile();
  };

  applyRemedy(remedy: Remedy): void {
    if (remedy.option === "sram-budget") this.settings.setBudget(valueFor(remedy));
    else this.settings.setForThisBudget(remedy.option, valueFor(remedy));
    this.compile();
  }

  applySuggestion(options: { key: string; value: string }[]): void {
    const budget = options.find(({ key }) => key === "sram-budget");
    const point = this.state.front?.points.find(({ total_sram_bytes }) => String(total_sram_bytes) === budget?.value);
    if (point) return this.choosePoint(point);
    for (const { key, value } of options) this.settings.set(key, value);
    this.compile();
  }

  download({ request, report }: Result, name: string): void {
    this.run("Writing C", async () => save(`${report.identifier}_${name}`, await this.slow.call("artifact", { ...request, name }, showProgress)));
  }

  verify(file: ModelFile): void {
    file.verdict = undefined;
    const request = { ...this.settings.forVerifying(), model: this.state.source!.bytes, compiled: file.bytes };
    const [key, source] = [this.settings.verifyingKey(), this.state.source];
    const isShown = () => this.state.others.includes(file) || this.currentResult() === file;
    const work = async () => {
      file.verdict = { ...(await this.slow.call("verify", request, showProgress)), key };
    };
    this.run(`Verifying ${file.name}`, work, () => key === this.settings.verifyingKey() && source === this.state.source && isShown());
  }

  show(file: ModelFile): void {
    this.state.shownId = file.id;
    this.draw();
  }

  remove(file: ModelFile): void {
    if (file === this.state.source) this.setSource(undefined);
    this.state.others = this.state.others.filter((other) => other !== file);
    this.changed();
  }

  removeConfigFile(name: string): void {
    this.enqueue(async () => {
      await this.setConfigFiles(Object.fromEntries(Object.entries(this.settings.configFiles).filter(([other]) => other !== name)));
      this.changed();
    });
  }

  private enqueue(change: () => Promise<void>): void {
    this.changes = this.changes.then(change).catch((error: Error) => this.cancel(sentence(error.message), true));
  }

  /** Stands for all that decides a compile, less the options in `ignored`. */
  private key(ignored: string[] = []): string {
    const options = Object.entries(this.settings.forCompiling().options).filter(([key]) => !ignored.includes(key));
    return JSON.stringify([this.state.source?.id, this.configVersion, options]);
  }

  private frontKey(): string {
    return this.key([...BUDGETS, "optimise"]);
  }

  private currentResult(): Result | undefined {
    return this.state.result?.key === this.key() ? this.state.result : undefined;
  }

  private draw(): void {
    const { front } = this.state;
    this.view.draw(this.currentResult(), front?.key === this.frontKey() ? front : undefined);
  }

  private cancel(text: string, isFailure = false): void {
    this.slow.cancel();
    Object.assign(this.state, { job: undefined, notice: { text, isFailure } });
    this.draw();
  }

  private changed(): void {
    const { job } = this.state;
    this.state.notice = undefined;
    if (job && !job.holds()) this.cancel("Cancelled, since the model or the settings changed.");
    else this.draw();
    this.enqueue(() => this.followTarget());
  }

  /** A file that does not record its memories is estimated on those of the form, if it could be meant for them. */
  private async followTarget(): Promise<void> {
    const config = this.settings.target();
    // A compile reports a target that cannot work.
    const target = await this.quick.call("target", config).catch(() => undefined);
    this.state.limit = target?.arena_cache_size ?? null;
    for (const file of this.state.others) {
      const { target: own, target_is_assumed } = file.report;
      const suits = target && own?.npu === target.npu && own.fast_memory === target.fast_memory;
      if (!suits || !target_is_assumed || JSON.stringify(own) === JSON.stringify(target)) continue;
      Object.assign(file, await this.inspect(file, config));
    }
    this.draw();
  }

  private inspect({ name, bytes }: NamedFile, { options, configFiles }: Config): Promise<Description> {
    return this.quick.call("inspect", { model: bytes, options: { ...options, name: stemOf(name) }, configFiles });
  }

  private async addConfigFiles(files: File[]): Promise<void> {
    const added = (await Promise.all(files.map(readFile))).map(({ name, bytes }) => [name, bytes]);
    await this.setConfigFiles({ ...this.settings.configFiles, ...Object.fromEntries(added) });
  }

  private async setConfigFiles(configFiles: Config["configFiles"]): Promise<void> {
    this.settings.setConfigFiles(configFiles, await this.quick.call("sections", { options: {}, configFiles }));
    this.configVersion += 1;
  }

  private async addModel(given: File): Promise<void> {
    const named = await readFile(given);
    const file = { ...named, ...(await this.inspect(named, { options: {}, configFiles: {} })) };
    const { target, target_is_assumed, format } = file.report;
    if (target === null && format === "pte") throw new Failure("it has no delegate for an Ethos-U");
    if (target === null && file.report.memory.arena_bytes > 0 && this.state.source) {
      throw new Failure("a compiler has planned it, but left all of it on the CPU. To compile it, remove the model first");
    }
    if (target === null) return this.setSource(file);
    const { result, job, others } = this.state;
    const isOtherNpu = target.npu !== this.settings.target().options["accelerator-config"];
    const isFirstKnown = others.every(({ report }) => report.target_is_assumed);
    if (!result && !job && isFirstKnown && (isOtherNpu || !target_is_assumed)) this.settings.setTarget(target);
    others.push(file);
    if (!result) this.state.shownId = file.id;
  }

  private setSource(source: ModelFile | undefined): void {
    Object.assign(this.state, { source, result: undefined, front: undefined });
    for (const file of this.state.others) file.verdict = undefined;
    this.settings.setSource(source?.report.format);
  }

  private compile(): void {
    const { source } = this.state;
    if (!source) return;
    const { options, configFiles } = this.settings.forCompiling();
    const stem = stemOf(source.name);
    const request = { model: source.bytes, options: { name: stem, ...options }, configFiles };
    const [key, frontKey] = [this.key(), this.frontKey()];
    Object.assign(this.state, { result: undefined, shownId: undefined });
    this.run(`Compiling ${source.name} for ${options["accelerator-config"]}`, async () => {
      const { extension, ...made } = await this.slow.call("compile", request, showProgress);
      this.state.result = { ...made, id: ++lastFileId, name: `${stem}_vela.${extension}`, request, key };
      this.state.front = new Front(made.report, frontKey);
    });
  }

  /** It is cancelled once `holds` is false; by default, once a compile's settings change. */
  private async run(label: string, work: () => Promise<void>, holds?: () => boolean): Promise<void> {
    const key = this.key();
    this.slow.cancel();
    Object.assign(this.state, { job: { label, holds: holds ?? (() => key === this.key()) }, notice: undefined });
    showProgress("", undefined);
    this.draw();
    byId("job").scrollIntoView({ block: "nearest" });
    try {
      await work();
    } catch (error) {
      if (error instanceof Cancelled) return;
      const { message, remedy } = error as Failure;
      this.state.notice = { text: remedy ? describeShortfall(remedy) : inPagesWords(message), isFailure: true, remedy };
    }
    const { top, bottom } = byId("job").getBoundingClientRect();
    this.state.job = undefined;
    this.draw();
    // A user who has scrolled away is left there.
    if (bottom > 0 && top < innerHeight) byId("outcome").scrollIntoView({ block: "nearest" });
  }
}

function showProgress(stage: string, done: number | undefined): void {
  const bar = byId<HTMLProgressElement>("progress");
  if (done === undefined) bar.removeAttribute("value");
  else bar.value = done;
  byId("stage").textContent = stage;
}

function start(): void {
  const quick = new Backend();
  const page = quick.call("library", {}).then((library) => new Page(quick, new Backend(), library));
  page.catch((error: Error) => (byId("status").textContent = sentence(`The compiler did not load: ${error.message}`)));
  const add = (list: FileList | null | undefined) => {
    const files = [...(list ?? [])];
    if (files.length > 0) page.then((loaded) => loaded.addFiles(files));
  };

  const picker = byId<HTMLInputElement>("file");
  picker.onchange = () => {
    add(picker.files);
    picker.value = ""; // So that the same file can be chosen again.
  };
  // The report's frame would take a drop for itself, so it lets the pointer through meanwhile.
  const setDragging = (isDragging: boolean) => document.body.classList.toggle("dragging", isDragging);
  document.ondragover = (event) => {
    event.preventDefault();
    setDragging(true);
  };
  document.ondragleave = ({ relatedTarget }) => setDragging(relatedTarget !== null);
  document.ondrop = (event) => {
    event.preventDefault();
    setDragging(false);
    add(event.dataTransfer?.files);
  };
  byId("form").onsubmit = (event) => event.preventDefault();
  byId("copy").onclick = () => {
    getSelection()?.selectAllChildren(byId("command"));
    // An IDE may withhold the clipboard. The selection then serves.
    navigator.clipboard?.writeText(byId("command").textContent ?? "").catch(() => {});
  };
}

start();
