#include "device/windows.h"

#include <algorithm>
#include <set>

#include "sim/decoder.h"

namespace markeb::device {
namespace {

// Bytes followed in one window. It takes a few seconds.
constexpr int64_t kMostOverlapSteps = int64_t{1} << 31;

class OverlapSearch {
 public:
  OverlapSearch(const Job& job, const Window& window)
      : job_(job), window_(window), owners_(static_cast<size_t>(window.addresses.size())) {
    for (const int region : {target::kConstantRegion, kCommandRegion}) {
      if (!Holds(region)) continue;
      for (const Range& range : job.reach[region].reads)
        std::ranges::fill(OwnersOf(region, range), Owner{static_cast<int8_t>(region), Need::kConstant});
    }
  }

  void Follow(const sim::Operation& operation) {
    const sim::Accesses used = sim::AccessesOf(operation, sim::Lanes::kUsed);
    ForEachOwner(used.reads, [&](int region, Owner& owner) {
      if (owner.region == kNobody || owner.need == Need::kConstant) return;
      if (owner.region != region) Report(owner.region, region, owner);
      // Any other region may hold an output that a later layer reads too.
      if (region == target::kFastRegion) owner.need = Need::kNone;
    });
    ForEachOwner(sim::AccessesOf(operation, sim::Lanes::kWholeBricks).writes, [&](int region, Owner& owner) {
      if (owner.need != Need::kNone && owner.region != region) Report(region, owner.region, owner);
      owner = {static_cast<int8_t>(region), Need::kNone};
    });
    ForEachOwner(used.writes, [](int, Owner& owner) { owner.need = Need::kResult; });
  }

  std::vector<Problem> TakeProblems() { return std::move(problems_); }

 private:
  static constexpr int8_t kNobody = -1;
  enum class Need : uint8_t { kNone, kResult, kConstant };
  struct Owner {
    int8_t region = kNobody;
    Need need = Need::kNone;
  };

  bool Holds(int region) const { return std::ranges::count(window_.regions, region) > 0; }

  std::span<Owner> OwnersOf(int region, Range range) {
    return std::span(owners_).subspan(job_.request.bases[region] + range.begin - window_.addresses.begin, range.size());
  }

  template <typename Visit>
  void ForEachOwner(const sim::Footprint& footprint, Visit visit) {
    for (const sim::Lattice& lattice : footprint) {
      if (!Holds(lattice.region)) continue;
      if (lattice.runs() > budget_.left() / lattice.run_bytes) continue;
      budget_.Spend(lattice.runs() * lattice.run_bytes);
      sim::ForEachRun(lattice, [&](Range run) {
        for (Owner& owner : OwnersOf(lattice.region, run)) visit(lattice.region, owner);
      });
    }
  }

  void Report(int writer, int victim, const Owner& owner) {
    if (!reported_.emplace(std::min(writer, victim), std::max(writer, victim)).second) return;
    const int64_t address = window_.addresses.begin + (&owner - owners_.data());
    problems_.push_back(
        Overlap(job_, writer, victim, safe::StrFormat("overwrites a byte at 0x%08x that is still needed", address)));
    problems_.back().addresses = {address, address + 1};
  }

  const Job& job_;
  const Window& window_;
  std::vector<Owner> owners_;  // For each byte, who wrote it last.
  sim::StepBudget budget_{kMostOverlapSteps};
  std::set<std::pair<int, int>> reported_;
  std::vector<Problem> problems_;
};

}  // namespace

std::vector<Window> WindowsOf(const Job& job) {
  std::vector<Range> spans;
  for (int region = 0; region < kPlaceCount; ++region) {
    const int64_t base = job.request.bases[region];
    if (!job.reach[region].empty()) spans.push_back({base, base + job.reach[region].Hull().end});
  }
  std::vector<Window> windows;
  for (const Range& addresses : sim::Merged(std::move(spans), /*gap=*/-1)) {
    Window& window = windows.emplace_back(Window{addresses});
    for (int region = 0; region < kPlaceCount; ++region) {
      const int64_t base = job.request.bases[region];
      if (!job.reach[region].empty() && addresses.Meets({base, base + 1})) window.regions.push_back(region);
    }
  }
  return windows;
}

std::vector<sim::Alias> AliasesOf(const Job& job, const Window& window) {
  std::vector<int> regions = window.regions;
  std::erase(regions, target::kConstantRegion);
  std::erase(regions, kCommandRegion);
  const auto& bases = job.request.bases;
  std::ranges::stable_sort(regions, [&](int a, int b) { return bases[a] < bases[b]; });
  std::vector<sim::Alias> aliases;
  for (size_t i = 1; i < regions.size(); ++i)
    aliases.push_back({regions[i], regions[0], bases[regions[i]] - bases[regions[0]]});
  return aliases;
}

Problem Overlap(const Job& job, int region, int other, const std::string& harm) {
  const bool is_fast_memory = region == target::kFastRegion || other == target::kFastRegion;
  return {Trouble::kOverlap,
          safe::StrFormat("%s, from 0x%08x, overlaps %s, from 0x%08x, and %s; %s", NameOfPlace(region),
                          job.request.bases[region], NameOfPlace(other), job.request.bases[other], harm,
                          is_fast_memory ? "region 2 is the fast memory, so give the driver one that nothing else uses"
                                         : "give each its own memory"),
          region};
}

std::vector<Problem> FindOverlaps(const target::Npu& npu, ByteSpan stream, const Job& job, const Window& window) {
  const auto is_written = [&](int region) { return !job.reach[region].writes.empty(); };
  if (window.regions.size() < 2 || std::ranges::none_of(window.regions, is_written)) return {};
  OverlapSearch search(job, window);
  sim::Decoder decoder(npu, stream);
  while (const sim::Operation* operation = decoder.Next()) search.Follow(*operation);
  return search.TakeProblems();
}

}  // namespace markeb::device
