// The options: one table that validates them, applies them and describes them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "emit/firmware.h"
#include "front/request.h"
#include "lowering/command_writer.h"
#include "model/source.h"
#include "run/verify.h"
#include "schedule/options.h"
#include "support/status.h"
#include "target/config.h"

namespace markeb::driver {

// The table gives the defaults.
struct Options {
  std::string npu;
  std::string system_config;
  std::string memory_mode;
  std::vector<target::ConfigFile> files;

  front::Request request;
  schedule::Options schedule;
  lowering::Options lowering;

  model::SourceOptions source;
  bool require_npu = false;

  std::string name;
  emit::Sections sections;
  bool asks_for_cop2 = false;  // Otherwise bare C has COP1, whatever the file has.

  bool check_hazards = true;
  run::VerifyOptions verify;  // Its `run` is for the runner too.

  int threads = 1;
  std::vector<std::string> dumps;
};

// The options as the user gave them.
class Config {
 public:
  Config();

  // An empty value restores the default. A failure changes nothing.
  Status Set(const std::string& key, const std::string& value);
  Status AddFile(target::ConfigFile file);
  // The built-in sections are always there, so asking for them only needs the right name.
  static Status CheckBuiltInFile(const std::string& name);

  Options options() const;

 private:
  std::vector<std::string> values_;  // For each row of the table. Valid, and in canonical spelling.
  std::vector<target::ConfigFile> files_;
};

enum class OptionType : uint8_t {
  kBoolean,
  kInteger,
  kSize,  // Bytes; also written as 64KB, 2MB or in hexadecimal.
  kChoice,
  kText,
  kList,  // Separated by commas. Its items are limited to the choices, if there are any.
};

// What a host needs to know to offer one option.
struct OptionDescription {
  std::string key;
  OptionType type = OptionType::kBoolean;
  std::string group;
  std::string default_value;
  std::vector<std::string> choices;
  int64_t min = 0;
  int64_t max = 0;
  std::string help;
};

std::vector<OptionDescription> DescribeOptions();

// The target for `npu`, or for the options' own NPU. The user's arena-cache-size takes the place of the file's.
StatusOr<target::ResolvedTarget> ResolveTarget(const Options& options, const target::Npu* npu = nullptr);

}  // namespace markeb::driver
