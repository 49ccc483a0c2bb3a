// The fastest plan for each size, as a control. No goal and no budget of SRAM changes the front.

class Front {
  readonly points: FrontPoint[] = [];

  /** `key` stands for the settings that it holds for. */
  constructor(private readonly report: ModelReport, readonly key: string) {
    const all = report.plan!.front.filter(({ flash_bytes }) => flash_bytes <= (report.plan!.flash_budget_bytes ?? Infinity));
    for (const point of all.sort((a, b) => a.total_sram_bytes - b.total_sram_bytes || a.cycles - b.cycles)) {
      if (this.points.every(({ cycles }) => point.cycles < cycles)) this.points.push(point);
    }
  }

  /** A budget in KiB that gives this point and no later one. */
  budgetFor(point: FrontPoint): string {
    const next = this.points[this.points.indexOf(point) + 1];
    return kibibytesBetween(point.total_sram_bytes, next?.total_sram_bytes ?? Infinity);
  }

  /** `limit` is the memory mode's. */
  buttons(current: ModelReport | undefined, limit: number | null, choose: (point: FrontPoint) => void): HTMLElement[] {
    const { estimate, target } = this.report;
    const secondsOf = ({ cycles }: FrontPoint) => cycles / target!.clock_hz + estimate.cpu_seconds;
    return this.points.map((point) => {
      const bar = element("i", {});
      bar.style.width = `${(100 * secondsOf(point)) / secondsOf(this.points[0])}%`;
      const made = button(`point-${point.total_sram_bytes}`, "", () => choose(point), "point");
      made.append(
        element("b", {}, kibibytes(point.total_sram_bytes)),
        element("span", {}, milliseconds(secondsOf(point))),
        bar,
        element("small", {}, `${kibibytes(point.flash_bytes)} of flash`),
        ...(point.sram_bytes > (limit ?? Infinity) ? [element("small", {}, "Past the mode's limit")] : []),
      );
      const isCurrent = current?.estimate.cycles === point.cycles && current.memory.total_sram_bytes === point.total_sram_bytes;
      made.setAttribute("aria-pressed", String(isCurrent));
      return made;
    });
  }
}
