#include "report/device_job.h"

#include "report/json.h"

namespace markeb::report {
namespace {

Json AddressesJson(const std::optional<Range>& addresses) {
  if (!addresses) return nullptr;
  return {{"address", addresses->begin}, {"bytes", addresses->size()}};
}

Json HullJson(int64_t base, const std::vector<Range>& offsets) {
  if (offsets.empty()) return nullptr;
  return AddressesJson(Range{base + offsets.front().begin, base + offsets.back().end});
}

Json ProblemJson(const device::Problem& problem) {
  constexpr const char* kKinds[] = {"hazard",      "unconfirmed",    "bad_stream", "null_base", "misaligned_base",
                                    "unreachable", "read_only_port", "overlap",    "not_reset"};
  Json json;
  json["kind"] = kKinds[static_cast<int>(problem.trouble)];
  json["message"] = problem.message;
  json["region"] = problem.region && *problem.region != device::kCommandRegion ? Json(*problem.region) : Json();
  json["where"] = AddressesJson(problem.addresses);
  return json;
}

}  // namespace

std::string ToJson(const device::Job& job, const target::Target& target) {
  constexpr const char* kOutcomes[] = {"done", "bus_fault", "stream_fault"};
  Json json = StartDocument("job");
  json["number"] = job.number;
  json["outcome"] = kOutcomes[static_cast<int>(job.outcome)];
  json["cycles"] = job.cycles;
  json["seconds"] = static_cast<double>(job.cycles) / target.clock_hz;
  const int64_t commands = job.request.bases[device::kCommandRegion];
  json["commands"] = AddressesJson(Range{commands, commands + job.request.command_bytes});
  json["regions"] = Json::array();
  for (int region = 0; region < target::kRegionCount; ++region) {
    const int64_t base = job.request.bases[region];
    const sim::Reach& reach = job.reach[region];
    if (reach.empty()) continue;
    json["regions"].push_back({{"region", region},
                               {"base", base},
                               {"read", HullJson(base, reach.reads)},
                               {"written", HullJson(base, reach.writes)}});
  }
  json["problems"] = ArrayOf(job.problems, ProblemJson);
  return Dump(json);
}

}  // namespace markeb::report
