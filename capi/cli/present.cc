#include "present.h"

#include <algorithm>
#include <map>
#include <set>

#include "terminal.h"

namespace markeb::cli {
namespace {

constexpr size_t kLabelWidth = 14;
constexpr size_t kNameWidth = 44;
constexpr size_t kCpuGroupsShown = 3;

// These give a field as text, and "" for null.
std::string Text(const Json& object, const char* key) {
  return object[key].is_null() ? "" : object[key].get<std::string>();
}
std::string Number(const Json& object, const char* key) { return object[key].is_null() ? "" : Grouped(object[key]); }
std::string Name(const Json& object) { return Shortened(object["name"], kNameWidth); }

std::string Size(int64_t bytes) { return Kibibytes(bytes) + " (" + Grouped(bytes) + " bytes)"; }

// "12", or "1:12" outside the main subgraph.
std::string Position(const Json& op) {
  return (op["subgraph"] == 0 ? "" : op["subgraph"].dump() + ":") + op["index"].dump();
}

std::string OperatorLabel(const Json& op) {
  return "operator " + Position(op) + " (" + Text(op, "kind") + " '" + Name(op) + "')";
}

std::string StepLabel(const Json& report, const Json& step) {
  return step["operator"].is_null() ? "a copy" : OperatorLabel(report["operators"][step["operator"].get<size_t>()]);
}

std::string Section(const char* title, const std::string& body) { return std::string(title) + "\n" + body + "\n"; }

std::string Heading(const Json& report) {
  const Json& target = report["target"];
  if (target.is_null()) return Text(report, "name") + ": a " + Text(report, "format") + " model, not compiled\n";
  return Text(report, "name") + " for " + Text(target, "npu") + " (" + Text(target, "system_config") + ", " +
         Text(target, "memory_mode") + (report["target_is_assumed"] == true ? " assumed" : "") + ")\n";
}

std::string MemoryLines(const Json& report) {
  const Json& memory = report["memory"];
  const Json& target = report["target"];
  const int64_t unplanned = memory["unplanned_bytes"];
  std::string arena = Size(memory["arena_bytes"].get<int64_t>() + unplanned);
  if (!target.is_null()) arena += " in " + Text(target, "arena_memory");
  if (unplanned > 0) arena += "; the run-time places " + Kibibytes(unplanned) + " of it";
  std::string text = Line("Arena", arena);
  if (memory["bare_arena_bytes"] != memory["arena_bytes"])
    text += Line("", Size(memory["bare_arena_bytes"]) + " in raw and bare output, which keep the state there");
  if (memory["fast_bytes"] > 0) text += Line("Fast SRAM", Size(memory["fast_bytes"]));
  if (memory["fast_fallback_bytes"] > 0)
    text += Line("", "and as much in TFLite Micro's arena, in case the driver has none; see --assume-fast-memory");
  if (memory["input_region_bytes"] > 0) text += Line("Inputs", Size(memory["input_region_bytes"]) + " in region 3");
  if (memory["output_region_bytes"] > 0) text += Line("Outputs", Size(memory["output_region_bytes"]) + " in region 4");
  if (memory["persistent_bytes"] > 0) text += Line("State", Size(memory["persistent_bytes"]) + " in region 5");
  if (const Json& micro = report["tflite_micro"]; !micro.is_null()) {
    text += Line("TFLite Micro", "an arena of " + Grouped(micro["arena_bytes"]) + " bytes: " +
                                     Number(micro, "tensor_bytes") + " tensors + " + Number(micro, "variable_bytes") +
                                     " variables + " + Number(micro, "runtime_bytes") + " its own");
  }
  if (memory["resident_bytes"] > 0)
    text += Line("Resident", Size(memory["resident_bytes"]) + " of that SRAM keeps weights");
  if (!target.is_null()) text += Line("SRAM in all", Size(memory["total_sram_bytes"]));
  std::string flash = Size(memory["flash_bytes"]);
  if (!report["segments"].empty()) {
    flash += ": " + Kibibytes(memory["constant_bytes"]) + " NPU constants, " + Kibibytes(memory["command_bytes"]) +
             " commands";
  }
  return text + Line("Flash", flash);
}

std::string LatencyLines(const Json& report) {
  const Json& estimate = report["estimate"];
  const std::string cpu = "roughly " + Number(estimate, "cpu_cycles") + " cycles on the CPU";
  if (report["target"].is_null()) return estimate["cpu_cycles"] > 0 ? Line("Latency", cpu) : "";
  const std::string total = Milliseconds(estimate["total_seconds"]) +
                            Format(" ms at %g MHz", report["target"]["clock_hz"].get<double>() / 1e6);
  const std::string npu = Number(estimate, "cycles") + " cycles, estimated";
  if (estimate["cpu_cycles"] == 0) return report["segments"].empty() ? "" : Line("Latency", total + " (" + npu + ")");
  return Line("Latency", total) +
         (report["segments"].empty() ? ""
                                     : Line("", Milliseconds(estimate["seconds"]) + " ms on the NPU (" + npu + ")")) +
         Line("", Milliseconds(estimate["cpu_seconds"]) + " ms on the CPU (roughly " + Number(estimate, "cpu_cycles") +
                      " cycles, with reference kernels)");
}

std::string BandLines(const Json& report) {
  const Json& bands = report["bands"];
  if (bands.is_null()) return "";
  const double seconds = bands["longest_before_last_cycles"].get<double>() / report["target"]["clock_hz"].get<double>();
  return Line("Bands", Number(bands, "count") + " of " + Counted(bands["rows"], "row") + " (" +
                           Number(bands, "size_bytes") + " bytes); the longest takes " +
                           Milliseconds(bands["longest_seconds"]) + " ms, and before the last " +
                           Milliseconds(seconds) + " ms");
}

std::string BudgetLine(const Json& report) {
  if (report["plan"].is_null() || report["plan"]["worthwhile_budget"].is_null()) return "";
  const Json& point = report["plan"]["worthwhile_budget"];
  const int64_t cycles = report["estimate"]["cycles"];
  return Line("", "--arena-cache-size " + point["sram_bytes"].dump() + " would take " + Number(point, "cycles") +
                      " cycles, " + Grouped(100 * (cycles - point["cycles"].get<int64_t>()) / cycles) + "% fewer");
}

std::string PeakLines(const Json& report) {
  if (report["plan"].is_null() || report["plan"]["peak"].is_null()) return "";
  const Json& peak = report["plan"]["peak"];
  if (peak["buffers"].empty()) return "";
  std::string text = Line("Peak", "at " + StepLabel(report, peak));
  const size_t shown = std::min<size_t>(peak["buffers"].size(), 3);
  for (size_t i = 0; i < shown; ++i) {
    const Json& buffer = report["plan"]["buffers"][peak["buffers"][i].get<size_t>()];
    text += Line("", Kibibytes(buffer["size_bytes"]) + " " + Text(buffer, "kind") + " '" + Name(buffer) + "'");
  }
  const size_t rest = peak["buffers"].size() - shown;
  return rest == 0 ? text : text + Line("", "and " + Grouped(static_cast<int64_t>(rest)) + " more; see --show-peak");
}

std::string ShareLine(const Json& report) {
  const int64_t npu = report["operator_counts"]["npu"];
  const int64_t cpu = report["operator_counts"]["cpu"];
  const std::string streams = Counted(std::ssize(report["segments"]), "command stream");
  if (report["plan"].is_null()) return Line("Operators", streams + ", " + Counted(cpu, "CPU operator"));
  if (cpu == 0) return Line("Operators", "all " + Grouped(npu) + " on the NPU, in " + streams);
  return Line("Operators", Grouped(npu) + " of " + Grouped(npu + cpu) + " on the NPU (" +
                               Grouped(100 * npu / (npu + cpu)) + "%), in " + streams + "; " + Grouped(cpu) +
                               " on the CPU");
}

// The CPU operators by kind, the commonest first.
std::vector<std::vector<const Json*>> CpuGroups(const Json& report) {
  std::map<std::string, size_t> numbers;
  std::vector<std::vector<const Json*>> groups;
  for (const Json& op : report["operators"]) {
    if (op["placement"] != "cpu") continue;
    const auto [entry, added] = numbers.emplace(Text(op, "kind"), groups.size());
    if (added) groups.emplace_back();
    groups[entry->second].push_back(&op);
  }
  std::stable_sort(groups.begin(), groups.end(), [](const auto& a, const auto& b) { return a.size() > b.size(); });
  return groups;
}

// Converters make names of hundreds of characters, and reasons quote them.
std::string WithShortWords(const std::string& text) {
  std::string result;
  for (size_t begin = 0; begin < text.size();) {
    const size_t end = std::min(text.find(' ', begin), text.size() - 1) + 1;
    result += Shortened(text.substr(begin, end - begin), kNameWidth + 3);
    begin = end;
  }
  return result;
}

std::string CpuLines(const Json& report) {
  std::string text;
  std::string others;
  size_t shown = 0;
  std::set<std::string> reasons;
  bool all_shown = true;
  for (const std::vector<const Json*>& group : CpuGroups(report)) {
    const Json& op = *group.front();
    if (shown == kCpuGroupsShown || op["reason"].is_null() || !reasons.insert(Text(op, "reason")).second) {
      others += (others.empty() ? "" : ", ") + Grouped(std::ssize(group)) + " " + Text(op, "kind");
      continue;
    }
    const std::string more = group.size() > 1 ? " and " + Grouped(std::ssize(group) - 1) + " more of its kind" : "";
    text +=
        Line(shown++ == 0 ? "On the CPU" : "", OperatorLabel(op) + more + ": " + WithShortWords(Text(op, "reason")));
    all_shown &= group.size() == 1;
  }
  if (shown == 0) return others.empty() ? "" : Line("On the CPU", others);
  if (all_shown && others.empty()) return text;
  return text + Line("", (others.empty() ? "" : "also " + others + "; ") + "see --show-cpu-operations");
}

Row BufferRow(const Json& buffer) {
  return {Number(buffer, "region"),
          Number(buffer, "offset"),
          Number(buffer, "size_bytes"),
          buffer["live_begin"].dump() + "-" + std::to_string(buffer["live_end"].get<int64_t>() - 1),
          Text(buffer, "kind"),
          buffer["kind"] == "weights" ? "" : Text(buffer, "layout"),
          Text(buffer, "name")};
}

std::string BufferRows(const std::vector<Row>& rows) {
  return Table({"#Region", "#Offset", "#Bytes", "Steps", "Kind", "Layout", "Name"}, rows);
}

std::string QuantisationText(const Json& tensor) {
  if (tensor["scales"].size() > 1) return "per channel";
  if (tensor["scales"].empty() || !tensor["scales"][0].is_number()) return "";
  return Format("%.9g, ", tensor["scales"][0].get<double>()) + tensor["zero_points"][0].dump();
}

}  // namespace

std::string Line(const std::string& label, const std::string& text) {
  return "  " + label + std::string(kLabelWidth - label.size(), ' ') + Wrapped(text, kLabelWidth + 2) + "\n";
}

int64_t StateCopies(const Json& report) {
  return report["tflite_micro"].is_null() ? 0 : report["tflite_micro"]["state_copies"].get<int64_t>();
}

std::string NeedLines(const Json& document) {
  std::string text;
  for (const Json& need : document["needs"]) text += Line(text.empty() ? "Needs" : "", need);
  return text;
}

std::string Summary(const Json& report) {
  const int64_t copies = StateCopies(report);
  return Heading(report) + MemoryLines(report) + LatencyLines(report) + BandLines(report) + BudgetLine(report) +
         PeakLines(report) + ShareLine(report) +
         (copies > 0 ? Line("", "the CPU copies the state with " + Counted(copies, "RESHAPE")) : "") +
         CpuLines(report) + NeedLines(report);
}

std::string LinkSummary(const Json& link) {
  const Json& memory = link["memory"];
  std::string text = Heading({{"name", link["name"]}, {"target", link["target"]}, {"target_is_assumed", false}}) +
                     Line("Arena", Size(memory["arena_bytes"]) + " in " + Text(link["target"], "arena_memory") + "; " +
                                       Number(memory, "lasting_bytes") + " of them hold state and kept tensors");
  if (memory["fast_bytes"] > 0) text += Line("Fast SRAM", Size(memory["fast_bytes"]));
  text += Line("SRAM in all", Size(memory["total_sram_bytes"])) +
          Line("Flash", Size(memory["flash_bytes"]) + "; sharing saves " + Number(memory, "saved_flash_bytes"));
  std::vector<Row> rows;
  for (const Json& model : link["models"]) {
    const Json& micro = model["tflite_micro"];
    const bool is_bare = link["runtime"] == "bare";
    rows.push_back(
        {Name(model), is_bare ? Number(model["memory"], "arena_bytes") : Number(micro, "tensor_bytes"),
         is_bare ? "" : Grouped(micro["variable_bytes"].get<int64_t>() + micro["runtime_bytes"].get<int64_t>()),
         Number(model["estimate"], "cycles"), Milliseconds(model["estimate"]["total_seconds"]),
         Number(model["operator_counts"], "cpu")});
  }
  return text + Table({"Model", "#Uses bytes", "#Its interpreter's", "#NPU cycles", "#ms", "#On CPU"}, rows);
}

std::string TargetTable(const Json& report) {
  const Json& target = report["target"];
  std::vector<Row> rows;
  for (const Json& port : target["ports"]) {
    rows.push_back({"AXI" + std::to_string(rows.size()), Text(port, "kind"),
                    Format("%g", port["bytes_per_cycle"].get<double>()), Number(port, "burst_bytes"),
                    Number(port, "read_latency"), Number(port, "write_latency")});
  }
  std::string text = Table({"Port", "Memory", "#Bytes a cycle", "#Burst", "#Read latency", "#Write latency"}, rows);
  text += Line("Constants", Text(target, "constant_memory")) + Line("Arena", Text(target, "arena_memory"));
  if (!target["fast_memory"].is_null()) text += Line("Fast region", Text(target, "fast_memory"));
  if (!target["arena_cache_size"].is_null()) text += Line("Cache size", Size(target["arena_cache_size"]));
  return Section("Memory system", text);
}

std::string SignatureTable(const Json& report) {
  std::vector<Row> rows;
  for (const Json& signature : report["signatures"]) {
    const size_t first = rows.size();
    for (const std::string role : {"input", "output"}) {
      for (const Json& tensor : signature[role + "s"]) {
        rows.push_back({Text(signature, "key"), role, Text(tensor, "type"), tensor["shape"].dump(),
                        Text(tensor, tensor["alias"].is_null() ? "name" : "alias")});
      }
    }
    if (rows.size() == first) rows.push_back({Text(signature, "key"), "", "", "", ""});
  }
  return rows.empty() ? "" : Section("Signatures", Table({"Key", "Role", "Type", "Shape", "Name"}, rows));
}

std::string InterfaceTable(const Json& report) {
  std::vector<Row> rows;
  for (const std::string role : {"input", "output", "variable"}) {
    for (const Json& tensor : report[role + "s"]) {
      rows.push_back({role, Text(tensor, "type"), tensor["shape"].dump(), QuantisationText(tensor),
                      Number(tensor, "region"), Number(tensor, "offset"), Text(tensor, "name")});
    }
  }
  return Section("Interface",
                 Table({"Role", "Type", "Shape", "Scale, zero point", "#Region", "#Offset", "Name"}, rows));
}

std::string DelegateTable(const Json& report) {
  std::vector<Row> rows;
  for (const Json& op : report["operators"]) {
    if (report["format"] != "pte" || op["placement"] != "npu") continue;
    const Json& segment = report["segments"][rows.size()];
    Row& row = rows.emplace_back(Row{Position(op), Text(report["target"], "npu")});
    for (const char* key :
         {"arena_bytes", "fast_bytes", "persistent_bytes", "constant_bytes", "command_bytes", "cycles"})
      row.push_back(Number(segment, key));
  }
  if (rows.empty()) return "";
  return Section("Delegates",
                 Table({"#Index", "NPU", "#Scratch", "#Fast", "#State", "#Weights", "#Commands", "#Cycles"}, rows));
}

std::string CpuOperatorList(const Json& report) {
  std::string text;
  for (const Json& op : report["operators"]) {
    if (op["placement"] != "cpu") continue;
    text += "  " + Position(op) + " " + Text(op, "kind") + " '" + Text(op, "name") + "'\n";
    if (!op["reason"].is_null()) text += "      " + Wrapped(op["reason"], 6) + "\n";
  }
  return Section("On the CPU", text.empty() ? "  none\n" : text);
}

std::string OperatorTable(const Json& report) {
  std::vector<Row> rows;
  for (const Json& op : report["operators"]) {
    rows.push_back({Position(op), Text(op, "kind"), Text(op, "placement"),
                    Number(op, op["placement"] == "cpu" ? "cpu_cycles" : "cycles"), Text(op, "bound"), Name(op)});
  }
  return Section("Operators", Table({"#Index", "Kind", "Place", "#Cycles", "Bound by", "Name"}, rows));
}

std::string PeakTables(const Json& report) {
  const Json& plan = report["plan"];
  if (plan["peak"].is_null()) return Section("Peak", "  nothing is planned\n");
  std::vector<Row> buffers;
  for (const Json& index : plan["peak"]["buffers"]) buffers.push_back(BufferRow(plan["buffers"][index.get<size_t>()]));
  std::vector<Row> front;
  for (const Json& point : plan["front"])
    front.push_back({Number(point, "sram_bytes"), Number(point, "cycles"), Number(point, "total_sram_bytes"),
                     Number(point, "flash_bytes")});
  return Section("Peak", "  step " + plan["peak"]["step"].dump() + ", " + StepLabel(report, plan["peak"]) + "\n" +
                             BufferRows(buffers)) +
         Section("The fastest plan for each size",
                 Table({"#SRAM bytes", "#Cycles", "#SRAM in all", "#Flash bytes"}, front));
}

std::string ScheduleTable(const Json& report) {
  std::vector<Row> rows;
  for (const Json& step : report["plan"]["timeline"]) {
    rows.push_back(
        {std::to_string(rows.size()), Text(step, "placement"), Number(step, "stripes"), "", StepLabel(report, step)});
  }
  int64_t number = 0;
  for (const Json& cascade : report["plan"]["cascades"]) {
    for (size_t step = cascade["begin"]; step < cascade["end"]; ++step) rows[step][3] = std::to_string(number);
    ++number;
  }
  return Section("Schedule", Table({"#Step", "Place", "#Stripes", "#Cascade", "Source"}, rows));
}

std::string BufferTable(const Json& report) {
  std::vector<Row> rows;
  for (const Json& buffer : report["plan"]["buffers"]) rows.push_back(BufferRow(buffer));
  return Section("Buffers", BufferRows(rows));
}

std::string WeightSizes(const Json& report) {
  const Json& plan = report["plan"];
  return Section("Weights", Line("Original", Size(plan["raw_weight_bytes"])) +
                                Line("Encoded", Size(plan["encoded_weight_bytes"])));
}

}  // namespace markeb::cli
