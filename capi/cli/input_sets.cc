#include "input_sets.h"

#include <algorithm>
#include <utility>

#include "failure.h"
#include "terminal.h"

namespace markeb::cli {
namespace {

// What file managers and archivers leave in a folder.
bool IsHidden(const std::string& name) {
  const std::string lower = LowerCase(name);
  return name.starts_with('.') || lower == "thumbs.db" || lower == "desktop.ini" || lower == "__macosx";
}

// Sorts "frame2" before "Frame10": numbers are padded to the length of the longest name that a folder can hold.
std::string NaturalKey(const std::string& name) {
  constexpr char kDigits[] = "0123456789";
  constexpr size_t kWidth = 255;
  std::string key;
  for (size_t at = 0; at < name.size();) {
    const size_t digits = std::min(name.find_first_not_of(kDigits, at), name.size()) - at;
    if (digits > 0) key.append(kWidth - std::min(digits, kWidth), '0');
    key += name.substr(at, std::max<size_t>(digits, 1));
    at += std::max<size_t>(digits, 1);
  }
  return LowerCase(key);
}

std::vector<std::string> FilesOf(const std::string& path) {
  if (!IsFolder(path)) return {path};
  std::vector<std::pair<std::string, std::string>> keyed;
  for (const std::string& name : NamesIn(path)) {
    if (!IsHidden(name)) keyed.emplace_back(NaturalKey(name), JoinPath(path, name));
  }
  if (keyed.empty()) FailUsage("the folder '" + path + "' has no files that can be read and are not hidden");
  std::sort(keyed.begin(), keyed.end());
  std::vector<std::string> paths;
  for (const auto& [key, file] : keyed) {
    if (IsFolder(file)) FailUsage("'" + file + "' is a folder in a folder of inputs; give one that holds only files");
    paths.push_back(file);
  }
  return paths;
}

std::vector<std::string> ReadValues(const std::string& path, Files& files, const Model& model, size_t index) {
  const auto size = static_cast<size_t>(model.tensor(index).size_bytes);
  std::vector<std::string> values;
  for (const std::string& file : FilesOf(path)) {
    const std::string content = files.Read(file);
    const Blob dense = ForFile(file, [&] { return model.ConvertTensor(index, content, "sets"); });
    for (size_t at = 0; at < dense.size(); at += size) values.emplace_back(dense.view().substr(at, size));
  }
  return values;
}

}  // namespace

std::vector<std::string> ReadInputSets(const std::vector<std::string>& paths, Files& files, const Model& model) {
  // An input of no bytes has no values here, and suits any number of sets.
  std::vector<std::vector<std::string>> values;
  size_t counted = 0;
  for (size_t i = 0; i < paths.size(); ++i) {
    values.push_back(ReadValues(paths[i], files, model, i));
    if (values[counted].empty()) counted = i;
    if (values[i].empty() || values[i].size() == values[counted].size()) continue;
    FailUsage("'" + paths[counted] + "' holds " + Counted(std::ssize(values[counted]), "set") + " and '" + paths[i] +
              "' " + Counted(std::ssize(values[i]), "set") + "; every input needs the same number");
  }
  std::vector<std::string> sets;
  for (size_t set = 0; !values.empty() && set < std::max<size_t>(values[counted].size(), 1); ++set) {
    for (std::vector<std::string>& input : values) sets.push_back(input.empty() ? "" : std::move(input[set]));
  }
  return sets;
}

}  // namespace markeb::cli
