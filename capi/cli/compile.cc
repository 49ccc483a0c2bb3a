// The commands that compile: the default one, and compare.
#include <algorithm>
#include <set>

#include "commands.h"
#include "failure.h"
#include "outputs.h"
#include "present.h"
#include "terminal.h"
#include "vela_summary.h"

namespace markeb::cli {
namespace {

struct View {
  std::string (*present)(const Json&);
  std::vector<std::string> flags;
};

void WarnOfLeftovers(const std::vector<std::string>& paths) {
  if (paths.empty()) return;
  std::string list;
  for (const std::string& path : paths) list += (list.empty() ? "'" : ", '") + path + "'";
  Say("warning", "left from a compile for another target, other options or another model, and not replaced: " + list +
                     ". Delete what is out of date, or give each target its own --output-dir");
}

void PrintViews(const Arguments& arguments, const Program& program, const Json& report) {
  const View views[] = {
      {TargetTable, {"verbose-config"}},
      {InterfaceTable, {"show-subgraph-io-summary", "verbose-quantization"}},
      {OperatorTable, {"verbose-operators", "verbose-cycle-estimate", "verbose-performance"}},
      {ScheduleTable, {"verbose-schedule", "verbose-packing"}},
      {BufferTable, {"verbose-allocation", "verbose-tensor-purpose", "verbose-tensor-format"}},
      {WeightSizes, {"verbose-weights"}},
      {PeakTables, {"show-peak"}},
      {CpuOperatorList, {"show-cpu-operations"}},
  };
  // With --json, standard output holds nothing else.
  std::FILE* stream = arguments.Has("json") ? stderr : stdout;
  if (arguments.Wants("verbose-register-command-stream")) Print(program.Artifact("commands.txt").view(), stream);
  for (const View& view : views) {
    const auto wanted = [&](const std::string& flag) { return arguments.Wants(flag); };
    if (std::any_of(view.flags.begin(), view.flags.end(), wanted)) Print(view.present(report), stream);
  }
}

std::vector<Setting> ImpliedSettings(const Arguments& arguments) {
  std::string stages = arguments.Last("dump-ir", "");
  if (arguments.Wants("verbose-quantization")) stages += ",import";
  if (arguments.Wants("verbose-graph")) stages += ",import,partition";
  if (arguments.Wants("verbose-high-level-command-stream")) stages += ",plan";
  std::vector<Setting> settings = {{"dump-ir", stages}};
  if (IsForBareAlone(arguments)) settings.push_back({"no-interpreter", "true"});
  return settings;
}

// Every combination of the values given for the flags that compare varies.
std::vector<std::vector<Setting>> Combinations(const Arguments& arguments) {
  std::vector<std::vector<Setting>> combinations(1);
  for (const std::string flag :
       {"accelerator-config", "system-config", "memory-mode", "optimise", "arena-cache-size", "sram-budget"}) {
    std::vector<std::string> values = arguments.Items(flag);
    if (values.empty() && flag == "accelerator-config") {
      const Json targets = Parse(Describe("targets.json"));
      for (const Json& npu : targets["npus"]) values.push_back(npu["name"]);
    }
    if (values.empty() && flag == "optimise" && !arguments.Has("arena-cache-size") && !arguments.Has("sram-budget"))
      values = {"Size", "Performance"};
    if (values.empty()) values = {""};
    std::vector<std::vector<Setting>> longer;
    for (const std::vector<Setting>& combination : combinations) {
      for (const std::string& value : values) longer.emplace_back(combination).push_back({flag, value});
    }
    combinations = std::move(longer);
  }
  return combinations;
}

// A failure is part of the result, and is added to `failures` too.
Json Trial(const Model& model, const Config& config, const std::vector<Setting>& settings, const Hooks& hooks,
           std::vector<Error>& failures) {
  Json result;
  for (const Setting& setting : settings) {
    result["options"][setting.flag] = setting.value.empty() ? Json() : Json(setting.value);
  }
  result["error"] = result["target"] = nullptr;
  try {
    result["target"] = Parse(config.Describe("target.json"))["target"];
    const Json report = Parse(Program(model, config, hooks).Artifact("report.json"));
    for (const char* key : {"memory", "estimate", "operator_counts", "warnings"}) result[key] = report[key];
  } catch (const Error& error) {
    result["error"] = ErrorJson(error);
    failures.push_back(error);
  }
  return result;
}

Row TrialRow(const Json& trial) {
  const auto option = [&](const char* key) {
    const Json& value = trial["options"][key];
    return value.is_null() ? "" : value.get<std::string>();
  };
  const Json& target = trial["target"];
  std::string goal = option("optimise");
  for (const std::string& budget : {option("arena-cache-size"), option("sram-budget")})
    goal += (goal.empty() || budget.empty() ? "" : " ") + budget;
  Row row = {option("accelerator-config"),
             target.is_null() ? option("system-config") : target["system_config"].get<std::string>(),
             target.is_null() ? option("memory-mode") : target["memory_mode"].get<std::string>(), goal};
  if (!trial["error"].is_null()) {
    const std::string message = trial["error"]["message"];
    row.push_back(message.substr(0, std::min(message.find(". "), message.find_first_of(";\n"))));
    return row;
  }
  const Json& memory = trial["memory"];
  const auto kibibytes = [](const Json& bytes) { return Format("%.1f", bytes.get<double>() / 1024); };
  row.insert(row.end(), {kibibytes(memory["sram_bytes"]), kibibytes(memory["total_sram_bytes"]),
                         target["fast_memory"].is_null() ? "" : kibibytes(memory["arena_bytes"]),
                         kibibytes(memory["flash_bytes"]), Grouped(trial["estimate"]["cycles"]),
                         Milliseconds(trial["estimate"]["total_seconds"]), Grouped(trial["operator_counts"]["cpu"]),
                         trial["estimate"]["cpu_cycles"] > 0 ? Milliseconds(trial["estimate"]["cpu_seconds"]) : ""});
  return row;
}

}  // namespace

int CompileCommand(const Arguments& arguments) {
  arguments.ExpectPaths(1, "a model");
  Files files;
  const Config config = ConfigMaker(arguments, files).Make(ImpliedSettings(arguments));
  const Model model = LoadModel(files, arguments.paths[0]);
  const Product main = MainProduct(arguments, model);
  const std::vector<Product> extras = ExtraProducts(WithTestedOutput(arguments, main));

  Monitor monitor(arguments.Has("quiet"), arguments.Has("timing") || arguments.Wants("verbose-progress"));
  const Program program(model, config, monitor.hooks());
  monitor.Finish();

  Json report = Parse(program.Artifact("report.json"));
  const OutputFolder folder(arguments, program, report);
  const std::vector<OutputFile> outputs = folder.MakeOutputs(main, extras);
  files.Write(outputs);
  WarnOfLeftovers(folder.Leftovers(outputs));
  PrintViews(arguments, program, report);
  if (arguments.Has("json")) {
    for (const OutputFile& output : outputs) report["files"].push_back(output.path);
    PrintJson(report);
  } else if (!arguments.Has("quiet")) {
    Print(Summary(report));
    for (const OutputFile& output : outputs) PrintPath(&output == outputs.data() ? "Wrote" : "", output.path);
    if (!IsTerminal(stdout)) Print(VelaSummary(report, program.Artifact("summary.csv").view()));
  }
  return kExitSuccess;
}

int CompareCommand(const Arguments& arguments) {
  arguments.ExpectPaths(1, "a model");
  Files files;
  const ConfigMaker maker(arguments, files);
  const std::vector<std::vector<Setting>> combinations = Combinations(arguments);
  std::vector<Config> configs;
  configs.reserve(combinations.size());
  for (const std::vector<Setting>& settings : combinations) configs.push_back(maker.Make(settings));
  const Model model = LoadModel(files, arguments.paths[0]);

  Json document = {{"document", "comparison"}, {"version", 1}, {"rows", Json::array()}};
  std::vector<Row> rows;
  std::vector<Error> failures;
  Monitor monitor(arguments.Has("quiet"), arguments.Has("timing"));
  // Most warnings are the same for every row.
  std::set<std::string> said;
  Hooks hooks = monitor.hooks();
  hooks.log = [&said, say = hooks.log](int32_t level, const char* message) {
    if (said.insert(message).second) say(level, message);
  };
  for (size_t i = 0; i < configs.size(); ++i) {
    document["rows"].push_back(Trial(model, configs[i], combinations[i], hooks, failures));
    rows.push_back(TrialRow(document["rows"].back()));
  }
  monitor.Finish();
  if (arguments.Has("json")) {
    PrintJson(document);
  } else if (!arguments.Has("quiet")) {
    Print(Table({"NPU", "System", "Memory mode", "Goal", "#SRAM KiB", "#In all", "#DRAM KiB", "#Flash KiB", "#Cycles",
                 "#ms", "#On CPU", "#CPU ms"},
                rows));
  }
  if (failures.size() < rows.size()) return kExitSuccess;
  Say("error", failures.front().what());
  return ExitCodeOf(failures.front().code());
}

}  // namespace markeb::cli
