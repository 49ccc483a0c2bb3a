#include "report/html/markup.h"

#include "absl/strings/str_cat.h"
#include "report/html/names.h"
#include "report/text.h"
#include "support/format.h"

namespace markeb::report {
namespace {

const char* ClassOf(Table::Kind kind) {
  constexpr const char* kNames[] = {"word", "number", "text"};
  return kNames[static_cast<int>(kind)];
}

}  // namespace

// A short time keeps a digit.
std::string Milliseconds(double seconds) {
  const double time = seconds * 1e3;
  return time > 0 && time < 1e-3 ? safe::StrFormat("%.1g ms", time) : safe::StrFormat("%.3f ms", time);
}

Labels::Labels(const Report& report) : report_(report) {
  std::vector<std::string> names;
  names.reserve(report.operators.size());
  for (const Operator& op : report.operators) names.push_back(op.name);
  for (const int index : report.PeakBuffers()) names.push_back(report.plan->buffers[index].name);
  short_names_ = ShortNames(std::move(names));
}

std::string Labels::Name(const std::string& name) const {
  const std::string& shown = short_names_.at(name);
  const std::string title = shown == name ? "" : " title=\"" + EscapeMarkup(name) + "\"";
  return absl::StrCat("<bdi class=\"name\"", title, ">", EscapeMarkup(shown), "</bdi>");
}

std::string Labels::NameThatOpens(const std::string& name) const {
  const std::string& shown = short_names_.at(name);
  if (shown == name) return Name(name);
  return absl::StrCat("<details class=\"name\"><summary>", EscapeMarkup(shown), "</summary>", EscapeMarkup(name),
                      "</details>");
}

std::string Labels::Of(const Operator& op) const {
  return absl::StrCat("operator ", Position(op), ", ", EscapeMarkup(op.kind), " ", Name(op.name));
}

std::string Labels::OfStep(int64_t step) const {
  const int op = report_.plan->timeline[step].source_op;
  return op < 0 ? "a copy" : Of(report_.operators[op]);
}

std::string Position(const Operator& op) {
  return op.subgraph == 0 ? absl::StrCat(op.index) : absl::StrCat(op.subgraph, ":", op.index);
}

Table::Cell Table::Number(int64_t number) { return {Grouped(number), absl::StrCat(number)}; }

void Table::AddRow(const std::vector<Cell>& cells, const std::string& attributes) {
  absl::StrAppend(&rows_, "<tr", attributes, ">");
  for (size_t i = 0; i < cells.size(); ++i) {
    absl::StrAppend(&rows_, "<td class=\"", ClassOf(columns_[i].kind), "\"");
    if (columns_[i].kind == Kind::kNumber) absl::StrAppend(&rows_, " data-title=\"", columns_[i].title, "\"");
    if (!cells[i].key.empty()) absl::StrAppend(&rows_, " data-key=\"", cells[i].key, "\"");
    absl::StrAppend(&rows_, ">", cells[i].markup, "</td>");
  }
  rows_ += "</tr>\n";
}

std::string Table::Markup() const {
  if (rows_.empty()) return "";
  std::string html = "<table><thead><tr>";
  for (const Column& column : columns_) {
    absl::StrAppend(&html, "<th scope=\"col\" class=\"", ClassOf(column.kind), "\"",
                    column.is_descending ? " aria-sort=\"descending\">" : ">", column.title, "</th>");
  }
  return absl::StrCat(html, "</tr></thead><tbody>\n", rows_, "</tbody></table>\n");
}

}  // namespace markeb::report
