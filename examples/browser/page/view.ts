// Draws the whole page from its state, so that nothing can outlive the settings that it came from.

interface State {
  source?: ModelFile;
  /** Compiled files that the user gave. */
  others: ModelFile[];
  /** It is shown only while the settings are its own. So is the next. */
  result?: Result;
  front?: Front;
  /** Whose report the user has asked for. */
  shownId?: number;
  /** What the slow worker is doing. */
  job?: { label: string; holds: () => boolean };
  /** The outcome of the last action, if it gave no result. */
  notice?: { text: string; isFailure: boolean; remedy?: Remedy };
  /** The memory mode's own, of SRAM. */
  limit: number | null;
}

interface Actions {
  choosePoint(point: FrontPoint): void;
  applyRemedy(remedy: Remedy): void;
  applySuggestion(options: { key: string; value: string }[]): void;
  download(result: Result, artifact: string): void;
  verify(file: ModelFile): void;
  show(file: ModelFile): void;
  remove(file: ModelFile): void;
  removeConfigFile(name: string): void;
}

/** The least budget that works, in the form and the unit of its field. */
function valueFor({ option, needed }: Remedy): string {
  const TENTH_OF_A_KIB = 103;
  return option === "sram-budget" ? kibibytesBetween(needed, needed + TENTH_OF_A_KIB) : String(needed);
}

function describeShortfall({ option, given, needed }: Remedy): string {
  const what = { "sram-budget": "SRAM", "flash-budget": "flash", "arena-budget": "arena" }[option] ?? "SRAM for tensors";
  return `No plan fits ${limitInKibibytes(given)} of ${what}. The least that does is ${kibibytes(needed)}.`;
}

class View {
  private framed?: string;

  constructor(private readonly state: State, private readonly settings: Settings, private readonly actions: Actions) {
    // On a narrow screen its buttons would push the report out of sight.
    byId<HTMLDetailsElement>("front").open = matchMedia("(min-width: 761px)").matches;
    addEventListener("message", ({ source, data }) => {
      const frame = byId<HTMLIFrameElement | HTMLElement>("report");
      if (!(frame instanceof HTMLIFrameElement) || source !== frame.contentWindow) return;
      if (data.markebReportHeight > 0) frame.style.height = `${data.markebReportHeight + 1}px`;
      const point = state.front?.points.find(({ total_sram_bytes }) => total_sram_bytes === data.markebPoint);
      if (point) actions.choosePoint(point);
    });
  }

  /** `result` and `front` are given only if the settings are theirs. */
  draw(result: Result | undefined, front: Front | undefined): void {
    const { source, others, job, shownId } = this.state;
    const focused = document.activeElement?.id;
    const compiled = [...(result ? [result] : []), ...others];
    const shown = compiled.find(({ id }) => id === shownId) ?? compiled[0];

    this.settings.explain(this.state.limit);
    this.drawFiles(shown);
    byId<HTMLButtonElement>("compile").disabled = !source;
    byId("job").hidden = !job;
    byId("command-row").hidden = !source;
    byId("command").textContent = source ? this.settings.commandLine(source.name) : "";
    this.drawStatus(result, shown);
    this.drawResult(result, shown);
    fill("points", front && front.points.length > 1 ? front.buttons(result?.report, this.state.limit, this.actions.choosePoint) : []);
    byId("front").hidden = byId("points").hidden;
    fill("columns", compiled.length > 1 ? comparisonOf(compiled, (file) => (file === result ? "markeb, now" : file.name)) : []);
    byId("comparison").hidden = compiled.length < 2;
    this.drawReport(shown?.html);

    if (!focused || document.activeElement?.id === focused && byId(focused).offsetParent) return;
    // A control that has gone leaves the focus where its outcome is.
    (byId(focused)?.offsetParent ? byId(focused) : byId("status")).focus();
  }

  private verdictOf({ verdict }: ModelFile): HTMLElement[] {
    const titles = { exact: "Exact", wrong: "Wrong", unchecked: "Could not check" };
    if (verdict?.key !== this.settings.verifyingKey()) return [];
    const line = element("p", { className: `verdict ${verdict.verdict}` }, element("b", {}, `${titles[verdict.verdict]}: `), verdict.message);
    return [line];
  }

  private drawFiles(shown: ModelFile | undefined): void {
    const { source, others } = this.state;
    const row = (name: string, note: string, ...rest: HTMLElement[]) =>
      element("li", {}, element("span", {}, element("b", {}, name), " ", element("small", {}, note)), ...rest);
    const remover = (id: string, name: string, remove: () => void) => {
      const made = button(`remove-${id}`, "Remove", remove);
      made.setAttribute("aria-label", `Remove ${name}`);
      return made;
    };
    const modelRow = (file: ModelFile, note: string, ...buttons: HTMLElement[]) =>
      row(file.name, note, ...buttons, remover(String(file.id), file.name, () => this.actions.remove(file)), ...this.verdictOf(file));
    fill("files", [
      ...(source ? [modelRow(source, `the model, ${kibibytes(source.bytes.length)}`)] : []),
      ...Object.keys(this.settings.configFiles).map((name, index) =>
        row(name, "a board's systems and memory modes", remover(`ini-${index}`, name, () => this.actions.removeConfigFile(name))),
      ),
      ...others.map((file) =>
        modelRow(
          file,
          `compiled for ${describeTarget(file.report)}`,
          ...(file === shown ? [] : [button(`show-${file.id}`, "Show its report", () => this.actions.show(file))]),
          ...(source ? [button(`verify-${file.id}`, "Verify", () => this.actions.verify(file))] : []),
        ),
      ),
    ]);
  }

  private statusText(result: Result | undefined, shown: ModelFile | undefined): string {
    const { source, job, notice } = this.state;
    if (job || notice) return job ? `${job.label}…` : notice!.text;
    if (shown && (result || !source)) return `${shown.name} for ${describeTarget(shown.report)}: ${describeNeeds(shown.report)}.`;
    if (this.state.result) return "The settings have changed. Compile again.";
    return source ? "Ready to compile." : "";
  }

  private drawStatus(result: Result | undefined, shown: ModelFile | undefined): void {
    const { job, notice } = this.state;
    const status = byId("status");
    const text = this.statusText(result, shown);
    // A screen reader would read it again.
    if (status.textContent !== text) status.textContent = text;
    status.classList.toggle("failed", !job && !!notice?.isFailure);

    const remedy = job ? undefined : notice?.remedy;
    const label = (each: Remedy) =>
      each.option === "sram-budget" ? `Use a budget of ${valueFor(each)} KiB` : `Set ${each.option} to ${grouped(each.needed)} bytes`;
    const parts = (each: Remedy) => [
      button("apply-remedy", label(each), () => this.actions.applyRemedy(each), "primary"),
      element("details", {}, element("summary", {}, "Why"), sentence(each.cause)),
    ];
    fill("remedy", remedy ? parts(remedy) : []);

    const warnings = shown ? [...shown.report.warnings, ...shown.report.needs.map((need) => `Needs: ${need}`)] : [];
    const where = shown === result ? "" : `${shown?.name}: `;
    fill("warnings", warnings.map((warning) => element("p", { className: "warning" }, where + inPagesWords(warning))));
  }

  private drawResult(result: Result | undefined, shown: ModelFile | undefined): void {
    byId("result").hidden = !result;
    if (!result) return;
    const { report, name, bytes, html, log, request } = result;
    const [language, header, source] = name.endsWith(".npz") ? ["C", "bare.h", "bare.c"] : ["C++", "micro.h", "micro.cc"];
    fill("downloads", [
      button("download", `Download ${name}`, () => save(name, bytes), "primary"),
      button("download-header", `${language} header`, () => this.actions.download(result, header), "saves"),
      button("download-source", `${language} source`, () => this.actions.download(result, source), "saves"),
      button("download-report", "Report", () => save(name.replace(/_vela\.\w+$/, "_report.html"), html), "saves"),
      ...("dump-ir" in request.options ? [button("download-log", "Dumps", () => save("dumps.txt", log), "saves")] : []),
      button("verify", "Verify", () => this.actions.verify(result)),
      ...(result === shown ? [] : [button("show-result", "Show its report", () => this.actions.show(result))]),
    ]);
    fill("verdict", this.verdictOf(result));
    const options = report.suggestion?.options ?? [];
    const apply = button("apply-suggestion", "Try it", () => this.actions.applySuggestion(options));
    fill("suggestion", options.length > 0 ? [element("span", {}, report.suggestion!.text), apply] : []);
  }

  /** Chromium lays out no second document in a sandboxed frame that was hidden meanwhile, so each gets a new one. */
  private drawReport(html: string | undefined): void {
    if (html === this.framed) return;
    this.framed = html;
    const frame = element("iframe", { id: "report", name: "markeb-page", title: "Report" });
    frame.sandbox.add("allow-scripts");
    frame.srcdoc = html ?? "";
    fill("frame", html === undefined ? [] : [frame]);
  }
}
