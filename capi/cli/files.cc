#include "files.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <random>
#include <set>

#include "failure.h"
#include "signals.h"

namespace markeb::cli {
namespace {

namespace fs = std::filesystem;

// Just past the library's own limit, so that an endless device cannot fill the memory.
constexpr size_t kMaxInputBytes = size_t{513} << 20;

using Stream = detail::Handle<std::FILE, std::fclose>;

#ifdef _WIN32
fs::path PathOf(const std::string& text) { return std::u8string(text.begin(), text.end()); }
std::string TextOf(const fs::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}
Stream Open(const fs::path& path, bool write) { return Stream(_wfopen(path.c_str(), write ? L"wb" : L"rb")); }
#else
// Paths are bytes here, whatever the locale.
fs::path PathOf(const std::string& text) { return text; }
std::string TextOf(const fs::path& path) { return path.native(); }
Stream Open(const fs::path& path, bool write) { return Stream(std::fopen(path.c_str(), write ? "wb" : "rb")); }
#endif

[[noreturn]] void FailOnFile(const char* action, const std::string& path, const std::string& cause) {
  throw Error(kErrorFile, std::string("cannot ") + action + " '" + path + "': " + cause);
}

// The file gets the permissions of `replaced`, if that exists, before it gets any content.
void WriteWhole(const fs::path& path, const OutputFile& output, const fs::path& replaced = {}) {
  Stream stream = Open(path, true);
  std::error_code ignored;  // Some file systems have no permissions to set.
  if (stream && fs::exists(replaced, ignored)) {
    fs::permissions(path, fs::status(replaced, ignored).permissions() & fs::perms::all, ignored);
  }
  const size_t size = output.content.size();
  if (!stream || std::fwrite(output.content.data(), 1, size, stream.get()) != size ||
      std::fclose(stream.release()) != 0) {
    FailOnFile("write", output.path, std::strerror(errno));
  }
}

// The file that the output replaces: a link is followed. Empty for what can only be written to: a device, a pipe, or
// a link that leads to no name.
fs::path FileToReplace(const fs::path& path) {
  std::error_code problem;
  if (fs::is_other(path, problem)) return {};
  return fs::is_symlink(path, problem) ? fs::canonical(path, problem) : path;
}

// Removes the temporary files that were not renamed.
struct Temporaries {
  std::vector<fs::path> paths;

  ~Temporaries() {
    std::error_code ignored;
    for (const fs::path& path : paths) fs::remove(path, ignored);
  }
};

}  // namespace

bool FileExists(const std::string& path) {
  std::error_code ignored;
  return fs::exists(PathOf(path), ignored);
}

bool IsFolder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(PathOf(path), ignored);
}

bool IsSameFile(const std::string& a, const std::string& b) {
  std::error_code ignored;
  return fs::equivalent(PathOf(a), PathOf(b), ignored);
}

std::vector<std::string> NamesIn(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code problem;
  for (fs::directory_iterator entry(PathOf(folder), problem); !problem && entry != fs::directory_iterator();
       entry.increment(problem)) {
    names.push_back(TextOf(entry->path().filename()));
  }
  std::sort(names.begin(), names.end());
  return names;
}

std::optional<std::string> ReadStart(const std::string& path, size_t size) {
  std::error_code ignored;
  const Stream stream = fs::is_regular_file(PathOf(path), ignored) ? Open(PathOf(path), false) : Stream();
  if (!stream) return std::nullopt;
  std::string content(size, '\0');
  content.resize(std::fread(content.data(), 1, size, stream.get()));
  return content;
}

std::string LowerCase(std::string name) {
  for (char& c : name) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return name;
}

std::string Extension(const std::string& path) { return LowerCase(TextOf(PathOf(path).extension())); }

std::string Stem(const std::string& path) { return TextOf(PathOf(path).stem()); }

std::string JoinPath(const std::string& folder, const std::string& name) {
  return TextOf(PathOf(folder) / PathOf(name));
}

std::string Files::Read(const std::string& path) {
  const Stream stream = Open(PathOf(path), false);
  if (!stream) FailOnFile("read", path, std::strerror(errno));
  std::error_code problem;
  const uintmax_t expected = fs::file_size(PathOf(path), problem);
  const auto check_size = [&](uintmax_t size) {
    if (size > kMaxInputBytes) throw Error(MARKEB_ERROR_LIMIT_EXCEEDED, path + ": the limit for a file is 512 MiB");
  };
  std::string content;
  if (!problem) {
    check_size(expected);
    content.reserve(static_cast<size_t>(expected));
  }
  char chunk[1 << 16];
  while (const size_t count = std::fread(chunk, 1, sizeof chunk, stream.get())) {
    check_size(content.size() + count);
    content.append(chunk, count);
  }
  if (std::ferror(stream.get()) != 0) FailOnFile("read", path, std::strerror(errno));
  inputs_.push_back(path);
  return content;
}

void Files::Write(const std::vector<OutputFile>& outputs) const {
  std::error_code problem;
  for (const OutputFile& output : outputs) {
    if (fs::is_directory(PathOf(output.path), problem)) FailOnFile("write", output.path, "it is a folder");
    for (const std::string& input : inputs_) {
      if (fs::equivalent(PathOf(input), PathOf(output.path), problem)) {
        FailOnFile("write", output.path, "it is one of the inputs");
      }
    }
  }

  std::vector<const OutputFile*> streams;
  std::vector<std::pair<const OutputFile*, fs::path>> pending;
  std::set<fs::path> taken;
  for (const OutputFile& output : outputs) {
    const fs::path path = FileToReplace(PathOf(output.path));
    if (path.empty()) {
      streams.push_back(&output);
      continue;
    }
    if (!taken.insert(fs::absolute(path, problem).lexically_normal()).second) {
      FailOnFile("write", output.path, "two outputs have that name");
    }
    if (path.has_parent_path() && !fs::create_directories(path.parent_path(), problem) && problem) {
      FailOnFile("make the folder of", output.path, problem.message());
    }
    pending.emplace_back(&output, path);
  }
  // A pipe can make us wait for ever, so it is written while a signal still ends us at once.
  for (const OutputFile* output : streams) WriteWhole(PathOf(output->path), *output);

  const HeldSignals held;
  Temporaries temporaries;
  const std::string prefix = ".markeb-" + std::to_string(std::random_device()()) + "-";
  for (const auto& [output, path] : pending) {
    temporaries.paths.push_back(path.parent_path() / (prefix + std::to_string(temporaries.paths.size())));
    WriteWhole(temporaries.paths.back(), *output, path);
  }
  for (size_t i = 0; i < pending.size(); ++i) {
    fs::rename(temporaries.paths[i], pending[i].second, problem);
    if (problem) FailOnFile("write", pending[i].first->path, problem.message());
  }
}

}  // namespace markeb::cli
