#include "model/program.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "isa/registers.h"

namespace markeb::model {

int64_t BoardUse::SramBytes(const target::Target& target) const {
  return fast_bytes + (target.IsInSram(target::kArenaRegion) ? arena_bytes + own_bytes : 0) +
         (target.IsInSram(target::kConstantRegion) ? flash_bytes : 0);
}

int64_t BoardUse::DramBytes(const target::Target& target) const {
  return target.IsInSram(target::kArenaRegion) ? 0 : arena_bytes + own_bytes;
}

std::string BoardUse::DescribeSram(const target::Target& target) const {
  std::vector<std::string> parts;
  const auto add = [&](int region, int64_t bytes, const char* what) {
    if (bytes > 0 && target.IsInSram(region)) parts.push_back(safe::StrFormat("%d %s", bytes, what));
  };
  add(target::kFastRegion, fast_bytes, "of fast memory");
  add(target::kArenaRegion, arena_bytes, "for tensors");
  add(target::kArenaRegion, own_bytes, "for the run-time or regions 3 to 5");
  add(target::kConstantRegion, flash_bytes, "for the model itself");
  return absl::StrJoin(parts, ", ");
}

void BoardUse::Join(const BoardUse& other) {
  arena_bytes = std::max(arena_bytes, other.arena_bytes);
  fast_bytes = std::max(fast_bytes, other.fast_bytes);
  own_bytes += other.own_bytes;
  flash_bytes += other.flash_bytes;
}

BoardUse Program::Use() const {
  if (is_executorch) {
    const BoardUse delegates = BareUse();
    return {delegates.arena_bytes, delegates.fast_bytes, delegates.own_bytes + unplanned_bytes, file_bytes};
  }
  if (!micro_arena || is_bare) return BareUse();
  return {micro_arena->tensor_bytes, target::WholeLines(region_bytes[target::kFastRegion]),
          micro_arena->Total() - micro_arena->tensor_bytes, file_bytes};
}

BoardUse Program::BareUse() const {
  const auto lines = [&](int region) { return target::WholeLines(region_bytes[region]); };
  int64_t flash_bytes = lines(target::kConstantRegion);
  for (const Stream& stream : AllStreams()) flash_bytes += target::WholeLines(std::ssize(stream.bytes));
  for (const Tensor& variable : variables) flash_bytes += variable.initial ? std::ssize(*variable.initial) : 0;
  return {lines(target::kArenaRegion), lines(target::kFastRegion),
          lines(target::kInputRegion) + lines(target::kOutputRegion) + lines(target::kPersistentRegion), flash_bytes};
}

std::vector<Stream> Program::AllStreams() const {
  std::vector<Stream> all = streams;
  if (resident) all.push_back(loader);
  return all;
}

void Program::MeasureTensorRegions() {
  const auto include = [&](const Tensor& tensor, int64_t size_bytes) {
    if (tensor.region >= target::kInputRegion)
      region_bytes[tensor.region] = std::max(region_bytes[tensor.region], tensor.offset + size_bytes);
  };
  for (size_t i = 0; i < inputs.size(); ++i) include(inputs[i], InputBytes(i));
  for (const Tensor& output : outputs) include(output, output.ByteSize());
  for (const Tensor& variable : variables) include(variable, RoundUp(variable.ByteSize(), target::kAlignment));
}

std::vector<std::string> DriverNeeds(const Program& program) {
  const auto is_cop2 = [](const Stream& stream) { return stream.payload.options.format == isa::PayloadFormat::kCop2; };
  if (std::ranges::none_of(program.streams, is_cop2)) return {};
  return {"a driver that reads COP2: most refuse the job"};
}

bool WritesFastRegion(const Stream& stream) {
  int64_t offset = 0;
  while (const std::optional<isa::Command> command = isa::ReadCommand(stream.payload.stream, offset)) {
    const bool sets_region = command->code == isa::kOfm.region || command->code == isa::kDmaDstRegion;
    if (sets_region && command->parameter == target::kFastRegion) return true;
    offset += command->size_bytes();
  }
  return false;
}

}  // namespace markeb::model
