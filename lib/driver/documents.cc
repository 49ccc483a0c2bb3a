#include "driver/documents.h"

#include "formats/tflite/import/catalogue.h"
#include "report/json.h"
#include "report/text.h"

namespace markeb::driver {
namespace {

using report::Json;

Json PrintableArray(const std::vector<std::string>& texts) { return report::ArrayOf(texts, report::Printable); }

Json OptionJson(const OptionDescription& option) {
  constexpr const char* kTypes[] = {"boolean", "integer", "size", "choice", "text", "list"};
  const bool is_number = option.type == OptionType::kInteger || option.type == OptionType::kSize;
  Json json;
  json["key"] = option.key;
  json["type"] = kTypes[static_cast<int>(option.type)];
  json["group"] = option.group;
  json["default"] = option.default_value.empty() ? Json() : Json(option.default_value);
  json["choices"] = option.choices;
  json["min"] = is_number ? Json(option.min) : Json();
  json["max"] = is_number ? Json(option.max) : Json();
  json["help"] = option.help;
  return json;
}

StatusOr<Json> NpuJson(const target::Npu& npu, const target::SectionNames& sections) {
  MARKEB_ASSIGN_OR_RETURN(const target::ResolvedTarget standard, target::ResolveTarget(npu));
  Json json;
  json["name"] = npu.name;
  json["macs_per_cycle"] = npu.macs;
  json["default_system_config"] = standard.target.system_config;
  json["default_memory_mode"] = standard.target.memory_mode;
  // The built-in systems are named after their family: Ethos_U55_...
  const std::string family = standard.target.system_config.substr(0, std::string_view("Ethos_U55").size());
  for (const std::string& system : sections.system_configs) {
    if (!system.starts_with(family)) continue;
    Json modes = Json::array();
    for (const std::string& mode : sections.memory_modes) {
      if (target::ResolveTarget(npu, {}, system, mode).ok()) modes.push_back(mode);
    }
    json["system_configs"].push_back({{"name", system}, {"memory_modes", std::move(modes)}});
  }
  return json;
}

StatusOr<std::string> DescribeTargets() {
  MARKEB_ASSIGN_OR_RETURN(const target::SectionNames sections, target::ListSections());
  Json json = report::StartDocument("targets");
  for (const target::Npu& npu : target::AllNpus()) {
    MARKEB_ASSIGN_OR_RETURN(Json entry, NpuJson(npu, sections));
    json["npus"].push_back(std::move(entry));
  }
  return report::Dump(json);
}

std::string DescribeOperators() {
  std::string text =
      "# Operators that can run on the NPU\n\n"
      "markeb tries each operator of a model on the chosen NPU. One that cannot be exact there stays on the CPU, and\n"
      "`markeb MODEL --show-cpu-operations` gives the rule that it breaks.\n\n"
      "| TFLite operator | Data types |\n| --- | --- |\n";
  for (const tflite::ImportableOperator& op : tflite::ImportableOperators()) {
    text += "| " + op.kind + " | " + op.types + " |\n";
  }
  return text;
}

Json DifferenceJson(const Difference& difference) {
  Json json;
  json["tensor"] = report::Printable(difference.tensor);
  json["run"] = difference.run;
  json["index"] = difference.index;
  json["expected"] = difference.expected;
  json["actual"] = difference.actual;
  json["differing_elements"] = difference.differing_elements;
  json["elements"] = difference.elements;
  json["largest_error"] = difference.largest_error;
  return json;
}

constexpr const char* kLayerStates[] = {"compared", "exercised", "constant", "unseen", "not_run", "wrong"};

Json LayerJson(const LayerCheck& check) {
  Json json;
  json["subgraph"] = check.layer.subgraph;
  json["index"] = check.layer.index;
  json["kind"] = check.layer.kind;
  json["name"] = check.layer.name;
  json["state"] = kLayerStates[static_cast<int>(check.state)];
  json["channels"] = check.layer.depth;
  json["varied_channels"] = check.varied_channels;
  json["differing_elements"] = check.differing_elements;
  json["differing_table_entries"] = check.differing_table_entries;
  json["unchecked_rows"] = check.unchecked_rows;
  return json;
}

}  // namespace

StatusOr<std::string> DescribeLibrary(const std::string& topic) {
  if (topic == "targets.json") return DescribeTargets();
  if (topic == "operators.md") return DescribeOperators();
  if (topic != "options.json") {
    return InvalidArgument("the topic '%s' is not options.json, targets.json or operators.md", topic);
  }
  Json json = report::StartDocument("options");
  json["options"] = report::ArrayOf(DescribeOptions(), OptionJson);
  return report::Dump(json);
}

StatusOr<std::string> DescribeConfig(const Options& options, const std::string& topic) {
  if (topic == "target.json") {
    MARKEB_ASSIGN_OR_RETURN(const target::ResolvedTarget resolved, ResolveTarget(options));
    Json json = report::StartDocument("target");
    json["target"] = report::TargetJson(resolved.target);
    json["warnings"] = PrintableArray(resolved.warnings);
    return report::Dump(json);
  }
  if (topic != "sections.json") return InvalidArgument("the topic '%s' is not target.json or sections.json", topic);
  MARKEB_ASSIGN_OR_RETURN(const target::SectionNames sections, target::ListSections(options.files));
  Json json = report::StartDocument("sections");
  json["system_configs"] = PrintableArray(sections.system_configs);
  json["memory_modes"] = PrintableArray(sections.memory_modes);
  return report::Dump(json);
}

std::string DescribeVerification(const Verification& verification) {
  constexpr const char* kVerdicts[] = {"exact", "wrong", "unchecked"};
  Json json = report::StartDocument("verification");
  json["verdict"] = kVerdicts[static_cast<int>(verification.verdict)];
  json["message"] = report::Printable(verification.message);
  json["runs"] = verification.runs;
  json["tensors_compared"] = verification.tensors_compared;
  json["difference"] = verification.difference ? DifferenceJson(*verification.difference) : Json();
  for (size_t state = 0; state < std::size(kLayerStates); ++state) {
    json["layer_counts"][kLayerStates[state]] =
        std::ranges::count(verification.layers, static_cast<LayerState>(state), &LayerCheck::state);
  }
  json["first_wrong_layer"] = verification.first_wrong_layer ? Json(*verification.first_wrong_layer) : Json();
  json["layers"] = report::ArrayOf(verification.layers, LayerJson);
  json["hazards"] = PrintableArray(verification.hazards);
  json["needs"] = verification.needs;
  json["skipped_operators"] = PrintableArray(verification.skipped_operators);
  return report::Dump(json);
}

std::string CleanMessage(const std::string& message) { return report::PrintableLines(message); }

}  // namespace markeb::driver
