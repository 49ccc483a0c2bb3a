#include "driver/documents.h"

#include "driver/formats.h"
#include "report/json.h"
#include "support/text.h"

namespace markeb::driver {
namespace {

using report::Json;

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
    json["warnings"] = report::ArrayOf(resolved.warnings, Printable);
    return report::Dump(json);
  }
  if (topic != "sections.json") return InvalidArgument("the topic '%s' is not target.json or sections.json", topic);
  MARKEB_ASSIGN_OR_RETURN(const target::SectionNames sections, target::ListSections(options.files));
  Json json = report::StartDocument("sections");
  json["system_configs"] = report::ArrayOf(sections.system_configs, Printable);
  json["memory_modes"] = report::ArrayOf(sections.memory_modes, Printable);
  return report::Dump(json);
}

}  // namespace markeb::driver
