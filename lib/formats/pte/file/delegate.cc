#include "formats/pte/file/delegate.h"

#include <map>

#include "absl/strings/str_split.h"
#include "formats/raw/places.h"
#include "sim/accesses.h"
#include "support/text.h"

namespace markeb::pte {
namespace {

// A name of 16 bytes, a size of 4, whether the content is only a key, and padding.
constexpr size_t kBlockHeaderBytes = 32;
constexpr size_t kBlockNameBytes = 16;
// Six sizes, the size of an element, an offset and a region.
constexpr size_t kPlaceRank = 6;
constexpr size_t kPlaceBytes = (kPlaceRank + 3) * sizeof(int32_t);

// Nothing for a block that is in another file.
using Blocks = std::map<std::string, std::optional<ByteSpan>>;

StatusOr<Blocks> ReadBlocks(ByteSpan blob, const BlockFinder& find) {
  constexpr size_t kMostBlocks = 64;
  Blocks blocks;
  for (size_t count = 0; !blocks.contains("vela_end_stream"); ++count) {
    if (blob.size() < kBlockHeaderBytes || count == kMostBlocks) return InvalidModel("its blocks have no end");
    const std::string_view padded = TextOf(blob.first(kBlockNameBytes));
    const std::string name(padded.substr(0, padded.find('\0')));
    const size_t size = Load<uint32_t>(&blob[kBlockNameBytes]);
    const bool is_key = blob[kBlockNameBytes + 4] != 0;
    blob = blob.subspan(kBlockHeaderBytes);
    if (count == 0 && name != "vela_bin_stream") return InvalidModel("it does not start as an Ethos-U delegate does");
    if (size > blob.size()) return InvalidModel("its block '%s' is cut short", name);
    blocks[name] = is_key ? find(TextOf(blob.first(size))) : blob.first(size);
    blob = blob.subspan(std::min<size_t>(RoundUp(static_cast<int64_t>(size), target::kAlignment), blob.size()));
  }
  return blocks;
}

StatusOr<ByteSpan> BlockOf(const Blocks& blocks, const std::string& name) {
  const auto block = blocks.find(name);
  if (block == blocks.end()) return InvalidModel("it has no block '%s'", name);
  if (!block->second) return Unsupported("its block '%s' is in another file; export it without that placement", name);
  return *block->second;
}

StatusOr<int64_t> SizeIn(const Blocks& blocks, const std::string& name) {
  MARKEB_ASSIGN_OR_RETURN(const ByteSpan block, BlockOf(blocks, name));
  if (block.size() != sizeof(uint32_t)) return InvalidModel("its block '%s' is not one size", name);
  const int64_t size = Load<uint32_t>(block.data());
  if (size > raw::kMostRegionBytes) return LimitExceeded("its '%s' is %d; the limit is 256 MiB", name, size);
  return size;
}

StatusOr<std::vector<model::Tensor>> PlacesIn(const Blocks& blocks, const std::string& name) {
  MARKEB_ASSIGN_OR_RETURN(ByteSpan block, BlockOf(blocks, name));
  if (block.size() < sizeof(uint32_t) || (block.size() - sizeof(uint32_t)) / kPlaceBytes < Load<uint32_t>(block.data()))
    return InvalidModel("its block '%s' is cut short", name);
  std::vector<model::Tensor> tensors(Load<uint32_t>(block.data()));
  block = block.subspan(sizeof(uint32_t));
  for (model::Tensor& tensor : tensors) {
    const auto figure = [&](size_t index) { return Load<int32_t>(&block[index * sizeof(int32_t)]); };
    for (size_t axis = 0; axis < kPlaceRank; ++axis) tensor.shape.push_back(figure(axis));
    tensor.offset = figure(kPlaceRank + 1);
    // The run-time takes every offset as one in its scratch, whatever the region.
    if (figure(kPlaceRank + 2) != target::kArenaRegion)
      return Unsupported("one of its %s is outside the scratch; compile without separate I/O regions", name);
    MARKEB_RETURN_IF_ERROR(
        WithContext(raw::CompleteTensor(tensor, figure(kPlaceRank), target::kArenaRegion), "one of its %s", name));
    block = block.subspan(kPlaceBytes);
  }
  return tensors;
}

// The run-time knows only the whole region.
Status AddState(const Blocks& blocks, model::Program& program) {
  if (!blocks.contains("persistent_size")) return OkStatus();
  MARKEB_ASSIGN_OR_RETURN(const int64_t size, SizeIn(blocks, "persistent_size"));
  model::Tensor& state = program.variables.emplace_back(
      model::Tensor{.name = "persistent", .shape = {size}, .is_variable = true, .region = target::kPersistentRegion});
  if (!blocks.contains("persistent_init")) return OkStatus();
  MARKEB_ASSIGN_OR_RETURN(const ByteSpan start, BlockOf(blocks, "persistent_init"));
  if (std::ssize(start) != size) return InvalidModel("its state has %d bytes, and their start %d", size, start.size());
  state.initial = std::make_shared<const Bytes>(start.begin(), start.end());
  return OkStatus();
}

// The last one counts.
std::string FlagValue(std::string_view flags, const std::string& flag) {
  std::string value;
  bool is_next = false;
  const std::vector<std::string> words = absl::StrSplit(std::string(flags), absl::ByAnyChar(" ="), absl::SkipEmpty());
  for (const std::string& word : words) {
    if (is_next) value = Printable(word);
    is_next = word == flag;
  }
  return value;
}

}  // namespace

StatusOr<Delegate> ReadEthosUDelegate(ByteSpan blob, std::string_view flags, const BlockFinder& find) {
  MARKEB_ASSIGN_OR_RETURN(Blocks blocks, ReadBlocks(blob, find));
  Delegate delegate = {std::string(kEthosUBackend), model::Program()};
  model::Program& program = *delegate.program;
  model::Stream& stream = program.streams.emplace_back();
  MARKEB_ASSIGN_OR_RETURN(stream.bytes, BlockOf(blocks, "cmd_data"));
  MARKEB_ASSIGN_OR_RETURN(stream.payload, isa::ParsePayload(stream.bytes));
  const StatusOr<ByteSpan> weights = BlockOf(blocks, "weight_data");
  delegate.is_external = weights.status().code() == error::kUnsupported;
  if (!delegate.is_external) {
    MARKEB_ASSIGN_OR_RETURN(program.constants, weights);
  }
  MARKEB_ASSIGN_OR_RETURN(program.region_bytes[target::kArenaRegion], SizeIn(blocks, "scratch_size"));
  MARKEB_ASSIGN_OR_RETURN(program.inputs, PlacesIn(blocks, "inputs"));
  MARKEB_ASSIGN_OR_RETURN(program.outputs, PlacesIn(blocks, "outputs"));
  MARKEB_RETURN_IF_ERROR(AddState(blocks, program));
  MARKEB_RETURN_IF_ERROR(raw::CheckPlaces(program));
  program.MeasureTensorRegions();

  // Nothing but the commands tells how much fast memory the firmware must give.
  MARKEB_ASSIGN_OR_RETURN(const sim::RegionReach reach, sim::ReachOf(*stream.payload.npu, stream.payload.stream));
  const auto reached = [&](int region) {
    return reach[region].empty() ? 0 : RoundUp(reach[region].Hull().end, target::kAlignment);
  };
  program.region_bytes[target::kFastRegion] = reached(target::kFastRegion);
  program.region_bytes[target::kConstantRegion] =
      delegate.is_external ? reached(target::kConstantRegion) : std::ssize(program.constants);
  if (std::ranges::max(program.region_bytes) > raw::kMostRegionBytes)
    return LimitExceeded("its commands reach beyond the limit of 256 MiB for a region");
  program.is_bare = true;
  program.notes = {FlagValue(flags, "--system-config"), FlagValue(flags, "--memory-mode")};
  return delegate;
}

}  // namespace markeb::pte
