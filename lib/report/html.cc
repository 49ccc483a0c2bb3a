// One page with no script and no outside resource.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "report/charts.h"
#include "report/formats.h"
#include "report/text.h"
#include "support/format.h"

namespace markeb::report {
namespace {

constexpr char kHead[] = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root{color-scheme:light dark;--page:#fff;--ink:#1c2430;--soft:#5b6675;--line:#dde2e8;--card:#f4f6f9;--mark:#c8283c}
@media(prefers-color-scheme:dark){:root{--page:#14181f;--ink:#e6eaf0;--soft:#9aa5b4;--line:#303845;--card:#1d232d;
--mark:#ff7585}}
body{font:15px/1.45 system-ui,sans-serif;background:var(--page);color:var(--ink);max-width:1040px;margin:auto;
padding:20px;overflow-wrap:anywhere}
h1{font-size:26px;margin:0}h2{font-size:18px;margin:30px 0 4px}p{color:var(--soft);margin:4px 0 10px}
.cards{display:flex;flex-wrap:wrap;gap:12px;margin-top:14px}
.cards div{flex:1 1 190px;background:var(--card);border-radius:8px;padding:10px 14px;color:var(--soft);font-size:13px}
.cards b{display:block;font-size:24px;color:var(--ink)}
.warning{border-left:4px solid #e69f00;background:var(--card);color:var(--ink);padding:8px 12px;margin-top:12px}
table{border-collapse:collapse;width:100%;font-size:13px;font-variant-numeric:tabular-nums}
th{color:var(--soft);font-weight:600}th,td{text-align:left;padding:3px 8px;border-bottom:1px solid var(--line)}
th,.word,.number{white-space:nowrap}.number{text-align:right}
.name{max-width:0;width:45%;overflow:hidden;text-overflow:ellipsis;white-space:nowrap}
.bar{width:24%}.bar i{display:block;height:11px;background:var(--c)}
.legend span{margin-right:16px;font-size:13px;white-space:nowrap}
.legend i{display:inline-block;width:11px;height:11px;margin-right:5px;background:var(--c)}
.feature_map,.mac{--c:#3d85c6}.ring,.axi0{--c:#1fa588}.weights,.axi1{--c:#e69f00}
.input,.output{--c:#b070c0}.variable,.latency,.commands{--c:#8a939e}
svg{width:100%;display:block}svg text{font-size:13px;fill:var(--soft)}.mid{text-anchor:middle}.end{text-anchor:end}
.grid{stroke:var(--line)}.buffer{fill:var(--c);fill-opacity:.62;stroke:var(--page);stroke-width:.6}
.buffer:hover{fill-opacity:1}.cascade{fill:none;stroke:var(--soft);stroke-width:1.5}
.peak{stroke:var(--mark);stroke-width:1.5;stroke-dasharray:5 3}svg .callout{fill:var(--mark);font-weight:600}
.front{fill:none;stroke:#3d85c6;stroke-width:2}.point{fill:#3d85c6}.chosen{fill:var(--mark)}
</style>
)";

std::string Kibibytes(int64_t bytes) { return safe::StrFormat("%.1f KiB", static_cast<double>(bytes) / 1024); }

// These take escaped text.
std::string Word(const std::string& text) { return "<td class=\"word\">" + text + "</td>"; }
std::string Name(const std::string& text) {
  return absl::StrCat("<td class=\"name\" title=\"", text, "\">", text, "</td>");
}
std::string Number(int64_t number) { return "<td class=\"number\">" + Grouped(number) + "</td>"; }

// A title that starts with '#' heads a column of numbers.
std::string Table(std::initializer_list<const char*> titles, const std::string& rows) {
  std::string html = "<table><tr>";
  for (const char* title : titles) {
    const bool numbers = title[0] == '#';
    absl::StrAppend(&html, numbers ? "<th class=\"number\">" : "<th>", title + (numbers ? 1 : 0), "</th>");
  }
  return html + "</tr>\n" + rows + "</table>\n";
}

std::string Section(const char* id, const std::string& title, const std::string& lead, const std::string& body) {
  return safe::StrFormat("<section id=\"%s\"><h2>%s</h2><p>%s</p>\n%s</section>\n", id, title, lead, body);
}

std::string Key(const char* style, const char* text) {
  return safe::StrFormat("<span class=\"%s\"><i></i>%s</span>", style, text);
}

// A short time keeps a digit.
std::string Milliseconds(double seconds) {
  const double time = seconds * 1e3;
  return time > 0 && time < 1e-3 ? safe::StrFormat("%.1g ms", time) : safe::StrFormat("%.3f ms", time);
}

std::string Heading(const Report& report) {
  const auto card = [](const char* title, const std::string& value, const std::string& note) {
    return safe::StrFormat("<div>%s<b>%s</b>%s</div>", title, value, note);
  };
  const int64_t on_npu = report.Count(Placement::kNpu);
  std::string html = "<h1>" + EscapeMarkup(report.name) + "</h1>";
  if (!report.target) return html + "<p>This model has not been compiled.</p>\n";
  const target::Target& target = *report.target;
  safe::StrAppendFormat(&html, "<p>%s at %g MHz, %s, %s%s</p>\n", target.npu.name, target.clock_hz / 1e6,
                        EscapeMarkup(target.system_config), EscapeMarkup(target.memory_mode),
                        report.plan ? ", optimised for " + report.plan->goal : "");
  absl::StrAppend(
      &html, "<div class=\"cards\">",
      card("SRAM", Kibibytes(report.SramBytes()), Grouped(report.SramBytes()) + " bytes"),
      card("Model file", Kibibytes(report.file_bytes), Grouped(report.file_bytes) + " bytes"),
      card("Estimated time", Milliseconds(report.TotalSeconds()),
           Grouped(report.Cycles()) + " NPU cycles" +
               (report.CpuCycles() > 0 ? ", and roughly " + Grouped(report.CpuCycles()) + " of the CPU" : "")),
      card("Operators on the NPU", absl::StrCat(on_npu, " of ", on_npu + report.Count(Placement::kCpu)),
           absl::StrCat(report.segments.size(), report.segments.size() == 1 ? " command stream" : " command streams")),
      "</div>\n");
  for (const std::string& warning : report.warnings) {
    absl::StrAppend(&html, "<div class=\"warning\">", EscapeMarkup(warning), "</div>\n");
  }
  return html;
}

std::string CpuSection(const Report& report) {
  std::string rows;
  for (const Operator& op : report.operators) {
    if (op.placement != Placement::kCpu) continue;
    absl::StrAppend(&rows, "<tr>", Number(op.index), Word(EscapeMarkup(op.kind)), "<td>", EscapeMarkup(op.name),
                    "</td><td>", EscapeMarkup(op.reason), "</td>", Number(op.cpu_cycles), "</tr>\n");
  }
  if (rows.empty()) return "";
  return Section("cpu", "On the CPU", "Their cycles are rough, and for TFLite Micro's reference kernels.",
                 Table({"#Index", "Operator", "Name", "Why", "#CPU cycles"}, rows));
}

std::string MapSection(const Report& report, int region) {
  if (report.region_bytes[region] == 0) return "";
  const bool fast = region == target::kFastRegion;
  const std::string legend =
      absl::StrCat("<div class=\"legend\">", Key("input", "input or output"), Key("feature_map", "feature map"),
                   Key("ring", "ring of rows"), Key("weights", "weights"), Key("variable", "variable"), "</div>\n");
  return Section(fast ? "fast" : "arena", fast ? "Dedicated SRAM" : "Arena",
                 "Point at a buffer for its name. Brackets mark cascades. Boxes overlap where output "
                 "rows take the place of consumed input rows.",
                 legend + MemoryMap(report, region));
}

std::string PeakSection(const Report& report) {
  std::string rows;
  for (int index : report.PeakBuffers()) {
    const Buffer& buffer = report.plan->buffers[index];
    absl::StrAppend(&rows, "<tr>", Name(EscapeMarkup(buffer.name)), Word(NameOf(buffer.kind)),
                    Word(buffer.kind == schedule::BufferKind::kWeights ? "" : NameOf(buffer.layout)),
                    Number(buffer.offset), Number(buffer.size_bytes), "</tr>\n");
  }
  const int64_t step = report.plan->peak_time;
  if (rows.empty() || step >= std::ssize(report.plan->timeline)) return "";
  return Section("peak", "Alive at the peak", absl::StrCat("Step ", step, ": operator ", StepLabel(report, step)),
                 Table({"Tensor", "Kind", "Layout", "#Offset", "#Bytes"}, rows));
}

std::string FrontSection(const Report& report) {
  if (report.plan->front.empty()) return "";
  return Section("front", "Cycles against SRAM", "The fastest plan for each size. Choose one with --arena-cache-size.",
                 FrontChart(report));
}

std::string LayerSection(const Report& report) {
  int64_t longest = 1;
  for (const Operator& op : report.operators) longest = std::max(longest, op.cycles);
  std::string rows;
  for (const Operator& op : report.operators) {
    if (!op.bound) continue;
    absl::StrAppend(&rows, "<tr>", Number(op.index), Word(EscapeMarkup(op.kind)), Name(EscapeMarkup(op.name)),
                    Number(op.cycles), Word(report.BoundOf(op)));
    safe::StrAppendFormat(&rows, "<td class=\"bar %s\"><i style=\"width:%.1f%%\"></i></td></tr>\n",
                          sim::NameOf(*op.bound), 100 * static_cast<double>(op.cycles) / static_cast<double>(longest));
  }
  if (rows.empty()) return "";
  return Section("layers", "Cycles for each layer",
                 "Estimates, bound by the MAC array, the output stage, a memory, start-up latency or reading commands. "
                 "An operator that is not listed is fused into another, or is only a view.",
                 Table({"#Index", "Operator", "Name", "#Cycles", "Bound by", ""}, rows));
}

std::string CascadeSection(const Report& report) {
  std::string rows;
  for (const schedule::CascadeSummary& cascade : report.plan->cascades) {
    if (cascade.time.empty()) continue;
    const std::string first = StepLabel(report, cascade.time.begin);
    absl::StrAppend(&rows, "<tr>", Word(absl::StrCat(cascade.time.begin, " to ", cascade.time.end - 1)), Name(first),
                    Number(cascade.time.size()), Number(cascade.stripe_rows),
                    Word(cascade.bottom_up ? "bottom up" : "top down"), Number(cascade.overlap_bytes), "</tr>\n");
  }
  if (rows.empty()) return Section("cascades", "Cascades", "None: each operator finishes before the next starts.", "");
  return Section("cascades", "Cascades", "Steps that run together, a few rows at a time.",
                 Table({"Steps", "From operator", "#Length", "#Stripe rows", "Direction", "#Overlap bytes"}, rows));
}

}  // namespace

std::string ToHtml(const Report& report) {
  std::string html =
      absl::StrCat(kHead, "<title>", EscapeMarkup(report.name), " - markeb</title></head><body>\n", Heading(report));
  if (report.plan) {
    absl::StrAppend(&html, MapSection(report, target::kFastRegion), MapSection(report, target::kArenaRegion),
                    PeakSection(report), FrontSection(report));
  }
  absl::StrAppend(&html, CpuSection(report), LayerSection(report), report.plan ? CascadeSection(report) : "");
  return html + "</body></html>\n";
}

}  // namespace markeb::report
