#include "formats/tflite/program.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "formats/tflite/file/outline.h"
#include "formats/tflite/file/reader.h"
#include "formats/tflite/micro/arena.h"
#include "formats/tflite/micro/cpu_time.h"
#include "formats/tflite/micro/needs.h"
#include "formats/tflite/micro/resolver.h"
#include "support/text.h"

namespace markeb::tflite {
namespace {

std::vector<model::Signature::Entry> DescribeEntries(const Subgraph& subgraph, const std::vector<int>& tensors,
                                                     const std::vector<SignatureEntry>& entries) {
  std::map<int, std::string> aliases;
  for (const SignatureEntry& entry : entries) aliases.emplace(entry.tensor, Printable(entry.name));
  std::vector<model::Signature::Entry> described;
  described.reserve(tensors.size());
  for (const int tensor : tensors) described.push_back({aliases[tensor], Shown(subgraph.tensors[tensor])});
  return described;
}

std::vector<model::Signature> DescribeSignatures(const Model& model) {
  // Signatures can share a subgraph, so a small file could otherwise ask for a report of any size.
  int64_t tensors_left = kMaxTensors / 16;
  std::vector<model::Signature> signatures;
  for (const Signature& signature : model.signatures) {
    const Subgraph& subgraph = model.subgraphs[signature.subgraph];
    model::Signature& described = signatures.emplace_back();
    described.key = Printable(signature.key);
    described.subgraph = signature.subgraph;
    tensors_left -= std::ssize(subgraph.inputs) + std::ssize(subgraph.outputs);
    if (tensors_left < 0) continue;
    described.inputs = DescribeEntries(subgraph, subgraph.inputs, signature.inputs);
    described.outputs = DescribeEntries(subgraph, subgraph.outputs, signature.outputs);
  }
  return signatures;
}

// Gives the interface its places in the streams' own regions, and those regions their sizes. Returns the model with a
// plan of the arena alone.
Model DescribeSeparateRegions(const Model& model, const std::vector<Stream>& streams, model::Program& program) {
  Model in_arena = model;
  for (const Stream& stream : streams) {
    const Subgraph& subgraph = model.subgraphs[stream.subgraph];
    std::vector<Tensor>& tensors = in_arena.subgraphs[stream.subgraph].tensors;
    tensors[stream.view.scratch].arena_offset = 0;
    for (const int region : {target::kInputRegion, target::kOutputRegion}) {
      const bool is_input = region == target::kInputRegion;
      const std::vector<int>& listed = is_input ? subgraph.inputs : subgraph.outputs;
      for (const auto& [tensor, offset] :
           PlacesInRegion(subgraph, is_input ? stream.view.inputs : stream.view.outputs)) {
        tensors[tensor].arena_offset = kUnplanned;
        program.region_bytes[region] = std::max(program.region_bytes[region], offset + tensors[tensor].ByteSize());
        for (size_t i = 0; stream.subgraph == 0 && i < listed.size(); ++i) {
          model::Tensor& described = (is_input ? program.inputs : program.outputs)[i];
          if (listed[i] == tensor) std::tie(described.region, described.offset) = std::pair(region, offset);
        }
      }
    }
  }
  for (std::vector<model::Tensor>* tensors : {&program.inputs, &program.outputs}) {
    for (model::Tensor& tensor : *tensors) {
      if (tensor.region == target::kArenaRegion) tensor.region = model::kNoRegion;
    }
  }
  return in_arena;
}

// The variables that streams update in place: at planned offsets, or by their own bases.
void DescribeVariables(const Model& model, const std::vector<Stream>& streams, model::Program& program) {
  std::map<TensorKey, int> regions;
  for (const Stream& stream : streams) {
    for (int slot = 0; slot < std::ssize(stream.view.inputs); ++slot) {
      const int input = stream.view.inputs[slot];
      if (model.subgraphs[stream.subgraph].tensors[input].is_variable)
        regions.emplace(TensorKey{stream.subgraph, input}, target::kFirstTensorRegion + slot);
    }
  }
  for (const auto& [key, region] : regions) {
    model::Tensor& variable = program.variables.emplace_back(Shown(model.subgraphs[key.first].tensors[key.second]));
    if (variable.region != model::kNoRegion) continue;
    variable.region = region;
    program.state_bytes += variable.ByteSize();
  }
}

void MeasureRegions(const Model& model, const std::vector<Stream>& streams, model::Program& program) {
  std::set<const uint8_t*> constants;
  std::set<TensorKey> fast_tensors;
  for (const Stream& stream : streams) {
    if (constants.insert(stream.view.constants.data()).second)
      program.region_bytes[target::kConstantRegion] += std::ssize(stream.view.constants);
    const Subgraph& subgraph = model.subgraphs[stream.subgraph];
    const int64_t fast_bytes = FastBytes(subgraph, stream);
    program.region_bytes[target::kFastRegion] = std::max(program.region_bytes[target::kFastRegion], fast_bytes);
    if (FastScratchHasRoom(subgraph, stream))
      program.fast_fallback_bytes = std::max(program.fast_fallback_bytes, fast_bytes);
    if (stream.view.fast_scratch != stream.view.scratch)
      fast_tensors.insert({stream.subgraph, stream.view.fast_scratch});
  }
  const ArenaUse use = !streams.empty() && streams[0].has_separate_regions
                           ? MeasureArena(DescribeSeparateRegions(model, streams, program), fast_tensors)
                           : MeasureArena(model, fast_tensors);
  program.region_bytes[target::kArenaRegion] = use.planned_bytes;
  program.unplanned_bytes = use.unplanned_bytes + program.state_bytes;
}

std::vector<model::RuntimeOperator> ListRuntimeOperators(const Model& model) {
  std::set<std::pair<std::string, bool>> kinds;
  for (const Subgraph& subgraph : model.subgraphs) {
    for (const Operator& op : subgraph.operators) kinds.emplace(Printable(op.Name()), op.code == Builtin::kCustom);
  }
  std::vector<model::RuntimeOperator> operators;
  operators.reserve(kinds.size());
  for (const auto& [kind, custom] : kinds) operators.push_back({kind, custom, ResolverMethod(kind, custom)});
  return operators;
}

}  // namespace

model::Program DescribeProgram(const Model& model, const std::vector<Stream>& streams) {
  model::Program program = {ShownInterface(model.subgraphs.front())};
  program.signatures = DescribeSignatures(model);
  program.streams.assign(streams.begin(), streams.end());
  if (!streams.empty()) program.constants = streams.front().view.constants;
  program.storage = model.storage;
  program.notes = NotesOf(model);
  program.needs = RuntimeNeeds(model, streams, model::DriverNeeds(program));
  DescribeVariables(model, streams, program);
  MeasureRegions(model, streams, program);
  program.micro_arena = EstimateMicroArena(model);
  program.runtime_operators = ListRuntimeOperators(model);
  return program;
}

void AddCpuCycles(const Model& model, int64_t subgraph, model::Subgraph& outline) {
  const auto calls_once = [&](const Operator& op) {
    return op.code == Builtin::kCallOnce && op.options.first_subgraph == subgraph;
  };
  if (subgraph > 0 && std::ranges::any_of(model.subgraphs.front().operators, calls_once)) return;
  const Subgraph& own = model.subgraphs[subgraph];
  for (size_t i = 0; i < own.operators.size(); ++i)
    outline.operators[i].cpu_cycles = EstimateCpuCycles(own, own.operators[i]);
}

}  // namespace markeb::tflite
