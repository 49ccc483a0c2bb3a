// The options: one table that validates them, applies them and describes them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "report/option.h"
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

  schedule::Options schedule;

  std::vector<std::string> ignored_operators;
  bool require_npu = false;
  bool force_symmetric_int_weights = false;
  bool litert_fully_connected = false;

  bool cop2 = false;
  std::string name;
  std::string linker_section;

  bool check_hazards = true;
  int runs = 0;
  uint64_t seed = 0;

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

  Options options() const;

 private:
  std::vector<std::string> values_;  // For each row of the table. Valid, and in canonical spelling.
  std::vector<target::ConfigFile> files_;
};

std::vector<report::Option> DescribeOptions();

// The target for `npu`, or for the options' own NPU. The user's arena-cache-size takes the place of the file's.
StatusOr<target::ResolvedTarget> ResolveTarget(const Options& options, const target::Npu* npu = nullptr);

}  // namespace markeb::driver
