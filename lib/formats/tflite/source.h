// A TFLite model on its way through the compiler: imported by source.cc, and packaged by package.cc.
#pragma once

#include <memory>
#include <vector>

#include "formats/tflite/micro/streams.h"
#include "formats/tflite/rewrite/loops.h"
#include "formats/tflite/state.h"
#include "model/model.h"
#include "model/source.h"

namespace markeb::tflite {

class Source final : public model::Source {
 public:
  static StatusOr<std::unique_ptr<model::Source>> Import(Model model, const model::ImportRequest& request,
                                                         const model::GraphTrial& runs_on_npu, const Context& context);

  Source(Model model, model::ImportRequest given) : model::Source(std::move(given)), model_(std::move(model)) {}

  StatusOr<model::Program> Measure(const model::Compilation& compilation) const override;
  StatusOr<model::Package> MakePackage(model::Compilation compilation, const Context& context) const override;

 private:
  // One of the two, or neither.
  struct StateHome {
    StateBlocks blocks;
    StateCopies copies;
  };

  Status ImportSubgraphs(const StateChoice& state, const model::GraphTrial& runs_on_npu, const Context& context);
  Status TakePixels(int subgraph);
  void ExplainLoops(int subgraph, const Unrolling& unrolling);
  void ExplainFloatEdges(int subgraph);
  void GiveStateAHome(StateForm form, int subgraph);
  bool SuitsBothRuntimes() const;

  StatusOr<SubgraphPlan> PlanSubgraph(int subgraph, const model::Executable& executable) const;
  SubgraphPlan PlanOnCpu(int subgraph) const;
  StatusOr<Model> Assemble(const model::Compilation& compilation, Bytes constants) const;

  model::Program Describe(const Model& assembled, const std::vector<Stream>& streams, int64_t file_bytes) const;

  Model model_;  // With the tensors that its state needs.
  std::vector<StateHome> homes_;
};

}  // namespace markeb::tflite
