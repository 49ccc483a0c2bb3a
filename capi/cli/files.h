// Files, by UTF-8 paths. Failures throw.
#pragma once

#include <string>
#include <vector>

#include "markeb/markeb.hpp"

namespace markeb::cli {

bool FileExists(const std::string& path);
// The file's name without its folder and its last extension.
std::string Stem(const std::string& path);
std::string JoinPath(const std::string& folder, const std::string& name);

struct OutputFile {
  std::string path;
  Blob content;
};

// Remembers what was read, so that no output takes its place.
class Files {
 public:
  std::string Read(const std::string& path);

  // Writes every file under a temporary name before it renames any, so a full disk or a kill leaves each earlier
  // output whole. Makes missing folders.
  void Write(const std::vector<OutputFile>& outputs) const;

 private:
  std::vector<std::string> inputs_;
};

}  // namespace markeb::cli
