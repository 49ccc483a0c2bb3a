#include "device/job.h"

#include <algorithm>

#include "device/windows.h"
#include "sim/estimator.h"
#include "sim/hazards.h"

namespace markeb::device {
namespace {

constexpr int64_t kMostJobBytes = int64_t{1} << 30;

class JobRunner {
 public:
  JobRunner(const target::Target& target, const Request& request, const Bus& bus)
      : target_(target), bus_(bus), job_{.request = request} {}

  StatusOr<Job> Run(sim::Simulator& simulator, const Context& context) && {
    MARKEB_RETURN_IF_ERROR(context.Progress("simulate", 0));
    if (!FetchCommands() || !CheckBases()) return std::move(job_);
    std::vector<Window> windows = WindowsOf(job_);
    MARKEB_RETURN_IF_ERROR(Allocate(windows));
    if (!Transfer(&sim::Reach::reads, bus_.read) || !Transfer(&sim::Reach::writes, bus_.read)) return std::move(job_);
    MARKEB_RETURN_IF_ERROR(Examine(windows, context));

    const StatusOr<sim::Findings> ran =
        simulator.Run(target_.npu, stream_, {memory_[target::kConstantRegion], Writable()}, {}, context);
    if (ran.status().code() == error::kInvalidModel) {
      RefuseStream(MessageOf(ran.status()));
      return std::move(job_);
    }
    MARKEB_RETURN_IF_ERROR(ran.status());
    MARKEB_ASSIGN_OR_RETURN(const sim::Estimates estimates, sim::EstimateStream(target_, stream_));
    job_.cycles = estimates.calibrated.cycles;
    Transfer(&sim::Reach::writes, bus_.write, "write");
    return std::move(job_);
  }

 private:
  int64_t BaseOf(int region) const { return job_.request.bases[region]; }

  // These three return false.
  bool RefuseStream(const std::string& reason) {
    job_.outcome = Outcome::kStreamFault;
    const bool is_explained = std::ranges::count(job_.problems, Trouble::kOverlap, &Problem::trouble) > 0;
    job_.problems.push_back(
        {Trouble::kBadStream,
         safe::StrFormat("the %d bytes at 0x%08x cannot run on an %s: %s. %s", job_.request.command_bytes,
                         BaseOf(kCommandRegion), target_.npu.name, reason,
                         is_explained ? "The overlap may have done that" : "Is the model for this NPU, and whole?"),
         kCommandRegion});
    return false;
  }

  bool FaultBus(Trouble trouble, int region, Range offsets, std::string message) {
    job_.outcome = Outcome::kBusFault;
    const Range addresses = {BaseOf(region) + offsets.begin, BaseOf(region) + offsets.end};
    job_.problems.push_back({trouble, std::move(message), region, addresses});
    return false;
  }

  bool FaultAccess(const char* verb, int region, Range offsets) {
    return FaultBus(Trouble::kUnreachable, region, offsets,
                    safe::StrFormat("the NPU cannot %s %s, from 0x%08x to 0x%08x", verb, NameOfPlace(region),
                                    BaseOf(region) + offsets.begin, BaseOf(region) + offsets.end));
  }

  bool CheckBase(int region) {
    const std::string name = NameOfPlace(region);
    const Range hull = job_.reach[region].Hull();
    if (BaseOf(region) == 0) {
      return FaultBus(Trouble::kNullBase, region, hull,
                      safe::StrFormat("the base of %s is null; pass the driver that memory's address", name));
    }
    if (BaseOf(region) % target::kAlignment != 0) {
      return FaultBus(Trouble::kMisalignedBase, region, hull,
                      safe::StrFormat("the base of %s is misaligned: 0x%08x is no multiple of %d; align the array",
                                      name, BaseOf(region), target::kAlignment));
    }
    if (job_.request.is_read_only[region] && !job_.reach[region].writes.empty()) {
      return FaultBus(Trouble::kReadOnlyPort, region, hull,
                      safe::StrFormat("%s is written, but REGIONCFG sends it through AXI1, through which a U55 only "
                                      "reads; build the driver with NPU_REGIONCFG_%d set to 0 or 1",
                                      name, region));
    }
    // Before room is made for all of it.
    uint8_t last = 0;
    return bus_.read(BaseOf(region) + hull.end - 1, {&last, 1}) || FaultAccess("reach", region, hull);
  }

  bool CheckBases() {
    for (int region = 0; region < kCommandRegion; ++region) {
      if (!job_.reach[region].empty()) CheckBase(region);
    }
    return job_.problems.empty();
  }

  bool FetchCommands() {
    const Range all = {0, job_.request.command_bytes};
    if (all.empty() || all.end > isa::kMaxStreamBytes) return RefuseStream("QSIZE must be from 4 bytes to 16 MiB");
    job_.reach[kCommandRegion].reads = {all};
    if (!CheckBase(kCommandRegion)) return false;
    stream_.resize(all.end);
    if (!bus_.read(BaseOf(kCommandRegion), stream_)) return FaultAccess("reach", kCommandRegion, all);
    StatusOr<sim::RegionReach> reach = sim::ReachOf(target_.npu, stream_);
    if (!reach.ok()) return RefuseStream(MessageOf(reach.status()));
    std::ranges::move(*reach, job_.reach.begin());
    return true;
  }

  Status Allocate(std::vector<Window>& windows) {
    int64_t total = 0;
    for (Window& window : windows) {
      total += window.addresses.size();
      if (total > kMostJobBytes) return LimitExceeded("the job's regions span more than 1 GiB, which is the limit");
      window.bytes.resize(window.addresses.size());
      for (const int region : window.regions) {
        memory_[region] =
            std::span(window.bytes).subspan(BaseOf(region) - window.addresses.begin, job_.reach[region].Hull().end);
      }
    }
    return OkStatus();
  }

  std::array<std::span<uint8_t>, target::kRegionCount> Writable() const {
    std::array<std::span<uint8_t>, target::kRegionCount> regions;
    std::copy_n(memory_.begin(), regions.size(), regions.begin());
    return regions;
  }

  // What is to be written is read first, so that the gaps between its strides go back unchanged.
  template <typename Move>
  bool Transfer(std::vector<Range> sim::Reach::* ranges, const Move& move, const char* verb = "reach") {
    for (int region = 0; region < kCommandRegion; ++region) {
      for (const Range& range : job_.reach[region].*ranges) {
        if (!move(BaseOf(region) + range.begin, memory_[region].subspan(range.begin, range.size())))
          return FaultAccess(verb, region, range);
      }
    }
    return true;
  }

  // Nothing says which bytes hold data, so all count.
  StatusOr<std::vector<sim::Finding>> HazardsWith(std::vector<sim::Alias> aliases, const Context& context) const {
    sim::Environment environment = {.aliases = std::move(aliases)};
    std::array<int64_t, target::kRegionCount>& sizes = environment.region_bytes;
    for (int region = 0; region < kCommandRegion; ++region) sizes[region] = std::ssize(memory_[region]);
    for (const sim::Alias& alias : environment.aliases)
      sizes[alias.host] = std::max(sizes[alias.host], alias.offset + sizes[alias.region]);
    for (int region = target::kArenaRegion; region < kCommandRegion; ++region)
      environment.inputs.push_back({region, 0, sizes[region]});
    MARKEB_ASSIGN_OR_RETURN(sim::Findings findings, sim::CheckHazards(target_.npu, stream_, environment, context));
    return std::move(findings.hazards);
  }

  Status Examine(const std::vector<Window>& windows, const Context& context) {
    MARKEB_ASSIGN_OR_RETURN(const std::vector<sim::Finding> own, HazardsWith({}, context));
    for (const sim::Finding& finding : own) {
      if (finding.fault == sim::Fault::kUnknownBehaviour) {
        job_.problems.push_back({Trouble::kUnconfirmed, "the stream relies on " + finding.ToString()});
      } else {
        job_.problems.push_back(
            {Trouble::kHazard, "the stream has a hazard, so a chip may compute other values: " + finding.ToString()});
      }
    }
    for (const Window& window : windows) {
      std::vector<Problem> overlaps = FindOverlaps(target_.npu, stream_, job_, window);
      // Operations that run together can also meet where no byte is lost in their order.
      if (const std::vector<sim::Alias> aliases = AliasesOf(job_, window); overlaps.empty() && !aliases.empty()) {
        MARKEB_ASSIGN_OR_RETURN(const std::vector<sim::Finding> shared, HazardsWith(aliases, context));
        const auto added = std::ranges::find_if(shared, [&](const sim::Finding& finding) {
          return std::ranges::count(own, finding.ToString(), &sim::Finding::ToString) == 0;
        });
        if (added != shared.end()) {
          overlaps.push_back(
              Overlap(job_, aliases.front().region, aliases.front().host, "that makes a hazard: " + added->ToString()));
        }
      }
      std::ranges::move(overlaps, std::back_inserter(job_.problems));
    }
    return OkStatus();
  }

  const target::Target& target_;
  const Bus& bus_;
  Job job_;
  Bytes stream_;
  std::array<std::span<uint8_t>, kPlaceCount> memory_;
};

}  // namespace

std::string NameOfPlace(int region) {
  return region == kCommandRegion ? "the commands" : safe::StrFormat("region %d", region);
}

StatusOr<Job> RunJob(const target::Target& target, const Request& request, const Bus& bus, sim::Simulator& simulator,
                     const Context& context) {
  return JobRunner(target, request, bus).Run(simulator, context);
}

}  // namespace markeb::device
