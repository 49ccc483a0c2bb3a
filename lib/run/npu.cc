#include "run/npu.h"

#include <functional>

namespace markeb::run {

StatusOr<sim::Findings> CheckStream(const target::Npu& npu, ByteSpan commands, const sim::Environment& environment,
                                    bool io_regions_coincide, const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(sim::Findings findings, sim::CheckHazards(npu, commands, environment, context));
  if (!findings.hazards.empty() || !io_regions_coincide) return findings;
  return sim::CheckHazards(npu, commands, WithOneIoRegion(environment), context);
}

void Npu::Report(const sim::Findings& findings, bool from_data, std::vector<model::Hazard>& hazards) const {
  const auto is_unknown = [&](const sim::Finding& finding) {
    return !strict_ && finding.fault == sim::Fault::kUnknownBehaviour;
  };
  for (const sim::Finding& finding : findings.hazards)
    hazards.push_back({finding.ToString(), from_data, is_unknown(finding)});
  // A compile fails on any caution that shows without data, so such a file is older than that rule.
  const char* remedy = strict_ && !from_data ? "; this version of markeb avoids that, so compile the source again" : "";
  for (const sim::Finding& finding : findings.cautions) {
    if (strict_ || is_unknown(finding))
      hazards.push_back({finding.ToString() + remedy, from_data, is_unknown(finding)});
  }
}

Status Npu::Check(const isa::Payload& payload, const sim::Environment& environment, bool io_regions_coincide,
                  std::vector<model::Hazard>& hazards, const Context& context) const {
  MARKEB_ASSIGN_OR_RETURN(const sim::Findings findings,
                          CheckStream(*payload.npu, payload.stream, environment, io_regions_coincide, context));
  Report(findings, /*from_data=*/false, hazards);
  return OkStatus();
}

Status Npu::Run(const isa::Payload& payload, const sim::Regions& regions, const model::Probe& probe, int subgraph,
                int step, std::vector<model::Hazard>& hazards, const Context& context) {
  if (probe.on_job) probe.on_job(payload.stream, regions);
  sim::RunOptions options = {.seed = ++seed_};
  if (probe.on_computed) options.on_computed = std::bind_front(probe.on_computed, subgraph, step);
  if (probe.wants_sums && probe.wants_sums()) options.on_sums = std::bind_front(probe.on_sums, subgraph, step);
  MARKEB_ASSIGN_OR_RETURN(const sim::Findings findings,
                          simulator_.Run(*payload.npu, payload.stream, regions, options, context));
  Report(findings, /*from_data=*/true, hazards);
  return OkStatus();
}

Status SimulatePayload(ByteSpan bytes, std::span<const std::span<uint8_t>> regions, const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(const isa::Payload payload, isa::ParsePayload(bytes));
  sim::Environment environment;
  sim::Regions memory;
  for (int region = 0; region < std::ssize(regions); ++region) {
    environment.region_bytes[region] = std::ssize(regions[region]);
    if (region == target::kConstantRegion) {
      memory.constants = regions[region];
    } else if (!regions[region].empty()) {
      memory.writable[region] = regions[region];
      environment.inputs.push_back({region, 0, std::ssize(regions[region])});
    }
  }
  MARKEB_ASSIGN_OR_RETURN(const sim::Findings findings,
                          sim::CheckHazards(*payload.npu, payload.stream, environment, context));
  if (!findings.hazards.empty()) return InvalidModel("%s", findings.hazards.front().ToString());
  return sim::Simulator().Run(*payload.npu, payload.stream, memory, {}, context).status();
}

}  // namespace markeb::run
