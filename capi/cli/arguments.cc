#include "arguments.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>

#include "failure.h"
#include "json.h"
#include "terminal.h"

namespace markeb::cli {
namespace {

struct Flag {
  std::string name;
  std::string value_name;  // Empty for a switch.
  unsigned commands = kAnyCommand;
  std::string group;
  std::string help;
  bool is_option = false;
  bool is_list = false;
};

constexpr char kNoEffect[] = "Vela's flags that have no effect";

std::vector<Flag> OwnFlags() {
  return {
      {"config", "FILE", kAnyCommand, "Target",
       "An .ini file of systems and memory modes; may be repeated. Arm/vela.ini is built in."},
      {"output-dir", "DIR", kCompile | kLink, "Output", "Where to write. Default: output."},
      {"output-format", "{tflite,raw}", kCompile, "Output",
       "NAME_vela.tflite, or NAME_vela.npz. Default: tflite, and raw for TOSA or where a flag is for bare output "
       "alone."},
      {"emit", "KIND,...", kCompile | kLink, "Output",
       "Also write: micro, C++ for TFLite Micro; bare, C for the driver alone; selftest, a test of those on the "
       "board; html or json, the report; layers, a CSV of them. link writes micro unless this names bare."},
      {"enable-debug-db", "", kCompile, "Output",
       "Also write NAME_debug.xml, which maps commands to source operators."},
      {"set", "MODEL:FLAG[=VALUE]", kLink, "Linking", "An option for one model alone, as in detector:input-rows=8."},
      {"keep", "MODEL:TENSOR", kLink, "Linking",
       "A tensor that the other models must leave alone, as in wake:output0."},
      {"input", "FILE", kRun | kVerify, "Running",
       "An input, as raw bytes or a .npy of its integers or of floats; or several, as a batched .npy or a folder. "
       "Repeat it for each input, in order or as NAME=FILE."},
      {"signature", "KEY", kRun | kVerify, "Running",
       "The signature that takes the inputs. Default: the first subgraph."},
      {"output", "FILE", kRun, "Running",
       "Where to write an output: NAME.npy, or raw bytes as in NAME.bin. Repeat it for each output, in order or as "
       "NAME=FILE."},
      {"tensor", "NAME=FILE", kRun, "Running", "Also write this inner tensor or variable; may be repeated."},
      {"dequantise", "", kRun, "Running", "Write the real values, as floats."},
      {"keep-state", "", kRun, "Running",
       "Run the sets of a batch in order, on one state. Otherwise each has the state's start."},
      {"timeout", "SECONDS", kEmulate, "Running", "End firmware that takes longer, and say where it is."},
      {"json", "", kAnyCommand, "Showing", "Print JSON in place of text."},
      {"quiet", "", kAnyCommand, "Showing", "Print only warnings and errors."},
      {"disassemble", "", kInspect, "Showing", "Print the command streams."},
      {"show-cpu-operations", "", kCompile | kInspect, "Showing", "List every CPU operator, with the reason."},
      {"show-peak", "", kCompile, "Showing",
       "List the tensors alive at the peak, and the cycles for each size of SRAM."},
      {"show-subgraph-io-summary", "", kCompile, "Showing", "List the inputs, outputs and variables."},
      {"verbose-all", "", kCompile, "Showing", "All the verbose flags."},
      {"verbose-config", "", kCompile, "Showing", "Show the memory system."},
      {"verbose-graph", "", kCompile, "Showing", "Show the graph as imported and as optimised."},
      {"verbose-quantization", "", kCompile, "Showing",
       "Show the interface's scales, and each operator's multipliers."},
      {"verbose-operators", "", kCompile, "Showing", "List each source operator's place and cycles."},
      {"verbose-cycle-estimate", "", kCompile, "Showing", "As verbose-operators."},
      {"verbose-performance", "", kCompile, "Showing", "As verbose-operators, and write NAME_per-layer.csv."},
      {"verbose-schedule", "", kCompile, "Showing", "List the steps and cascades."},
      {"verbose-packing", "", kCompile, "Showing", "As verbose-schedule."},
      {"verbose-high-level-command-stream", "", kCompile, "Showing", "Show the plan: each stripe and each DMA."},
      {"verbose-allocation", "", kCompile, "Showing", "List each buffer's purpose, layout, place and lifetime."},
      {"verbose-tensor-purpose", "", kCompile, "Showing", "As verbose-allocation."},
      {"verbose-tensor-format", "", kCompile, "Showing", "As verbose-allocation."},
      {"verbose-weights", "", kCompile, "Showing", "Show the weights' size before and after encoding."},
      {"verbose-register-command-stream", "", kCompile, "Showing", "Print the command streams."},
      {"timing", "", kAnyCommand, "Showing", "List each stage with the time that it took."},
      {"verbose-progress", "", kCompile, "Showing", "As timing."},
      {"help", "", kAnyCommand, "Information", "Print this and exit."},
      {"version", "", kAnyCommand, "Information", "Print the version and exit."},
      {"api-version", "", kCompile, "Information", "Print the C API's version and exit."},
      {"list-config-files", "", kCompile, "Information", "List the built-in .ini files and exit."},
      {"list-configs", "FILE", kCompile, "Information", "List the sections that an .ini file offers and exit."},
      {"supported-ops-report", "", kCompile, "Information", "Write SUPPORTED_OPS.md in the current folder and exit."},
      {"tensor-allocator", "NAME", kCompile, kNoEffect, "markeb has one allocator."},
      {"hillclimb-max-iterations", "N", kCompile, kNoEffect, "markeb has one allocator."},
      {"recursion-limit", "N", kCompile, kNoEffect, "markeb does not recurse over graphs."},
      {"experimental-softmax-int16-neg-exp-range", "X", kCompile, kNoEffect,
       "markeb keeps the reference's range of 10, so that results are exact."},
      {"debug-force-legacy-core", "", kCompile, kNoEffect, "markeb has one core."},
      {"debug-force-regor", "", kCompile, kNoEffect, "markeb has one core."},
  };
}

// Every command takes the options and --config, so that a script can give one list of flags to them all.
unsigned CommandsThatHeed(const std::string& name) {
  constexpr unsigned kCompiling = kCompile | kCompare | kLink;
  if (name == "threads") return kAnyCommand;
  if (name == "runs" || name == "max-runs" || name == "seed") return kVerify;
  if (name == "runtime-habits") return kVerify | kRun;
  if (name == "fully-connected-rounding") return kCompiling | kVerify | kRun;
  if (name == "accelerator-config") return kCompiling | kEmulate;
  if (name == "config" || name == "system-config" || name == "memory-mode") return kCompiling | kInspect | kEmulate;
  if (name == "arena-cache-size" || name == "name") return kCompiling | kInspect;
  return kCompiling;
}

Flag FlagOf(const Json& option) {
  const std::string type = option["type"];
  Flag flag{option["key"], "", kAnyCommand, option["group"], option["help"], true, type == "list"};
  if (type == "boolean") return flag;
  for (const Json& choice : option["choices"]) {
    flag.value_name += (flag.value_name.empty() ? "{" : ",") + choice.get<std::string>();
  }
  if (!flag.value_name.empty()) {
    flag.value_name += "}";
  } else {
    flag.value_name = type == "integer" ? "N" : (type == "size" ? "BYTES" : "NAME");
  }
  if (flag.is_list) flag.value_name += ",...";
  if (!option["default"].is_null()) flag.help += " Default: " + option["default"].get<std::string>() + ".";
  return flag;
}

std::vector<Flag> AllFlags() {
  std::vector<Flag> flags;
  const Json document = Parse(Describe("options.json"));
  for (const Json& option : document["options"]) flags.push_back(FlagOf(option));
  for (Flag& flag : OwnFlags()) flags.push_back(std::move(flag));
  return flags;
}

size_t EditDistance(const std::string& a, const std::string& b) {
  std::vector<size_t> costs(b.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (char letter : a) {
    size_t diagonal = costs[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t cost = std::min({costs[j] + 1, costs[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)});
      diagonal = std::exchange(costs[j], cost);
    }
  }
  return costs.back();
}

// As in Vela, the start of a flag's name will do if only one flag has it.
const Flag& FindFlag(const std::vector<Flag>& flags, const std::string& name, Command command) {
  std::vector<const Flag*> candidates;
  const Flag* nearest = &flags.front();
  for (const Flag& flag : flags) {
    if ((flag.commands & command) == 0) continue;
    if (flag.name == name) return flag;
    if (flag.name.starts_with(name)) candidates.push_back(&flag);
  }
  const auto is_heeded = [&](const Flag* flag) {
    return !flag->is_option || (CommandsThatHeed(flag->name) & command) != 0;
  };
  if (std::ranges::any_of(candidates, is_heeded)) std::erase_if(candidates, std::not_fn(is_heeded));
  if (std::ranges::count(flags, name, &Flag::name) > 0)
    FailUsage("--" + name + " belongs to another command; see --help");
  if (candidates.size() == 1) return *candidates[0];
  if (!candidates.empty()) {
    FailUsage("--" + name + " could be --" + candidates[0]->name + " or --" + candidates[1]->name);
  }
  for (const Flag& flag : flags) {
    if (EditDistance(name, flag.name) < EditDistance(name, nearest->name)) nearest = &flag;
  }
  FailUsage("there is no flag --" + name + "; the nearest is --" + nearest->name);
}

// A list option grows when it is repeated.
void AddSetting(Arguments& arguments, const Flag& flag, std::string value) {
  // The library would take it for the default, but here it is most likely a script's unset variable.
  if (value.empty() && !flag.is_list && flag.name != "emit") FailUsage("--" + flag.name + " needs a value");
  if (flag.group == kNoEffect) Say("note", "--" + flag.name + " has no effect: " + flag.help);
  if ((flag.is_option || flag.name == "config") && (CommandsThatHeed(flag.name) & arguments.command) == 0) {
    Say("note", "--" + flag.name + " has no effect on this command");
  }
  if (flag.is_list && arguments.Has(flag.name)) value = arguments.Last(flag.name, "") + "," + value;
  arguments.settings.push_back({flag.name, value, flag.is_option});
}

}  // namespace

Json Parse(const Blob& document) { return Json::parse(document.view()); }

void PrintJson(const Json& document) { Print(document.dump(1, ' ', true, Json::error_handler_t::replace) + "\n"); }

std::vector<std::string> Arguments::Values(const std::string& flag) const {
  std::vector<std::string> values;
  for (const Setting& setting : settings) {
    if (setting.flag == flag) values.push_back(setting.value);
  }
  return values;
}

std::vector<std::string> Arguments::Items(const std::string& flag) const {
  std::vector<std::string> items;
  for (const std::string& value : Values(flag)) {
    for (size_t begin = 0; begin < value.size();) {
      const size_t end = std::min(value.find(',', begin), value.size());
      if (end > begin) items.push_back(value.substr(begin, end - begin));
      begin = end + 1;
    }
  }
  return items;
}

std::string Arguments::Last(const std::string& flag, const std::string& otherwise) const {
  const std::vector<std::string> values = Values(flag);
  return values.empty() ? otherwise : values.back();
}

void Arguments::ExpectPaths(size_t count, const char* names) const {
  if (paths.size() < count) FailUsage(std::string("expected ") + names + "; see --help");
  if (paths.size() == count) return;
  if (command == kCompile && !FileExists(paths[0])) {
    FailUsage("'" + paths[0] +
              "' is no file; a command comes first, and is compile, verify, run, inspect, compare, link or emulate");
  }
  FailUsage("'" + paths[count] + "' is one argument too many; expected " + names);
}

std::vector<Setting> SettingsOfModel(const Arguments& arguments, size_t index) {
  // What follows the model's path or name and a colon.
  const auto rest = [&](const std::string& value, const std::string& path) -> std::optional<std::string> {
    for (const std::string& label : {path + ":", Stem(path) + ":"}) {
      if (value.starts_with(label)) return value.substr(label.size());
    }
    return std::nullopt;
  };
  std::vector<Setting> own;
  std::string kept = arguments.Last("keep-tensors", "");
  for (const Setting& setting : arguments.settings) {
    if (setting.flag != "set" && setting.flag != "keep") continue;
    if (std::ranges::none_of(arguments.paths, [&](const std::string& path) {
          return !rest(setting.value, path).value_or("").empty();
        })) {
      FailUsage("--" + setting.flag + ": '" + setting.value + "' must be a model's name, a colon and more, as in " +
                Stem(arguments.paths[0]) + (setting.flag == "set" ? ":optimise=Size" : ":output0"));
    }
    const std::optional<std::string> text = rest(setting.value, arguments.paths[index]);
    if (!text) continue;
    if (setting.flag == "keep") {
      kept += "," + *text;
      continue;
    }
    if (*text == "--") FailUsage("--set: '" + setting.value + "' names no flag");
    const Setting parsed = ParseArguments({"compile", text->starts_with("--") ? *text : "--" + *text}).settings.at(0);
    if (!parsed.is_option) FailUsage("--set: --" + parsed.flag + " is for all the models at once");
    if (parsed.flag == "keep-tensors") kept += "," + parsed.value;
    own.push_back(parsed);
  }
  own.push_back({"keep-tensors", kept});
  return own;
}

Command CommandOf(const std::string& word) {
  if (word == "verify") return kVerify;
  if (word == "link") return kLink;
  if (word == "emulate") return kEmulate;
  if (word == "run") return kRun;
  if (word == "inspect") return kInspect;
  return word == "compare" ? kCompare : kCompile;
}

Arguments ParseArguments(const std::vector<std::string>& words) {
  const std::vector<Flag> flags = AllFlags();
  Arguments arguments;
  if (words.empty()) return arguments;
  arguments.command = CommandOf(words[0]);
  bool only_paths = false;
  for (size_t i = arguments.command != kCompile || words[0] == "compile" ? 1 : 0; i < words.size(); ++i) {
    const std::string word = words[i] == "-h" && !only_paths ? "--help" : words[i];
    if (only_paths || !word.starts_with('-')) {
      arguments.paths.push_back(word);
      continue;
    }
    only_paths = word == "--";
    if (only_paths) continue;
    if (!word.starts_with("--")) FailUsage("there is no flag " + word + "; flags start with two dashes");
    const size_t equals = std::min(word.find('='), word.size());
    const Flag& flag = FindFlag(flags, word.substr(2, equals - 2), arguments.command);
    if (equals < word.size()) {
      if (flag.value_name.empty() && !flag.is_option) FailUsage("--" + flag.name + " takes no value");
      AddSetting(arguments, flag, word.substr(equals + 1));
    } else if (flag.value_name.empty()) {
      AddSetting(arguments, flag, "true");
    } else {
      if (++i == words.size() || words[i].starts_with("--")) FailUsage("--" + flag.name + " needs a value");
      AddSetting(arguments, flag, words[i]);
    }
  }
  return arguments;
}

std::string Help() {
  constexpr size_t kIndent = 36;
  std::string text =
      "markeb compiles quantised networks for Arm's Ethos-U NPUs.\n\n"
      "  markeb MODEL [flags]                             compile a .tflite or .tosa file\n"
      "  markeb verify ORIGINAL COMPILED                  run both on the PC and compare them\n"
      "  markeb run COMPILED --input FILE --output FILE   run one inference on the PC\n"
      "  markeb inspect FILE                              describe a model from any compiler\n"
      "  markeb compare MODEL                             try several NPUs, memory modes, goals and budgets,\n"
      "                                                   given as lists with commas\n"
      "  markeb link MODEL MODEL...                       compile models that take turns in one arena\n"
      "  markeb emulate FIRMWARE [-- ARGUMENT...]         run a Corstone-300 ELF image under QEMU, with the NPU\n";
  const std::vector<Flag> flags = AllFlags();
  std::vector<std::string> groups;
  for (const Flag& flag : flags) {
    if (std::find(groups.begin(), groups.end(), flag.group) == groups.end()) groups.push_back(flag.group);
  }
  for (const std::string& group : groups) {
    text += "\n" + group + ":\n";
    for (const Flag& flag : flags) {
      if (flag.group != group) continue;
      const bool long_value = flag.value_name.size() > 40;
      const std::string usage =
          "  --" + flag.name + (flag.value_name.empty() ? "" : " ") + (long_value ? "NAME" : flag.value_name);
      std::string help = flag.help;
      if (long_value) {
        std::string choices = flag.value_name.substr(1, flag.value_name.find('}') - 1);
        std::ranges::replace(choices, ',', ' ');
        help += (flag.is_list ? " Any of " : " One of ") + choices + ".";
      }
      text += usage.size() < kIndent ? usage + std::string(kIndent - usage.size(), ' ')
                                     : usage + "\n" + std::string(kIndent, ' ');
      text += Wrapped(help, kIndent) + "\n";
    }
  }
  return text +
         "\nExit codes: 0 success, 1 a file or internal error, 2 a bad flag or configuration, 3 no valid model,\n"
         "4 over budget, 5 unsupported. For verify: 0 exact, 1 wrong, 2 could not check.\n"
         "For emulate: the firmware's, or 124 for a timeout, or 125 for faults that the firmware did not notice.\n";
}

ConfigMaker::ConfigMaker(const Arguments& arguments, Files& files) : arguments_(arguments) {
  std::vector<std::string> paths = arguments.Values("config");
  if (arguments.Has("list-configs")) paths = arguments.Values("list-configs");
  for (const std::string& path : paths) {
    const bool built_in = (path == "Arm/vela.ini" || path == "Arm\\vela.ini") && !FileExists(path);
    ini_files_.push_back(built_in ? IniFile{"Arm/vela.ini", "", true} : IniFile{path, files.Read(path)});
  }
}

Config ConfigMaker::Make(const std::vector<Setting>& overrides) const {
  Config config;
  for (const IniFile& file : ini_files_) {
    file.built_in ? config.AddBuiltInFile(file.name) : config.AddFile(file.name, file.content);
  }
  // Only now can a missing parent be told from one in a later file.
  if (!ini_files_.empty()) config.Describe("sections.json");
  if (!arguments_.paths.empty()) config.Set("name", Stem(arguments_.paths.back()));
  for (const Setting& setting : arguments_.settings) {
    const auto same = [&](const Setting& other) { return other.flag == setting.flag; };
    if (setting.is_option && std::none_of(overrides.begin(), overrides.end(), same)) {
      config.Set(setting.flag, setting.value);
    }
  }
  for (const Setting& setting : overrides) config.Set(setting.flag, setting.value);
  return config;
}

}  // namespace markeb::cli
