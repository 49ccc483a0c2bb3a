// The commands that take a finished model, and the flags that take none.
#include <algorithm>

#include "commands.h"
#include "failure.h"
#include "input_sets.h"
#include "present.h"
#include "terminal.h"

namespace markeb::cli {
namespace {

std::string LayerLines(const Json& report) {
  constexpr size_t kLayersShown = 8;
  if (report["layers"].empty()) return "";
  constexpr std::pair<const char*, const char*> kStates[] = {
      {"compared", "compared"}, {"exercised", "exercised through later ones"},
      {"constant", "constant"}, {"unseen", "unseen"},
      {"not_run", "not run"},   {"wrong", "wrong"}};
  std::string counts;
  for (const auto& [state, words] : kStates) {
    const int64_t count = report["layer_counts"][state];
    if (count > 0) counts += (counts.empty() ? "" : ", ") + Grouped(count) + " " + words;
  }
  int64_t channels = 0;
  int64_t varied = 0;
  std::vector<std::string> others;
  for (const Json& layer : report["layers"]) {
    channels += layer["channels"].get<int64_t>();
    varied += layer["varied_channels"].get<int64_t>();
    if (layer["state"] == "compared") continue;
    others.push_back((layer["subgraph"] == 0 ? "" : layer["subgraph"].dump() + ":") + layer["index"].dump() + " " +
                     layer["kind"].get<std::string>() + " (" + layer["state"].get<std::string>() + ")");
  }
  std::string text =
      Line("Layers", counts) + Line("Channels", Grouped(varied) + " of " + Grouped(channels) + " varied");
  std::string list;
  for (size_t i = 0; i < std::min(others.size(), kLayersShown); ++i) list += (i == 0 ? "" : ", ") + others[i];
  if (others.size() > kLayersShown) list += ", and more; see --json";
  // After a wrong layer, all that follow are.
  return others.empty() || report["verdict"] == "wrong" ? text : text + Line("Not compared", list);
}

std::string VerificationText(const Json& report) {
  constexpr size_t kHazardsShown = 10;
  std::string text = report["verdict"].get<std::string>() + ": " + report["message"].get<std::string>() + "\n";
  text += LayerLines(report);
  for (size_t i = 0; i < std::min(report["hazards"].size(), kHazardsShown); ++i) {
    text += Line(i == 0 ? "Hazards" : "", report["hazards"][i]);
  }
  if (report["hazards"].size() > kHazardsShown) text += Line("", "and more; see --json");
  for (size_t i = 0; i < report["skipped_operators"].size(); ++i) {
    text += Line(i == 0 ? "Not run" : "", report["skipped_operators"][i]);
  }
  return text + NeedLines(report);
}

void ListSections(const Arguments& arguments) {
  Files files;
  const Json sections = Parse(ConfigMaker(arguments, files).Make().Describe("sections.json"));
  if (arguments.Has("json")) return PrintJson(sections);
  for (const Json& name : sections["system_configs"]) Print("System_Config." + name.get<std::string>() + "\n");
  for (const Json& name : sections["memory_modes"]) Print("Memory_Mode." + name.get<std::string>() + "\n");
}

}  // namespace

Model LoadModel(Files& files, const std::string& path) {
  const std::string content = files.Read(path);
  return ForFile(path, [&] { return Model(content); });
}

Model LoadEntry(const Arguments& arguments, Files& files, const std::string& path) {
  Model model = LoadModel(files, path);
  if (!arguments.Has("signature")) return model;
  return ForFile(path, [&] { return model.Signature(arguments.Last("signature", "")); });
}

const char* NameOfError(int32_t code) {
  constexpr const char* kNames[] = {"file",
                                    "usage",
                                    "",
                                    "invalid_argument",
                                    "invalid_model",
                                    "invalid_config",
                                    "unsupported",
                                    "over_budget",
                                    "limit_exceeded",
                                    "cancelled",
                                    "out_of_memory"};
  return code >= kErrorFile && code < MARKEB_ERROR_INTERNAL ? kNames[code - kErrorFile] : "internal";
}

Json ErrorJson(const Error& error) {
  const auto& [cause, option, given, needed] = error.remedy();
  const Json remedy = {{"option", option}, {"given", given}, {"needed", needed}};
  return {{"kind", NameOfError(error.code())}, {"message", error.what()}, {"remedy", option.empty() ? Json() : remedy}};
}

void PrintJsonError(const Error& error) {
  Json document = {{"document", "error"}, {"version", 1}};
  document.update(ErrorJson(error));
  PrintJson(document);
}

bool AnswerQuery(const Arguments& arguments) {
  if (arguments.Has("help")) {
    Print(Help());
  } else if (arguments.Has("version")) {
    Print(Format("%s\n", markeb_version()));
  } else if (arguments.Has("api-version")) {
    Print(Format("%d.%d\n", markeb_version_number() / 10000, markeb_version_number() / 100 % 100));
  } else if (arguments.Has("list-config-files")) {
    Print("Arm/vela.ini\n");
  } else if (arguments.Has("list-configs")) {
    ListSections(arguments);
  } else if (arguments.Has("supported-ops-report")) {
    std::vector<OutputFile> outputs;
    outputs.push_back({"SUPPORTED_OPS.md", Describe("operators.md")});
    Files().Write(outputs);
    PrintPath("Wrote", outputs[0].path);
  } else {
    return false;
  }
  return true;
}

int InspectCommand(const Arguments& arguments) {
  arguments.ExpectPaths(1, "a model");
  Files files;
  const Config config = ConfigMaker(arguments, files).Make();
  const Model model = LoadModel(files, arguments.paths[0]);
  Monitor monitor(arguments.Has("quiet"), arguments.Has("timing"));
  const auto inspect = [&](const char* topic) {
    Blob result = ForFile(arguments.paths[0], [&] { return model.Inspect(topic, config, monitor.hooks()); });
    monitor.Finish();
    return result;
  };
  // The disassembly comes first, since it works on streams that are too damaged for the rest.
  if (arguments.Has("disassemble")) Print(inspect("commands.txt").view(), arguments.Has("json") ? stderr : stdout);
  const Blob document = inspect("report.json");
  if (arguments.Has("json")) {
    Print(document.view());
  } else if (!arguments.Has("quiet")) {
    const Json report = Parse(document);
    Print(InterfaceTable(report) + SignatureTable(report) + DelegateTable(report));
    if (arguments.Has("show-cpu-operations")) Print(CpuOperatorList(report));
    Print(Summary(report));
  }
  return kExitSuccess;
}

int VerifyCommand(const Arguments& arguments) {
  arguments.ExpectPaths(2, "the original model and the compiled one");
  Files files;
  const Config config = ConfigMaker(arguments, files).Make();
  const Model original = LoadEntry(arguments, files, arguments.paths[0]);
  const Model compiled = LoadModel(files, arguments.paths[1]);
  std::vector<std::string> inputs;
  if (arguments.Has("input")) inputs = ReadInputSets(FilesOfTensors(arguments, "input", original), files, original);

  Monitor monitor(arguments.Has("quiet"), arguments.Has("timing"));
  const Outcome outcome = Verify(original, compiled, config, inputs, monitor.hooks());
  monitor.Finish();
  if (arguments.Has("json")) {
    Print(outcome.report.view());
  } else if (!arguments.Has("quiet") || outcome.verdict != MARKEB_VERDICT_EXACT) {
    Print(VerificationText(Parse(outcome.report)));
  }
  return outcome.verdict;
}

}  // namespace markeb::cli
