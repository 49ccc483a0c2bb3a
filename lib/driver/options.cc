#include "driver/options.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "driver/formats.h"
#include "support/text.h"
#include "target/ini_text.h"
#include "target/sections.h"

namespace markeb::driver {
namespace {

using Type = OptionType;

constexpr int64_t kLargestSize = int64_t{1} << 40;
constexpr char kNpuChoices[] = "(the NPUs)";

struct Value {
  std::string text;
  int64_t number = 0;  // Of an integer or a size; 1 or 0 for a boolean.
  bool is_default = false;
};

struct Row {
  const char* key;
  Type type;
  const char* group;
  const char* default_value;
  const char* help;
  void (*apply)(Options&, const Value&);
  const char* choices = "";
  int64_t min = 0;
  int64_t max = 0;
  Status (*check)(const std::string& canonical) = nullptr;  // A rule of this option alone.
};

std::vector<std::string> SplitList(const std::string& text) { return absl::StrSplit(text, ',', absl::SkipEmpty()); }

template <bool schedule::Options::* kFeature>
void Disable(Options& options, const Value& value) {
  if (value.number != 0) options.schedule.*kFeature = false;
}

Status CheckPowerOfTwo(const std::string& number) {
  return std::has_single_bit(std::stoull(number)) ? OkStatus() : InvalidConfig("%s is not a power of two", number);
}

// It goes into C source as it is.
Status CheckSectionName(const std::string& name) {
  const auto fits = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '$'; };
  if (std::ranges::all_of(name, fits)) return OkStatus();
  return InvalidConfig("'%s' is not a section name; use letters, digits, '_', '.' and '$'", name);
}

// They go into the file's notes, which may be a zip archive's comment.
Status CheckKeptNames(const std::string& names) {
  constexpr size_t kMostBytes = 8192;
  if (names.size() <= kMostBytes) return OkStatus();
  return InvalidConfig("the names take %d bytes; the limit is %d", names.size(), kMostBytes);
}

constexpr Row kRows[] = {
    {"accelerator-config", Type::kChoice, "Target", "ethos-u55-256", "The NPU.",
     [](Options& o, const Value& v) { o.npu = v.text; }, kNpuChoices},
    {"system-config", Type::kText, "Target", "",
     "The clock and memories: a System_Config section of the .ini files. Each NPU has a default.",
     [](Options& o, const Value& v) { o.system_config = v.text; }},
    {"memory-mode", Type::kText, "Target", "",
     "What goes in which memory: a Memory_Mode section of the .ini files. Each NPU has a default.",
     [](Options& o, const Value& v) { o.memory_mode = v.text; }},

    {"optimise", Type::kChoice, "Memory and speed", "Performance",
     "Performance is the fastest within the SRAM that whole maps need; a larger budget can be faster. "
     "Size gives the least SRAM, but spends a little to save much time or flash.",
     [](Options& o, const Value& v) {
       o.request.goal = v.text == "Size" ? front::Goal::kSize : front::Goal::kPerformance;
     },
     "Performance,Size"},
    {"sram-budget", Type::kSize, "Memory and speed", "",
     "All the SRAM that the model may have: TFLite Micro's whole arena or bare output's regions, and the weights if "
     "they are there. The result is the fastest plan that fits, under either goal.",
     [](Options& o, const Value& v) { o.request.board_sram_bytes = v.number; }, "", 0, kLargestSize},
    {"flash-budget", Type::kSize, "Memory and speed", "",
     "The most for the .tflite file or, without an interpreter, for the commands and constants.",
     [](Options& o, const Value& v) { o.request.flash_bytes = v.number; }, "", 0, kLargestSize},
    {"resident-weights", Type::kBoolean, "Memory and speed", "false",
     "In bare output, keep the hottest weights between inferences in the SRAM that the budget leaves; without one, "
     "all.",
     [](Options& o, const Value& v) { o.request.resident_weights = o.source.resident_weights = v.number != 0; }},
    {"arena-cache-size", Type::kSize, "Memory and speed", "",
     "Vela's budget, for the tensors in SRAM alone. The result is the fastest plan that fits, under either goal. It "
     "replaces the .ini file's.",
     [](Options& o, const Value& v) { o.request.budget_bytes = v.number; }, "", 0, kLargestSize},
    {"arena-budget", Type::kSize, "Memory and speed", "",
     "The most for region 1 alone, in SRAM or in DRAM: ExecuTorch's scratch. The result is the fastest plan that fits, "
     "under either goal.",
     [](Options& o, const Value& v) { o.request.arena_bytes = v.number; }, "", 0, kLargestSize},
    {"allow-over-budget", Type::kBoolean, "Memory and speed", "false",
     "If no plan fits a budget, warn and use the smallest.",
     [](Options& o, const Value& v) { o.request.allow_over_budget = v.number != 0; }},
    {"disable-cascading", Type::kBoolean, "Memory and speed", "false",
     "Finish each operator before the next one starts.", Disable<&schedule::Options::cascade>},
    {"disable-overlap", Type::kBoolean, "Memory and speed", "false",
     "Never write an output over input that has been consumed.", Disable<&schedule::Options::overlap>},
    {"disable-ifm-reuse", Type::kBoolean, "Memory and speed", "false", "Vela's name for disable-overlap.",
     Disable<&schedule::Options::overlap>},
    {"disable-buffering", Type::kBoolean, "Memory and speed", "false", "Never copy weights to SRAM.",
     Disable<&schedule::Options::buffer_weights>},
    {"disable-deep-prefetch", Type::kBoolean, "Memory and speed", "false", "Fetch weights at most one operation ahead.",
     Disable<&schedule::Options::deep_prefetch>},
    {"disable-chaining", Type::kBoolean, "Memory and speed", "false", "Do not chain operations on the U85.",
     Disable<&schedule::Options::chain>},
    {"disable-fwd", Type::kBoolean, "Memory and speed", "false", "Do not use the U85's fast weight decoder.",
     Disable<&schedule::Options::fast_weights>},
    {"disable-sparsity", Type::kBoolean, "Memory and speed", "false", "Do not use the U85's 2:4 sparse weights.",
     Disable<&schedule::Options::sparse_weights>},
    {"max-block-dependency", Type::kInteger, "Memory and speed", "7",
     "The most blocks by which an operation may overlap the one before. The U55 and U65 stop at 3.",
     [](Options& o, const Value& v) { o.lowering.max_block_dependency = static_cast<int>(v.number); }, "", 0, 7},
    {"conservative", Type::kBoolean, "Memory and speed", "false",
     "Let no two operations overlap in time: each kernel and each DMA ends before the next starts, and nothing is "
     "chained. It is slower, and rests on the least.",
     [](Options& o, const Value& v) {
       o.lowering.is_serial = v.number != 0;
       if (o.lowering.is_serial) o.schedule.chain = false;
     }},

    {"ignore-ops", Type::kList, "Operators", "", "Leave these TFLite operators on the CPU, such as SOFTMAX,MEAN.",
     [](Options& o, const Value& v) { o.source.ignored_operators = SplitList(v.text); }},
    {"require-npu", Type::kBoolean, "Operators", "false", "Fail if any operator would stay on the CPU.",
     [](Options& o, const Value& v) { o.require_npu = v.number != 0; }},
    {"force-symmetric-int-weights", Type::kBoolean, "Operators", "false",
     "Take the zero point of signed weights as 0. This changes what the model computes.",
     [](Options& o, const Value& v) { o.source.force_symmetric_int_weights = v.number != 0; }},
    {"fully-connected-rounding", Type::kChoice, "Operators", "micro",
     "Round FULLY_CONNECTED as TFLite Micro or as LiteRT does; they differ by one step on a few values.",
     [](Options& o, const Value& v) {
       o.source.litert_fully_connected = o.verify.run.litert_rounding = v.text == "litert";
     },
     "micro,litert"},

    {"integer-io", Type::kBoolean, "Interface", "false",
     "Drop the QUANTIZE of each float input and the DEQUANTIZE of each float output. The firmware gets their scales.",
     [](Options& o, const Value& v) { o.source.integer_io = v.number != 0; }},
    {"input-type", Type::kChoice, "Interface", "model",
     "With uint8, each int8 input takes a camera's pixels instead, which are 128 more.",
     [](Options& o, const Value& v) { o.source.uint8_inputs = v.text == "uint8"; }, "model,uint8"},
    {"keep-inputs", Type::kBoolean, "Interface", "false", "Never overwrite an input.",
     [](Options& o, const Value& v) { o.source.keep_inputs = v.number != 0; }},
    {"keep-tensors", Type::kText, "Interface", "",
     "Tensors that get memory of their own, which linked models leave alone too: names, or input0, output1 and so on, "
     "with commas. An inner one becomes a further output.",
     [](Options& o, const Value& v) { o.source.kept_tensors = SplitList(v.text); }, "", 0, 0, CheckKeptNames},
    {"input-rows", Type::kInteger, "Interface", "",
     "In bare output, take the largest input in bands of this many rows, so that it never exists whole.",
     [](Options& o, const Value& v) { o.source.input_rows = v.number; }, "", 1, 65536},

    {"cpu-tensor-alignment", Type::kInteger, "Output", "16",
     "The alignment in bytes of the tensors that the CPU sees: a power of two.",
     [](Options& o, const Value& v) { o.schedule.cpu_tensor_alignment = v.number; }, "", 16, 65536, CheckPowerOfTwo},
    {"separate-io-regions", Type::kBoolean, "Output", "false",
     "Put each stream's inputs in region 3 and its outputs in region 4, outside the arena. COP2 is then the default, "
     "but for bare C.",
     [](Options& o, const Value& v) { o.schedule.separate_io_regions = o.source.separate_io_regions = v.number != 0; }},
    {"separate-persistent-region", Type::kBoolean, "Output", "false",
     "In raw and bare output, keep the state in region 5, so that the arena keeps nothing between inferences.",
     [](Options& o, const Value& v) { o.source.separate_persistent_region = v.number != 0; }},
    {"cop-format", Type::kChoice, "Output", "COP1", "The driver's header. Older drivers read only COP1.",
     [](Options& o, const Value& v) {
       o.source.cop2 = v.is_default ? o.schedule.separate_io_regions : v.text == "COP2";
       o.asks_for_cop2 = v.text == "COP2";
     },
     "COP1,COP2"},
    {"assume-fast-memory", Type::kBoolean, "Output", "false",
     "With a dedicated SRAM, plan it over the rest of TFLite Micro's arena, not above. Without fast memory the results "
     "are wrong.",
     [](Options& o, const Value& v) { o.source.assume_fast_memory = v.number != 0; }},
    {"state-in-arena", Type::kBoolean, "Output", "false",
     "Keep all state on the NPU, in the planned arena, and add no empty tensors for subgraphs. TFLite Micro before "
     "February 2023 and Linux delegates get that wrong.",
     [](Options& o, const Value& v) { o.source.state_in_arena = v.number != 0; }},
    {"no-interpreter", Type::kBoolean, "Output", "false",
     "Compile for raw or bare output alone, so that the report and the warnings describe that. The command line sets "
     "it for raw output.",
     [](Options& o, const Value& v) {
       o.source.no_interpreter = v.number != 0 || o.source.OptionForBareAlone() != nullptr;
     }},
    {"name", Type::kText, "Output", "model",
     "The model's name in reports and C identifiers. The command line takes it from the file's name.",
     [](Options& o, const Value& v) { o.name = v.text; }},
    {"linker-section", Type::kText, "Output", "", "The linker section of the arrays in C output.",
     [](Options& o, const Value& v) { o.sections = {v.text, v.text, v.text}; }, "", 0, 0, CheckSectionName},
    {"commands-section", Type::kText, "Output", "", "In bare output, another section for the commands.",
     [](Options& o, const Value& v) { o.sections.commands = v.text; }, "", 0, 0, CheckSectionName},
    {"weights-section", Type::kText, "Output", "", "In bare output, another section for the weights and tables.",
     [](Options& o, const Value& v) { o.sections.constants = v.text; }, "", 0, 0, CheckSectionName},

    {"runs", Type::kInteger, "Verifying", "3",
     "The fewest sets of inputs to run. More follow while they reach more of the network.",
     [](Options& o, const Value& v) { o.verify.runs = static_cast<int>(v.number); }, "", 1, 100000},
    {"max-runs", Type::kInteger, "Verifying", "100000",
     "Make up no inputs beyond this many sets, yours included. Inner layers are compared from 6 on.",
     [](Options& o, const Value& v) { o.verify.most_runs = static_cast<int>(v.number); }, "", 1, 100000},
    {"seed", Type::kInteger, "Verifying", "1", "The seed of made-up inputs.",
     [](Options& o, const Value& v) { o.verify.seed = v.number; }, "", 0, 0xFFFFFFFF},
    {"runtime-habits", Type::kList, "Verifying", "",
     "Run a .tflite file as drivers and run-times with these habits do.",
     [](Options& o, const Value& v) {
       const auto has = [&](const char* habit) { return absl::StrContains(v.text, habit); };
       o.verify.run.habits = {has("null-bases"), has("no-fast-memory"), has("ignored-offsets"), has("copied-inputs")};
     },
     "null-bases,no-fast-memory,ignored-offsets,copied-inputs"},

    {"threads", Type::kInteger, "The compiler", "1", "How many threads to use. The output does not depend on it.",
     [](Options& o, const Value& v) { o.threads = static_cast<int>(v.number); }, "", 1, 256},
    {"disable-hazard-check", Type::kBoolean, "The compiler", "false",
     "Do not check the finished streams against the hardware's rules.",
     [](Options& o, const Value& v) { o.check_hazards = v.number == 0; }},
    {"dump-ir", Type::kList, "The compiler", "", "Log the graph after these stages, or the plan.",
     [](Options& o, const Value& v) { o.dumps = SplitList(v.text); }, "import,passes,partition,plan"},
    {"force-stripe-rows", Type::kInteger, "The compiler", "",
     "For tests: cascade wherever that is legal, in stripes of this many rows.",
     [](Options& o, const Value& v) { o.schedule.force_stripe_rows = v.number; }, "", 1, 65536},
};

std::vector<std::string> ChoicesOf(const Row& row) {
  if (std::string_view(row.choices) != kNpuChoices) return SplitList(row.choices);
  std::vector<std::string> names;
  for (const target::Npu& npu : target::AllNpus()) names.emplace_back(npu.name);
  return names;
}

// Written as in an .ini file.
std::optional<int64_t> WholeNumber(const std::string& text, target::Unit unit) {
  const std::optional<double> number = target::ParseNumber(text, unit);
  if (!number || *number < 0 || *number > kLargestSize || *number != std::floor(*number)) return std::nullopt;
  return static_cast<int64_t>(*number);
}

StatusOr<std::string> CanonicalChoice(const std::vector<std::string>& choices, const std::string& text) {
  for (const std::string& choice : choices) {
    if (absl::EqualsIgnoreCase(choice, text)) return choice;
  }
  return InvalidConfig("'%s' is not one of %s", text, absl::StrJoin(choices, ", "));
}

StatusOr<std::string> CanonicalList(const Row& row, const std::string& text) {
  const std::vector<std::string> choices = ChoicesOf(row);
  std::vector<std::string> items = SplitList(text);
  for (std::string& item : items) {
    absl::StripAsciiWhitespace(&item);
    MARKEB_ASSIGN_OR_RETURN(item, choices.empty() ? CanonicalOperator(item) : CanonicalChoice(choices, item));
  }
  return absl::StrJoin(items, ",");
}

StatusOr<std::string> CanonicalNumber(const Row& row, const std::string& text) {
  const std::optional<int64_t> number =
      WholeNumber(text, row.type == Type::kSize ? target::Unit::kBytes : target::Unit::kNone);
  if (!number || *number < row.min || *number > row.max) {
    if (row.type == Type::kSize) return InvalidConfig("'%s' is not a size such as 65536, 64KB or 0x10000", text);
    return InvalidConfig("'%s' is not a whole number from %d to %d", text, row.min, row.max);
  }
  return std::to_string(*number);
}

StatusOr<std::string> Canonical(const Row& row, const std::string& text) {
  if (text.empty()) return text;
  switch (row.type) {
    case Type::kBoolean:
      return CanonicalChoice({"true", "false"}, text);
    case Type::kInteger:
    case Type::kSize:
      return CanonicalNumber(row, text);
    case Type::kChoice:
      return CanonicalChoice(ChoicesOf(row), text);
    case Type::kList:
      return CanonicalList(row, text);
    case Type::kText:
      break;
  }
  return text;
}

}  // namespace

Config::Config() : values_(std::size(kRows)) {}

Status Config::Set(const std::string& key, const std::string& value) {
  for (size_t i = 0; i < std::size(kRows); ++i) {
    if (key != kRows[i].key) continue;
    StatusOr<std::string> canonical = Canonical(kRows[i], value);
    const bool has_own_rule = canonical.ok() && !value.empty() && kRows[i].check != nullptr;
    const Status valid = has_own_rule ? kRows[i].check(*canonical) : canonical.status();
    if (!valid.ok()) return Prefixed(valid, key);
    values_[i] = *std::move(canonical);
    return OkStatus();
  }
  std::vector<std::string> keys;
  for (const Row& row : kRows) keys.emplace_back(row.key);
  return InvalidConfig("there is no option '%s'; the nearest is '%s'", key, target::NearestName(key, keys).name);
}

Status Config::AddFile(target::ConfigFile file) {
  MARKEB_RETURN_IF_ERROR(target::SectionSet::CheckLines(file));
  files_.push_back(std::move(file));
  return OkStatus();
}

Status Config::CheckBuiltInFile(const std::string& name) {
  if (name == target::kStandardConfigName) return OkStatus();
  return InvalidConfig("'%s' is not built in; only %s is", name, target::kStandardConfigName);
}

Options Config::options() const {
  Options options;
  options.files = files_;
  for (size_t i = 0; i < std::size(kRows); ++i) {
    const std::string text = values_[i].empty() ? kRows[i].default_value : values_[i];
    const int64_t number = WholeNumber(text, target::Unit::kNone).value_or(text == "true" ? 1 : 0);
    if (!text.empty()) kRows[i].apply(options, {text, number, values_[i].empty()});
  }
  return options;
}

std::vector<OptionDescription> DescribeOptions() {
  std::vector<OptionDescription> options;
  for (const Row& row : kRows) {
    options.push_back({row.key, row.type, row.group, row.default_value, ChoicesOf(row), row.min, row.max, row.help});
  }
  return options;
}

StatusOr<target::ResolvedTarget> ResolveTarget(const Options& options, const target::Npu* npu) {
  if (npu == nullptr) npu = target::FindNpu(options.npu);
  if (npu == nullptr) return InvalidConfig("there is no NPU '%s'", options.npu);
  MARKEB_ASSIGN_OR_RETURN(target::ResolvedTarget resolved,
                          target::ResolveTarget(*npu, options.files, options.system_config, options.memory_mode));
  if (options.request.budget_bytes) resolved.target.arena_cache_size = options.request.budget_bytes;
  resolved.target.system_config = Printable(resolved.target.system_config);
  resolved.target.memory_mode = Printable(resolved.target.memory_mode);
  return resolved;
}

}  // namespace markeb::driver
