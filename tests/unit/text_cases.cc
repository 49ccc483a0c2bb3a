#include "text_cases.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <vector>

#include "catch.h"

namespace markeb {
namespace {

struct TextCase {
  int line = 0;
  std::string title;
  std::string input;
  std::string expected;
};

struct TextFile {
  std::string comment;
  std::vector<TextCase> cases;
};

// With exactly one line break at its end, unless it is empty.
std::string Trimmed(std::string text) {
  text.erase(text.find_last_not_of('\n') + 1);
  return text.empty() ? text : text + "\n";
}

TextFile Read(const std::filesystem::path& path) {
  TextFile file;
  std::string* part = &file.comment;
  std::ifstream stream(path);
  std::string line;
  for (int number = 1; std::getline(stream, line); ++number) {
    if (line.ends_with('\r')) line.pop_back();
    if (line.starts_with("=== ")) {
      part = &file.cases.emplace_back(TextCase{.line = number, .title = line.substr(4)}).input;
    } else if (line == "---" && !file.cases.empty()) {
      part = &file.cases.back().expected;
    } else {
      *part += line + "\n";
    }
  }
  return file;
}

void Write(const std::filesystem::path& path, const TextFile& file) {
  std::string text = Trimmed(file.comment);
  for (const TextCase& each : file.cases) {
    text += (text.empty() ? "=== " : "\n=== ") + each.title + "\n" + Trimmed(each.input) + "---\n" + each.expected;
  }
  std::ofstream stream(path, std::ios::binary);
  stream << text << std::flush;
  REQUIRE(stream.good());
}

}  // namespace

void CheckTextCases(const std::string& folder, const std::function<std::string(const std::string& input)>& run) {
  const bool update = std::getenv("MARKEB_UPDATE") != nullptr;
  std::set<std::filesystem::path> paths;
  for (const auto& entry : std::filesystem::directory_iterator(std::filesystem::path(MARKEB_UNIT_TESTS) / folder)) {
    if (entry.path().extension() == ".txt") paths.insert(entry.path());
  }
  if (paths.empty()) FAIL(folder << " has no .txt file");
  for (const std::filesystem::path& path : paths) {
    TextFile file = Read(path);
    if (file.cases.empty()) FAIL_CHECK(path.string() << " has no case");
    for (TextCase& each : file.cases) {
      INFO(path.string() << ":" << each.line << ": " << each.title);
      const std::string result = Trimmed(run(each.input));
      CHECK_FALSE(result.empty());
      if (update) each.expected = result;
      if (result != Trimmed(each.expected)) {
        FAIL_CHECK("the result has changed; run again with MARKEB_UPDATE=1, and read the diff. It is now:\n" << result);
      }
    }
    if (update) Write(path, file);
  }
}

}  // namespace markeb
