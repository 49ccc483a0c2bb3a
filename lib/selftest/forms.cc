#include "selftest/forms.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "isa/registers.h"
#include "sim/byte_set.h"
#include "sim/decoder.h"

namespace markeb::selftest {
namespace {

using ByteSets = std::array<sim::ByteSet, target::kRegionCount>;

ByteSets EmptySets(const Forms& forms) {
  ByteSets sets;
  for (size_t region = 0; region < sets.size(); ++region) sets[region] = sim::ByteSet(forms.region_bytes[region]);
  return sets;
}

void AddUnwritten(const sim::Lattice& read, const sim::ByteSet& written, std::vector<Range>& needs) {
  if (!written.Find(read, false)) return;
  sim::ForEachRun(read, [&](Range run) {
    while (const std::optional<int64_t> begin = run.empty() ? std::nullopt : written.Find(run, false)) {
      run.begin = written.Find(Range{*begin, run.end}, true).value_or(run.end);
      needs.push_back({*begin, run.begin});
    }
  });
}

void MarkLasting(const std::vector<sim::Footprint>& writes, ByteSets overwritten, std::vector<Step>& steps) {
  for (size_t i = steps.size(); i-- > 0;) {
    steps[i].lasts = std::ranges::none_of(steps[i].results, [&](const sim::Lattice& lattice) {
      return overwritten[lattice.region].Find(lattice, true).has_value();
    });
    for (const sim::Lattice& lattice : writes[i]) overwritten[lattice.region].Assign(lattice, true);
  }
}

Status FindSteps(const target::Npu& npu, const Forms& forms, Stream& stream) {
  ByteSets written = EmptySets(forms);
  std::vector<sim::Footprint> writes;
  std::optional<int64_t> first_offset;
  sim::Decoder decoder(npu, stream.ordinary);
  while (const sim::Operation* operation = decoder.Next()) {
    if (std::holds_alternative<sim::Branch>(operation->action)) return Internal("a self-test cannot follow a branch");
    const auto* kernel = std::get_if<sim::Kernel>(&operation->action);
    if (kernel == nullptr && !std::holds_alternative<sim::Dma>(operation->action)) continue;
    sim::Accesses used = sim::AccessesOf(*operation, sim::Lanes::kUsed);
    for (const sim::Lattice& read : used.reads) {
      if (read.region != target::kConstantRegion) AddUnwritten(read, written[read.region], stream.needs[read.region]);
    }
    first_offset = first_offset.value_or(operation->offset);
    if (kernel != nullptr && kernel->ofm.storage == sim::Storage::kChained) continue;
    stream.steps.push_back({*first_offset, operation->offset, std::move(used.writes)});
    first_offset.reset();
    writes.push_back(sim::AccessesOf(*operation, sim::Lanes::kWholeBricks).writes);
    for (const sim::Lattice& lattice : writes.back()) written[lattice.region].Assign(lattice, true);
  }
  for (std::vector<Range>& ranges : stream.needs) ranges = sim::Merged(std::move(ranges));
  MarkLasting(writes, EmptySets(forms), stream.steps);
  return decoder.status();
}

Bytes WithoutOverlap(const Stream& stream) {
  Bytes result;
  auto step = stream.steps.begin();
  int64_t next = 0;
  while (std::optional<isa::Command> command = isa::ReadCommand(stream.ordinary, next)) {
    const int64_t offset = std::exchange(next, next + command->size_bytes());
    if (command->code == isa::kBlockDep) command->parameter = 0;
    isa::AppendCommand(result, *command);
    if (step == stream.steps.end() || step->last_offset != offset) continue;
    const bool is_dma = command->code == isa::kOpDmaStart;
    isa::AppendCommand(result, isa::ShortCommand(is_dma ? isa::kOpDmaWait : isa::kOpKernelWait));
    ++step;
  }
  return result;
}

}  // namespace

StatusOr<Forms> MakeForms(const target::Npu& npu, std::span<const ByteSpan> streams) {
  Forms forms;
  for (const ByteSpan commands : streams) {
    MARKEB_ASSIGN_OR_RETURN(const sim::RegionReach reach, sim::ReachOf(npu, commands));
    for (size_t region = 0; region < reach.size(); ++region) {
      if (!reach[region].empty())
        forms.region_bytes[region] = std::max(forms.region_bytes[region], reach[region].Hull().end);
    }
    forms.streams.push_back({commands});
  }
  for (Stream& stream : forms.streams) {
    MARKEB_RETURN_IF_ERROR(FindSteps(npu, forms, stream));
    stream.conservative = WithoutOverlap(stream);
  }
  return forms;
}

}  // namespace markeb::selftest
