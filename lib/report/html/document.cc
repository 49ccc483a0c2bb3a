// One page with no outside resource. It is whole without its script, which sorts its tables and serves a page that
// frames it.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "report/formats.h"
#include "report/html/charts.h"
#include "report/html/findings.h"
#include "report/suggestion.h"
#include "report/text.h"
#include "support/format.h"

namespace markeb::report {
namespace {

constexpr char kHead[] =
#include "report/html/head.html.inc"
    ;
constexpr char kStyle[] =
#include "report/html/report.css.inc"
    ;
constexpr char kScript[] =
#include "report/html/report.js.inc"
    ;

using enum Table::Kind;
constexpr bool kDescending = true;

// It sorts as the file has them.
Table::Cell PositionCell(const Report& report, const Operator& op) {
  return {Position(op), absl::StrCat(&op - report.operators.data())};
}

Section LayerSection(const Report& report, const Labels& labels) {
  const std::vector<size_t> order = SlowestFirst(report);
  Table table(
      {{"Index"}, {"Operator"}, {"Name", kText}, {"Bound by"}, {"Cycles", kNumber, kDescending}, {"Share", kNumber}});
  for (const size_t index : order) {
    const Operator& op = report.operators[index];
    const bool is_npus = op.placement != Placement::kCpu && op.bound;
    const double length = static_cast<double>(CyclesOf(op)) / static_cast<double>(CyclesOf(report.operators[order[0]]));
    const std::string bar = safe::StrFormat(R"(<span class="bar %s"><i style="width:%.1f%%"></i></span>)",
                                            is_npus ? sim::NameOf(*op.bound) : "cpu", 100 * length);
    table.AddRow({PositionCell(report, op),
                  {EscapeMarkup(op.kind)},
                  {labels.NameThatOpens(op.name)},
                  {is_npus ? report.BoundOf(op) : "CPU"},
                  Table::Number(CyclesOf(op)),
                  {Percent(ShareOfTime(report, CyclesOf(op))) + bar, absl::StrCat(CyclesOf(op))}});
  }
  return {"layers", "Layers",
          "Estimates, bound by the MAC array, the output stage, a memory, latency or reading commands. "
          "An operator that is not listed is fused into another, or is only a view.",
          table.Markup()};
}

Section CpuSection(const Report& report, const Labels& labels) {
  std::vector<Table::Column> columns = {{"Index"}, {"Operator"}, {"Name", kText}, {"Why", kText}, {"Cycles", kNumber}};
  // A file does not say why.
  if (!report.plan) columns.erase(columns.begin() + 3);
  Table table(columns);
  for (const Operator& op : report.operators) {
    if (op.placement != Placement::kCpu) continue;
    std::vector<Table::Cell> cells = {
        PositionCell(report, op), {EscapeMarkup(op.kind)}, {labels.NameThatOpens(op.name)}};
    if (report.plan) cells.push_back({EscapeMarkup(op.reason)});
    cells.push_back(Table::Number(op.cpu_cycles));
    table.AddRow(cells);
  }
  return {"cpu", "On the CPU", "Their cycles are rough, and for kernels that are not optimised.", table.Markup()};
}

Section MapSection(const Report& report, int region) {
  const bool fast = region == target::kFastRegion;
  std::string legend = "<p class=\"legend\">";
  for (const auto& [style, text] :
       {std::pair("input", "input or output"), std::pair("feature_map", "feature map"),
        std::pair("ring", "ring of rows"), std::pair("weights", "weights"), std::pair("variable", "variable")})
    safe::StrAppendFormat(&legend, "<span class=\"%s\"><i></i>%s</span> ", style, text);
  return {
      fast ? "fast" : "arena", fast ? "Dedicated SRAM" : "Arena",
      "The planned tensors, which take " + Kibibytes(report.region_bytes[region]) +
          ". Lines above them mark cascades. Boxes overlap where output rows take the place of consumed input rows.",
      report.region_bytes[region] == 0 ? "" : legend + "</p>\n" + MemoryMap(report, region)};
}

Section PeakSection(const Report& report, const Labels& labels) {
  Table table({{"Tensor", kText}, {"Kind"}, {"Layout"}, {"Offset", kNumber}, {"Bytes", kNumber, kDescending}});
  const std::vector<int> alive = report.PeakBuffers();
  for (const int index : alive) {
    const Buffer& buffer = report.plan->buffers[index];
    table.AddRow({{labels.NameThatOpens(buffer.name)},
                  {NameOf(buffer.kind)},
                  {buffer.kind == schedule::BufferKind::kWeights ? "" : NameOf(buffer.layout)},
                  Table::Number(buffer.offset),
                  Table::Number(buffer.size_bytes)});
  }
  if (alive.empty()) return {};
  const int64_t step = report.plan->peak_time;
  return {"peak", "The peak", absl::StrCat("What is alive at step ", step, ", ", labels.OfStep(step), "."),
          table.Markup()};
}

Section FrontSection(const Report& report) {
  if (BoardFront(report).empty()) return {};
  Table table({{"SRAM bytes", kNumber}, {"Cycles", kNumber}, {"Flash bytes", kNumber}});
  for (const schedule::FrontPoint& point : BoardFront(report))
    table.AddRow(
        {Table::Number(point.total_sram_bytes), Table::Number(point.cycles), Table::Number(point.flash_bytes)});
  const char* limit = report.target->arena_cache_size ? " The memory mode's own limit holds too." : "";
  return {"front", "Cycles against SRAM",
          absl::StrCat("The fastest plan for each size. That size as the SRAM budget gives it.", limit),
          FrontChart(report) + "<details><summary>As a table</summary>" + table.Markup() + "</details>\n"};
}

Section CascadeSection(const Report& report, const Labels& labels) {
  Table table({{"Steps"},
               {"From", kText},
               {"Length", kNumber},
               {"Stripe rows", kNumber},
               {"Direction"},
               {"Overlap bytes", kNumber}});
  for (const schedule::CascadeSummary& cascade : report.plan->cascades) {
    if (cascade.time.empty()) continue;
    table.AddRow({{absl::StrCat(cascade.time.begin, " to ", cascade.time.end - 1), absl::StrCat(cascade.time.begin)},
                  {labels.OfStep(cascade.time.begin)},
                  Table::Number(cascade.time.size()),
                  Table::Number(cascade.stripe_rows),
                  {cascade.bottom_up ? "bottom up" : "top down"},
                  Table::Number(cascade.overlap_bytes)});
  }
  return {"cascades", "Cascades", "Steps that run together, a few rows at a time.", table.Markup()};
}

std::vector<Section> SectionsOf(const Report& report) {
  const Labels labels(report);
  std::vector<Section> sections = {Findings(report, labels)};
  if (report.plan) {
    sections.insert(sections.end(), {MapSection(report, target::kFastRegion), MapSection(report, target::kArenaRegion),
                                     PeakSection(report, labels), FrontSection(report)});
  }
  sections.insert(sections.end(), {CpuSection(report, labels), LayerSection(report, labels)});
  if (report.plan) sections.push_back(CascadeSection(report, labels));
  std::erase_if(sections, [](const Section& section) { return section.body.empty(); });
  return sections;
}

}  // namespace

std::string ToHtml(const Report& report) {
  std::string links;
  std::string body;
  for (const Section& section : SectionsOf(report)) {
    safe::StrAppendFormat(&links, "<a href=\"#%s\">%s</a>\n", section.id, section.title);
    safe::StrAppendFormat(&body,
                          "<section id=\"%s\" tabindex=\"-1\"><h2>%s <a class=\"up\" "
                          "href=\"#contents\">Contents</a></h2>%s\n%s</section>\n",
                          section.id, section.title, section.lead.empty() ? "" : "<p>" + section.lead + "</p>",
                          section.body);
  }
  return absl::StrCat(
      kHead, "<title>", EscapeMarkup(report.name), " - markeb</title>\n<style>\n", kStyle,
      "</style></head><body>\n<header>", Headline(report),
      "</header>\n<nav id=\"contents\" tabindex=\"-1\" aria-label=\"Contents\">\n", links, "</nav>\n<main>\n", body,
      "</main>\n<footer>Every time is an estimate. Nothing that markeb makes has run on silicon.</footer>\n<script>\n",
      kScript, "</script></body></html>\n");
}

}  // namespace markeb::report
