#include "schedule/place/residence.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "packing/footprint.h"
#include "schedule/place/bands.h"
#include "schedule/tuning.h"

namespace markeb::schedule {

using packing::Role;

Residence::Residence(Analysis& analysis, int64_t spill_above_bytes) : analysis(analysis) {
  ChooseHomes();
  if (sram_region() != target::kArenaRegion) Spill(spill_above_bytes);
  MatchLayouts();
  SumLiveBytes();
}

int64_t Residence::WholeBytes(StorageId id) const {
  if (graph.IsBanded(id)) return WindowBytes(analysis);
  const packing::Storage& storage = graph.storage(id);
  const bool dense = home(id).layout == Layout::kNhwc;
  return RoundUp(dense ? storage.size_bytes : storage.shape.h * storage.RowBytes(Layout::kBricks), target::kAlignment);
}

std::vector<Piece> Residence::PiecesOf(StorageId id) const {
  std::vector<Piece> pieces = liveness.PiecesOf(id);
  if (pieces.empty()) return pieces;
  if (home(id).layout == Layout::kBricks) {
    const packing::Storage& storage = graph.storage(id);
    const auto in_bricks = [&](int64_t dense) {
      return dense / storage.RowBytes(Layout::kNhwc) * storage.RowBytes(Layout::kBricks);
    };
    for (Piece& piece : pieces) piece.bytes = {in_bricks(piece.bytes.begin), in_bricks(piece.bytes.end)};
  }
  pieces.back().bytes.end = WholeBytes(id);
  return pieces;
}

int64_t Residence::BytesDuring(StorageId id, Range kernels) const {
  int64_t bytes = WholeBytes(id);
  for (const Piece& piece : PiecesOf(id))
    bytes -= liveness.LiveRange(piece.life).Meets(kernels) ? 0 : piece.bytes.size();
  return bytes;
}

void Residence::ChooseHomes() {
  for (StorageId id{0}; id.index < std::ssize(graph.storages); ++id.index) {
    const Role role = graph.storage(id).role;
    int region = role == Role::kInternal ? sram_region() : target::kArenaRegion;
    if (role == Role::kConstant) region = target::kConstantRegion;
    if (const std::optional<packing::Address>& fixed = graph.storage(id).fixed) region = fixed->region;
    homes_.push_back({region, PreferredLayout(id, region)});
  }
}

void Residence::Spill(int64_t spill_above_bytes) {
  // What stays long and is seldom used goes first.
  const auto regret = [&](StorageId id) {
    return static_cast<double>(liveness.Of(id).uses) /
           static_cast<double>(WholeBytes(id) * liveness.LiveRange(id).size());
  };
  // By regret, then by age. An entry stays after its storage's last use, until it comes first.
  std::multimap<double, StorageId> resident;
  std::vector<int64_t> freed_by(liveness.end() + 1);
  int64_t bytes = 0;
  for (Time time = 0; time < liveness.end(); bytes -= freed_by[time++]) {
    for (const packing::View& output : graph.kernels[time].outputs) {
      const StorageId id = output.storage;
      if (liveness.Of(id).first_write != time || SramBytes(id) == 0) continue;
      resident.emplace(regret(id), id);
      bytes += WholeBytes(id);
      freed_by[liveness.Of(id).last_use] += WholeBytes(id);
    }
    while (bytes > spill_above_bytes && !resident.empty()) {
      const StorageId victim = resident.begin()->second;
      resident.erase(resident.begin());
      if (liveness.Of(victim).last_use < time) continue;
      bytes -= WholeBytes(victim);
      freed_by[liveness.Of(victim).last_use] -= WholeBytes(victim);
      homes_[victim.index] = {target::kArenaRegion, PreferredLayout(victim, target::kArenaRegion)};
      spills_ = true;
    }
  }
}

// An elementwise output can take its input's place only in the same layout. A map that no window reads gains little
// from bricks, so it follows such a partner.
void Residence::MatchLayouts() {
  std::vector<bool> windowed(graph.storages.size());
  std::vector<std::pair<StorageId, StorageId>> partners;
  for (Time time = 0; time < liveness.end(); ++time) {
    const packing::Kernel& kernel = graph.kernels[time];
    for (size_t operand = 0; operand < kernel.inputs.size(); ++operand) {
      const StorageId input = kernel.inputs[operand].view.storage;
      if (!input.valid()) continue;
      if (!packing::IsPointwise(kernel, operand)) {
        windowed[input.index] = true;
        continue;
      }
      const StorageId output = kernel.output().storage;
      const bool alike = graph.storage(input).size_bytes == graph.storage(output).size_bytes &&
                         home(input).region == home(output).region;
      if (alike && liveness.Of(input).last_use == time) partners.emplace_back(input, output);
    }
  }
  const auto follow = [&](StorageId leader, StorageId follower) {
    if (home(leader).layout == Layout::kNhwc && !windowed[follower.index])
      homes_[follower.index].layout = Layout::kNhwc;
  };
  for (const auto& [input, output] : partners) follow(input, output);
  for (auto pair = partners.rbegin(); pair != partners.rend(); ++pair) follow(pair->second, pair->first);
}

void Residence::SumLiveBytes() {
  for (std::vector<int64_t>* sums : {&sram_across_, &bytes_across_, &spilled_across_, &sram_freed_})
    sums->resize(liveness.end() + 2);
  for (StorageId id{0}; id.index < std::ssize(homes_); ++id.index) {
    if (!liveness.Of(id).needs_memory()) continue;
    const auto count = [&](int64_t bytes, const Lifetime& life) {
      const auto add = [&](std::vector<int64_t>& changes) {
        changes[life.first_write + 1] += bytes;
        changes[life.last_use + 1] -= bytes;
      };
      add(bytes_across_);
      if (IsSpilled(id)) add(spilled_across_);
      if (home(id).region != sram_region()) return;
      add(sram_across_);
      sram_freed_[life.last_use] += bytes;
    };
    if (liveness.PiecesOf(id).empty()) count(WholeBytes(id), liveness.Of(id));
    for (const Piece& piece : PiecesOf(id)) count(piece.bytes.size(), piece.life);
  }
  for (std::vector<int64_t>* sums : {&sram_across_, &bytes_across_, &spilled_across_})
    std::partial_sum(sums->begin(), sums->end(), sums->begin());
}

}  // namespace markeb::schedule
