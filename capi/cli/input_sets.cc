#include "input_sets.h"

#include <algorithm>
#include <optional>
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

// The tensor, among `count` from `first` on, and the file of NAME=FILE.
std::optional<std::pair<size_t, std::string>> Named(const std::string& word, const Model& model, size_t first,
                                                    size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const markeb_tensor_info tensor = model.tensor(first + i);
    for (const std::string name : {tensor.alias, tensor.name}) {
      if (!name.empty() && word.starts_with(name + "=")) return std::pair(i, word.substr(name.size() + 1));
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> FilesOfTensors(const Arguments& arguments, const std::string& flag, const Model& model) {
  const markeb_model_info info = model.info();
  const size_t first = flag == "input" ? 0 : info.input_count;
  std::vector<std::string> paths(flag == "input" ? info.input_count : info.output_count);
  const std::vector<std::string> given = arguments.Values(flag);
  if (given.size() != paths.size()) {
    FailUsage("the model has " + Counted(std::ssize(paths), flag) + ", so give --" + flag + " that often, not " +
              Counted(std::ssize(given), "time"));
  }
  std::vector<std::string> in_order;
  for (const std::string& word : given) {
    const auto named = FileExists(word) ? std::nullopt : Named(word, model, first, paths.size());
    if (const size_t split = word.find('='); !named && split < word.find_first_of("/\\") && !FileExists(word)) {
      std::string names;
      for (size_t i = 0; i < paths.size(); ++i)
        names += std::string(i > 0 ? ", '" : "'") + model.tensor(first + i).name + "'";
      FailUsage("--" + flag + " '" + word + "' names none of " + names + "; for a file of that name, put ./ before it");
    }
    if (!named) {
      in_order.push_back(word);
    } else if (!std::exchange(paths[named->first], named->second).empty()) {
      FailUsage("--" + flag + " names '" + model.tensor(first + named->first).name + "' twice");
    }
  }
  auto next = in_order.begin();
  for (std::string& path : paths) {
    if (path.empty() && next != in_order.end()) path = *next++;
  }
  return paths;
}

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
