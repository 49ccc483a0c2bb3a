// Files, by UTF-8 paths. Failures throw.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "markeb/markeb.hpp"

namespace markeb::cli {

bool FileExists(const std::string& path);
bool IsFolder(const std::string& path);
bool IsSameFile(const std::string& a, const std::string& b);
// In order. None if the folder cannot be read.
std::vector<std::string> NamesIn(const std::string& folder);
// Up to `size` bytes, or nothing for what is no readable, ordinary file.
std::optional<std::string> ReadStart(const std::string& path, size_t size);

// Changes only ASCII letters, in any locale.
std::string LowerCase(std::string name);
// In lower case, with its dot.
std::string Extension(const std::string& path);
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
  // output whole. A signal waits until no temporary file is left. Makes missing folders, and keeps the permissions of
  // the files that it replaces.
  void Write(const std::vector<OutputFile>& outputs) const;

 private:
  std::vector<std::string> inputs_;
};

}  // namespace markeb::cli
