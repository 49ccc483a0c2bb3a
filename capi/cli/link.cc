// The command that compiles several models for one arena.
#include <algorithm>

#include "commands.h"
#include "failure.h"
#include "outputs.h"
#include "present.h"
#include "terminal.h"

namespace markeb::cli {
namespace {

constexpr char kDefaultName[] = "models";

// Those of the whole, and then each model's file, which is for verify and inspect.
std::vector<OutputFile> LinkedOutputs(const Program& program, const Json& link, const std::string& folder,
                                      const std::vector<Product>& products) {
  const std::string identifier = link["identifier"];
  std::vector<OutputFile> outputs;
  const auto add = [&](const std::string& name, const std::string& artifact) {
    outputs.push_back({JoinPath(folder, identifier + name), program.Artifact(artifact.c_str())});
  };
  const auto add_for_each_model = [&](const std::string& suffix, const std::string& artifact) {
    for (const Json& model : link["models"]) {
      const std::string own = model["identifier"];
      add(("_" + own).append(suffix), (own + "/").append(artifact));
    }
  };
  for (const Product& product : products) {
    if (product.is_source || std::string_view(product.emit) == "json") {
      add(product.suffix, product.artifact);
    } else {
      add_for_each_model(product.suffix, product.artifact);
    }
    if (product.is_source) CheckIdentifier(folder, identifier, outputs.back().content.view());
  }
  const std::string extension = link["runtime"] == "bare" ? "npz" : "tflite";
  add_for_each_model("_vela." + extension, "model." + extension);
  return outputs;
}

}  // namespace

int LinkCommand(const Arguments& given) {
  if (given.paths.empty()) FailUsage("expected the models to link; see --help");
  Arguments arguments = given;
  if (Emits(arguments, "selftest")) FailUsage("--emit: a self-test is for one model; compile each by itself for that");
  const bool is_bare = Emits(arguments, "bare") || LowerCase(arguments.Last("no-interpreter", "")) == "true";
  if (is_bare && Emits(arguments, "micro"))
    FailUsage("--emit: models are linked for bare or for micro, since the two keep state differently; link twice");
  arguments.settings.push_back({"emit", is_bare ? "bare" : "micro"});
  const std::vector<Product> products = ExtraProducts(arguments);

  Files files;
  const ConfigMaker maker(arguments, files);
  const Config whole = maker.Make({{"name", arguments.Last("name", kDefaultName)},
                                   {"no-interpreter", is_bare ? "true" : "false"},
                                   {"input-rows", ""},
                                   {"resident-weights", ""}});
  std::vector<Model> models;
  std::vector<Config> configs;
  for (size_t i = 0; i < arguments.paths.size(); ++i) {
    std::vector<Setting> settings = {{"name", Stem(arguments.paths[i])}, {"sram-budget", ""}, {"flash-budget", ""}};
    for (Setting& setting : SettingsOfModel(arguments, i)) settings.push_back(std::move(setting));
    configs.push_back(maker.Make(settings));
    models.push_back(LoadModel(files, arguments.paths[i]));
  }

  Monitor monitor(arguments.Has("quiet"), arguments.Has("timing"));
  const Program program(models, configs, whole, monitor.hooks());
  monitor.Finish();

  Json link = Parse(program.Artifact("report.json"));
  const std::vector<OutputFile> outputs =
      LinkedOutputs(program, link, arguments.Last("output-dir", "output"), products);
  files.Write(outputs);
  if (arguments.Has("json")) {
    for (const OutputFile& output : outputs) link["files"].push_back(output.path);
    PrintJson(link);
  } else if (!arguments.Has("quiet")) {
    Print(LinkSummary(link));
    for (const OutputFile& output : outputs) PrintPath(&output == outputs.data() ? "Wrote" : "", output.path);
  }
  return kExitSuccess;
}

}  // namespace markeb::cli
