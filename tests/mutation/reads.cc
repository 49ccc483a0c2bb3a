#include "reads.h"

#include <algorithm>
#include <functional>

#include "formats/tflite/file/reader.h"
#include "formats/tflite/runtime/layers.h"
#include "formats/tflite/runtime/session.h"
#include "sim/simulator.h"

namespace markeb::mutation {
namespace {

using tflite::Builtin;

// One changed value always changes the result.
uint64_t Mix(uint64_t hash, uint64_t value) { return (hash ^ value) * 1099511628211u; }

// Which of `size` rows or columns lie under a tap.
std::vector<bool> UnderTaps(int64_t size, int64_t outputs, int64_t taps, int64_t stride, int64_t dilation) {
  const int64_t padding = std::max<int64_t>((outputs - 1) * stride + (taps - 1) * dilation + 1 - size, 0) / 2;
  std::vector<bool> is_under(size);
  for (int64_t i = 0; i < outputs * taps; ++i) {
    const int64_t position = i / taps * stride + i % taps * dilation - padding;
    if (position >= 0 && position < size) is_under[position] = true;
  }
  return is_under;
}

void MarkReads(const tflite::Subgraph& subgraph, const tflite::Operator& op, size_t slot, std::vector<bool>& is_read) {
  const tflite::Tensor& input = subgraph.tensors[op.inputs[slot]];
  const bool has_filter = op.code == Builtin::kConv2d || op.code == Builtin::kDepthwiseConv2d;
  if (slot != 0 || (!has_filter && op.code != Builtin::kMaxPool2d && op.code != Builtin::kAveragePool2d)) {
    is_read.assign(input.ElementCount(), true);
    return;
  }
  const tflite::Options& options = op.options;
  const Shape& shape = input.shape;
  const Shape& result = subgraph.tensors[op.outputs[0]].shape;
  const Shape window = has_filter ? subgraph.tensors[op.inputs[1]].shape : Shape{1, options.filter_h, options.filter_w};
  const std::vector<bool> rows = UnderTaps(shape[1], result[1], window[1], options.stride_h, options.dilation_h);
  const std::vector<bool> columns = UnderTaps(shape[2], result[2], window[2], options.stride_w, options.dilation_w);
  is_read.resize(input.ElementCount());
  for (int64_t pixel = 0; pixel * shape[3] < input.ElementCount(); ++pixel) {
    if (rows[pixel / shape[2] % shape[1]] && columns[pixel % shape[2]])
      std::fill_n(is_read.begin() + pixel * shape[3], shape[3], true);
  }
}

}  // namespace

StatusOr<std::unique_ptr<ReadRecorder>> ReadRecorder::Open(const Subject& subject, ByteSpan file) {
  MARKEB_ASSIGN_OR_RETURN(tflite::Model model, tflite::ReadModel(file));
  auto recorder = std::make_unique<ReadRecorder>();
  const std::vector<model::Layer> layers = tflite::DescribeLayers(model);
  auto layer = layers.begin();
  for (tflite::Subgraph& subgraph : model.subgraphs) {
    for (const tflite::Operator& op : subgraph.operators) {
      // A session reports only tensors with names of their own.
      for (size_t slot = 0; slot < op.outputs.size(); ++slot) {
        subgraph.tensors[op.outputs[slot]].name =
            safe::StrFormat("result %d of operator %d:%d (%s)", slot, layer->subgraph, layer->index, layer->kind);
      }
      const bool computes = layer++->role != model::LayerRole::kMoves && !tflite::IsNpuOperator(op);
      for (size_t slot = 0; slot < op.inputs.size() && computes; ++slot) {
        if (op.inputs[slot] == tflite::kNoTensor || subgraph.tensors[op.inputs[slot]].is_constant) continue;
        MarkReads(subgraph, op, slot, recorder->is_read_[subgraph.tensors[op.inputs[slot]].name]);
      }
    }
  }
  MARKEB_ASSIGN_OR_RETURN(recorder->session_, tflite::OpenSession(std::move(model), {}));
  model::Probe probe;
  probe.on_tensor = [self = recorder.get()](const std::string&, const model::Tensor& tensor, ByteSpan data) {
    self->AddTensor(tensor, data);
  };
  probe.on_computed = std::bind_front(&ReadRecorder::AddResult, recorder.get(), std::cref(subject));
  probe.on_skipped = [](const std::string&) {};
  recorder->session_->Attach(std::move(probe));
  return recorder;
}

void ReadRecorder::AddTensor(const model::Tensor& tensor, ByteSpan data) {
  const auto found = is_read_.find(tensor.name);
  if (found == is_read_.end() || found->second.empty()) return;
  const std::vector<bool>& is_read = found->second;
  const size_t element_bytes = data.size() / is_read.size();
  uint64_t hash = 0;
  for (size_t i = 0; i < is_read.size(); ++i) {
    for (size_t byte = 0; byte < element_bytes && is_read[i]; ++byte) hash = Mix(hash, data[i * element_bytes + byte]);
  }
  digests_.push_back({tensor.name, hash});
}

void ReadRecorder::AddResult(const Subject& subject, int subgraph, int step, const sim::Computed& computed) {
  if (computed.stage != sim::Computed::Stage::kResults) return;  // No command reads the others.
  const auto stream = std::ranges::find_if(
      subject.streams, [&](const tflite::Stream& other) { return other.subgraph == subgraph && other.op == step; });
  const std::vector<bool>& is_read =
      subject.flows[stream - subject.streams.begin()].at(computed.command_offset).is_read;
  const int64_t unstored_bits = 64 - 8 * SizeOf(computed.kernel.ofm.type);
  uint64_t hash = 0;
  for (size_t i = 0; i < computed.values.size(); ++i) {
    if (is_read[computed.first + i]) hash = Mix(hash, computed.values[i] & (~uint64_t{0} >> unstored_bits));
  }
  digests_.push_back(
      {safe::StrFormat("the result of command 0x%x of operator %d:%d", computed.command_offset, subgraph, step), hash});
}

StatusOr<Reads> ReadRecorder::RunNext(ByteSpan& inputs) {
  std::vector<ByteSpan> parts;
  for (const model::Tensor& tensor : session_->inputs()) {
    if (tensor.ByteSize() > std::ssize(inputs)) return InvalidArgument("the inputs end inside an inference");
    parts.push_back(inputs.first(tensor.ByteSize()));
    inputs = inputs.subspan(tensor.ByteSize());
  }
  digests_.clear();
  MARKEB_ASSIGN_OR_RETURN(std::vector<Bytes> outputs, session_->Invoke(parts, {}));
  return Reads{digests_, std::move(outputs)};
}

}  // namespace markeb::mutation
