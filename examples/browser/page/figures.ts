// A report's figures in words. They are those that the HTML report opens with.

function grouped(count: number): string {
  return count.toLocaleString("en");
}

/** Rounded up, so that it is enough. */
function kibibytes(bytes: number): string {
  return `${(Math.ceil((bytes * 10) / 1024) / 10).toLocaleString("en", { minimumFractionDigits: 1 })} KiB`;
}

function milliseconds(seconds: number): string {
  const time = seconds * 1e3;
  return `${time > 0 && time < 1e-3 ? time.toPrecision(1) : time.toFixed(3)} ms`;
}

function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");
}

/** The library names options as flags. */
function inPagesWords(text: string): string {
  return sentence(text.replaceAll("--sram-budget", "the SRAM budget").replace(/(?<= )--([a-z][a-z-]+)/g, "the option $1"));
}

/** A limit is never rounded up. */
function limitInKibibytes(bytes: number): string {
  return `${(Math.floor((bytes * 100) / 1024) / 100).toLocaleString("en")} KiB`;
}

function describeTarget({ target, target_is_assumed }: ModelReport): string {
  if (target === null) return "no NPU";
  return `${target.npu}, ${target.system_config}, ${target.memory_mode}${target_is_assumed ? " (assumed)" : ""}`;
}

/** All that the firmware must provide. */
function describeNeeds({ memory, estimate }: ModelReport): string {
  const dram = memory.dram_bytes > 0 ? `${kibibytes(memory.dram_bytes)} of DRAM, ` : "";
  const cpu = estimate.cpu_cycles > 0 ? `, of which roughly ${milliseconds(estimate.cpu_seconds)} on the CPU` : "";
  return (
    `${kibibytes(memory.total_sram_bytes)} of SRAM, ${dram}${kibibytes(memory.flash_bytes)} of flash, ` +
    `and an estimated ${milliseconds(estimate.total_seconds)}${cpu}`
  );
}
