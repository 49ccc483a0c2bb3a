// The flags: the command line's own, and one for each of the library's options.
#pragma once

#include <string>
#include <vector>

#include "files.h"
#include "markeb/markeb.hpp"

namespace markeb::cli {

enum Command : unsigned {
  kCompile = 1,
  kVerify = 2,
  kRun = 4,
  kInspect = 8,
  kCompare = 16,
  kLink = 32,
  kEmulate = 64,
  kAnyCommand = 127
};

struct Setting {
  std::string flag;
  std::string value;
  bool is_option = false;  // Of the library.
};

struct Arguments {
  Command command = kCompile;
  std::vector<std::string> paths;
  std::vector<Setting> settings;

  bool Has(const std::string& flag) const { return !Values(flag).empty(); }
  // As Has, but --verbose-all stands for every verbose flag.
  bool Wants(const std::string& flag) const {
    return Has(flag) || (flag.starts_with("verbose-") && Has("verbose-all"));
  }
  std::vector<std::string> Values(const std::string& flag) const;
  // Of a flag that may be repeated and may hold commas.
  std::vector<std::string> Items(const std::string& flag) const;
  std::string Last(const std::string& flag, const std::string& otherwise) const;
  // `names` is for the message.
  void ExpectPaths(size_t count, const char* names) const;
};

// For `link`: what --set and --keep say about the model at `index`. It fails on one that names no model.
std::vector<Setting> SettingsOfModel(const Arguments& arguments, size_t index);

// What a first word names, and kCompile for any other.
Command CommandOf(const std::string& word);
Arguments ParseArguments(const std::vector<std::string>& words);
std::string Help();

// Reads the --config files once, for any number of configs.
class ConfigMaker {
 public:
  ConfigMaker(const Arguments& arguments, Files& files);

  // With `overrides` in place of the arguments' own values for those options.
  Config Make(const std::vector<Setting>& overrides = {}) const;

 private:
  struct IniFile {
    std::string name;
    std::string content;
    bool built_in = false;
  };

  const Arguments& arguments_;
  std::vector<IniFile> ini_files_;
};

}  // namespace markeb::cli
