#include "model/notes.h"

#include <algorithm>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "support/text.h"
#include "target/config.h"

namespace markeb::model {
namespace {

constexpr size_t kMostNameBytes = 256;

// Calls `visit(field, least, most)` for each figure, with the range that an .ini file can give it.
template <typename Target, typename Visit>
void VisitFigures(Target& target, Visit visit) {
  visit(target.clock_hz, 1, 1e12);
  for (auto* port : {&target.constant_port, &target.arena_port, &target.cache_port}) visit(*port, 0, 1);
  for (auto& memory : target.memories) {
    visit(memory.kind, 0, static_cast<int>(target::MemoryKind::kOffChipFlash));
    visit(memory.bytes_per_cycle, 1e-6, 1e6);
    for (auto* count : {&memory.ports, &memory.burst_bytes, &memory.max_reads}) visit(*count, 1, 65536);
    for (auto* count : {&memory.read_latency, &memory.write_latency, &memory.max_writes}) visit(*count, 0, 1e6);
  }
}

std::optional<target::Target> ParseMemories(const std::string& text) {
  const std::vector<std::string> words = absl::StrSplit(text, ' ', absl::SkipEmpty());
  target::Target target;
  size_t next = 0;
  bool is_valid = true;
  VisitFigures(target, [&]<typename T>(T& field, double least, double most) {
    double figure = 0;
    is_valid &= next < words.size() && absl::SimpleAtod(words[next++], &figure) && figure >= least && figure <= most;
    if (is_valid) field = static_cast<T>(figure);
  });
  return is_valid ? std::optional(target) : std::nullopt;
}

}  // namespace

void Notes::SetTarget(const target::Target& target) {
  system_config = target.system_config.substr(0, kMostNameBytes);
  memory_mode = target.memory_mode.substr(0, kMostNameBytes);
  memories.reset();
  const std::optional<target::Target> built_in = TargetFor(target.npu);
  if (!built_in || !built_in->HasSameMemories(target)) memories = target;
}

std::optional<target::Target> Notes::TargetFor(const target::Npu& npu) const {
  if (system_config.empty() || memory_mode.empty()) return std::nullopt;
  if (memories) {
    target::Target target = *memories;
    target.npu = npu;
    target.system_config = system_config;
    target.memory_mode = memory_mode;
    return target;
  }
  const StatusOr<target::ResolvedTarget> built_in = target::ResolveTarget(npu, {}, system_config, memory_mode);
  return built_in.ok() ? std::optional(built_in->target) : std::nullopt;
}

std::string ToText(const Notes& notes) {
  std::string text = "system=" + notes.system_config + "\nmode=" + notes.memory_mode + "\n";
  if (notes.memories) {
    text += "memories=";
    VisitFigures(*notes.memories, [&](auto field, double, double) {
      safe::StrAppendFormat(&text, "%.17g ", static_cast<double>(field));
    });
    text.back() = '\n';
  }
  if (notes.has_new_edges) text += "edges=new\n";
  for (const std::string& name : notes.added_outputs) text += "output=" + name + "\n";
  if (notes.keeps_inputs) text += "inputs=kept\n";
  return text;
}

Notes ParseNotes(std::string_view text) {
  constexpr size_t kMostBytes = 1 << 16;
  Notes notes;
  const std::vector<std::string> lines = absl::StrSplit(std::string(text.substr(0, kMostBytes)), '\n');
  for (const std::string& line : lines) {
    const std::string value = line.substr(line.find('=') + 1);
    if (line.starts_with("system=")) notes.system_config = Printable(value);
    if (line.starts_with("mode=")) notes.memory_mode = Printable(value);
    if (line.starts_with("memories=")) notes.memories = ParseMemories(value);
    if (line.starts_with("output=")) notes.added_outputs.push_back(value);
    notes.has_new_edges |= line == "edges=new";
    notes.keeps_inputs |= line == "inputs=kept";
  }
  return notes;
}

}  // namespace markeb::model
