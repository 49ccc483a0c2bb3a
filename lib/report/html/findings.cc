#include "report/html/findings.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "report/suggestion.h"
#include "report/text.h"
#include "support/format.h"
#include "target/config.h"

namespace markeb::report {
namespace {

constexpr size_t kShown = 3;

std::string Card(const char* title, const std::string& value, const std::string& note) {
  return safe::StrFormat("<div><dt>%s</dt><dd><b>%s</b>%s</dd></div>", title, value, note);
}

std::string BytesCard(const char* title, int64_t bytes, const std::vector<std::string>& parts) {
  return Card(title, Kibibytes(bytes),
              Grouped(bytes) + " bytes" + (parts.empty() ? "" : ": " + absl::StrJoin(parts, ", and ")));
}

std::string MemoryCards(const Report& report) {
  const target::Target& target = *report.target;
  const model::BoardUse use = report.Use();
  const bool has_interpreter = report.micro_arena && !report.is_bare;
  const std::string arena = has_interpreter ? "TFLite Micro's arena" : "the arena";
  std::vector<std::string> in_sram;
  if (use.fast_bytes > 0) in_sram.emplace_back("the driver's fast memory");
  if (target.IsInSram(target::kArenaRegion)) in_sram.push_back(arena);
  if (target.IsInSram(target::kConstantRegion)) in_sram.emplace_back("the model itself");
  std::string html = BytesCard("SRAM", use.SramBytes(target), in_sram);
  if (use.DramBytes(target) > 0) html += BytesCard("DRAM", use.DramBytes(target), {arena});
  return html + BytesCard("Flash", use.flash_bytes,
                          {has_interpreter || report.is_executorch ? "the file" : "commands and constants"});
}

std::string TimeCard(const Report& report) {
  const std::string npu = Grouped(report.Cycles()) + " NPU cycles";
  const std::string cpu = "roughly " + Milliseconds(report.Seconds(report.CpuCycles())) + " on the CPU";
  return Card("Estimated time", Milliseconds(report.TotalSeconds()),
              report.CpuCycles() == 0   ? npu
              : report.segments.empty() ? cpu
                                        : npu + ", and " + cpu);
}

std::string OperatorCard(const Report& report) {
  const int64_t on_npu = report.Count(Placement::kNpu);
  const int64_t on_cpu = report.Count(Placement::kCpu);
  const std::string streams = Counted(std::ssize(report.segments), "command stream");
  if (!report.plan) return Card("Operators on the CPU", Grouped(on_cpu), "beside " + streams);
  return Card("Operators on the NPU", Grouped(on_npu) + " of " + Grouped(on_npu + on_cpu), "in " + streams);
}

// A budget goes before the goal, and the reader must see which one counted.
std::string Aim(const Report& report) {
  const Plan& plan = *report.plan;
  const std::string aim = plan.least_budget_bytes
                              ? "the fastest plan for a budget of " + Grouped(*plan.least_budget_bytes) + " bytes"
                              : "optimised for " + plan.goal;
  const std::optional<int64_t> limit = report.target->arena_cache_size;
  return limit && !plan.budget_bytes ? aim + ", within the memory mode's " + Kibibytes(*limit) : aim;
}

std::string Finding(const char* section, const char* title, const std::string& body) {
  const std::string heading = section == nullptr ? title : safe::StrFormat("<a href=\"#%s\">%s</a>", section, title);
  return body.empty() ? "" : absl::StrCat("<div><dt>", heading, "</dt><dd>", body, "</dd></div>\n");
}

std::string Peak(const Report& report, const Labels& labels) {
  const std::vector<int> alive = report.PeakBuffers();
  if (alive.empty()) return report.plan && !report.segments.empty() ? "This plan keeps no tensor in SRAM." : "";
  const int64_t added_bytes = report.micro_arena && !report.is_bare && report.target->IsInSram(target::kArenaRegion)
                                  ? report.micro_arena->Total() - report.region_bytes[target::kArenaRegion]
                                  : 0;
  const std::string beside = added_bytes > 0 ? " TFLite Micro adds " + Kibibytes(added_bytes) +
                                                   " to the plan, for its records and for what it places itself."
                                             : "";
  const Buffer& largest = report.plan->buffers[alive[0]];
  return safe::StrFormat("At %s. The largest of its %s has %s: %s.%s", labels.OfStep(report.plan->peak_time),
                         Counted(std::ssize(alive), "buffer"), Kibibytes(largest.size_bytes), labels.Name(largest.name),
                         beside);
}

std::string Slowest(const Report& report, const Labels& labels) {
  std::vector<size_t> order = SlowestFirst(report);
  order.resize(std::min(order.size(), kShown));
  std::string items;
  for (const size_t index : order) {
    const Operator& op = report.operators[index];
    absl::StrAppend(&items, "<li><b>", Percent(ShareOfTime(report, CyclesOf(op))), "</b> in ", labels.Of(op),
                    op.placement == Placement::kCpu ? ", on the CPU" : "", "</li>");
  }
  return items.empty() ? "" : "<ol>" + items + "</ol>";
}

std::string OnCpu(const Report& report) {
  std::map<std::string, std::pair<int64_t, int64_t>> by_kind;  // The cycles, and the count.
  for (const Operator& op : report.operators) {
    if (op.placement != Placement::kCpu) continue;
    auto& [cycles, count] = by_kind[op.kind];
    cycles = std::max(cycles, op.cpu_cycles);
    ++count;
  }
  std::vector<std::pair<std::string, std::pair<int64_t, int64_t>>> kinds(by_kind.begin(), by_kind.end());
  std::ranges::stable_sort(kinds, std::greater(), [](const auto& kind) { return kind.second; });
  std::vector<std::string> listed;
  for (size_t i = 0; i < std::min(kinds.size(), kShown); ++i)
    listed.push_back(Grouped(kinds[i].second.second) + " " + EscapeMarkup(kinds[i].first));
  if (kinds.size() > kShown) listed.push_back("and " + Counted(std::ssize(kinds) - std::ssize(listed), "more kind"));
  return safe::StrFormat("%s, for roughly %s of the time: %s.", Counted(report.Count(Placement::kCpu), "operator"),
                         Percent(ShareOfTime(report, report.CpuCycles())), absl::StrJoin(listed, ", "));
}

std::string Change(const Report& report) {
  const std::optional<Suggestion> suggestion = Suggest(report);
  if (!suggestion) return "";
  std::string html = EscapeMarkup(suggestion->text);
  for (const auto& [key, value] : suggestion->options)
    absl::StrAppend(&html, " <code>--", key, value == "true" ? "" : " " + value, "</code>");
  return html;
}

}  // namespace

std::string Headline(const Report& report) {
  std::string html = "<h1>" + EscapeMarkup(report.name) + "</h1>";
  if (report.target) {
    const target::Target& target = *report.target;
    safe::StrAppendFormat(&html, "<p>%s at %g MHz, %s, %s%s</p>\n<dl class=\"cards\">%s%s%s</dl>\n", target.npu.name,
                          target.clock_hz / 1e6, EscapeMarkup(target.system_config), EscapeMarkup(target.memory_mode),
                          report.plan                ? "; " + Aim(report)
                          : report.target_is_assumed ? " (assumed: the file does not say)"
                                                     : "",
                          MemoryCards(report), TimeCard(report), OperatorCard(report));
  } else {
    html += "<p>This file has no command stream, so all of it runs on the CPU.</p>\n";
  }
  for (const std::string& warning : report.warnings)
    absl::StrAppend(&html, "<p class=\"warning\">", EscapeMarkup(warning), "</p>\n");
  for (const std::string& need : report.needs)
    absl::StrAppend(&html, "<p class=\"warning\">Needs: ", EscapeMarkup(need), "</p>\n");
  return html;
}

Section Findings(const Report& report, const Labels& labels) {
  const bool uses_cpu = report.Count(Placement::kCpu) > 0;
  return {"findings", "Findings", "",
          absl::StrCat("<dl class=\"findings\">\n", Finding(nullptr, "What would help most", Change(report)),
                       Finding(report.PeakBuffers().empty() ? nullptr : "peak", "The peak", Peak(report, labels)),
                       Finding("layers", "The slowest layers", Slowest(report, labels)),
                       Finding(uses_cpu ? "cpu" : nullptr, "On the CPU", uses_cpu ? OnCpu(report) : "No operator."),
                       "</dl>\n")};
}

int64_t CyclesOf(const Operator& op) { return op.placement == Placement::kCpu ? op.cpu_cycles : op.cycles; }

std::vector<size_t> SlowestFirst(const Report& report) {
  std::vector<size_t> order;
  for (size_t i = 0; i < report.operators.size(); ++i) {
    if (CyclesOf(report.operators[i]) > 0) order.push_back(i);
  }
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return CyclesOf(report.operators[i]); });
  return order;
}

double ShareOfTime(const Report& report, int64_t cycles) {
  return static_cast<double>(cycles) /
         std::max(static_cast<double>(report.Cycles()) + static_cast<double>(report.CpuCycles()), 1.0);
}

}  // namespace markeb::report
