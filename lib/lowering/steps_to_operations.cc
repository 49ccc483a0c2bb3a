#include "lowering/steps_to_operations.h"

#include <algorithm>

#include "lowering/command_writer.h"
#include "packing/footprint.h"
#include "packing/kernel_list.h"
#include "schedule/place/bands.h"
#include "schedule/tiling/sweep.h"
#include "target/multipliers.h"

namespace markeb::lowering {
namespace {

// Whether a row of a box of `size` starts before the one above it ends, as in a transposed view.
bool RowsInterleave(const packing::View& view, const Hwc& size) {
  return size.h > 1 && size.w > 1 && view.stride_y < size.w * view.stride_x;
}

}  // namespace

StepLowerer::StepLowerer(const schedule::Plan& plan, const target::Npu& npu, ConstantPool& constants,
                         int64_t arena_base)
    : plan_(plan),
      npu_(npu),
      arena_base_(arena_base),
      pool_(constants),
      weight_offsets_(plan.blobs.size()),
      storage_offsets_(plan.buffers.size()) {}

const std::vector<NpuOperation>& StepLowerer::Lower(const schedule::Step& step) {
  operations_.clear();
  std::visit([&](const auto& each) { Add(each); }, step);
  return operations_;
}

int64_t StepLowerer::WeightsOffset(schedule::BlobId blob) {
  const weights::Encoded& encoded = plan_.blob(blob);
  std::optional<int64_t>& offset = weight_offsets_[blob.index];
  if (!offset) offset = encoded.weights.empty() ? pool_.Share(encoded.bytes) : pool_.AddWeights(encoded.bytes);
  return *offset;
}

Span StepLowerer::TableOf(const OutputStage& stage) {
  if (stage.lookup == Lookup::kNone) return {};
  const auto [entry, is_new] = tables_.emplace(&stage, Span{});
  if (is_new) {
    const Bytes image = TableImage(npu_, stage);
    if (!image.empty())
      entry->second = {target::kConstantRegion, pool_.Share(image), static_cast<int64_t>(image.size())};
  }
  return entry->second;
}

FeatureMap StepLowerer::MapOf(const packing::View& view, const Box& box, const schedule::Access& access) {
  const packing::Storage& storage = plan_.graph->storage(view.storage);
  const schedule::Buffer& buffer = plan_.buffer(view.storage);
  auto [region, start] = schedule::Resolved(buffer.at, arena_base_);
  if (storage.role == packing::Role::kConstant) {
    std::optional<int64_t>& offset = storage_offsets_[view.storage.index];
    if (!offset) offset = pool_.Share(*storage.data);
    start = *offset;
  }
  const int64_t element_bytes = SizeOf(view.type);
  const int64_t dense_row_bytes = storage.RowBytes(Layout::kNhwc);
  const Hwc& held = buffer.ring ? buffer.ring->shape : storage.shape;
  const int64_t row_bytes = storage.RowBytes(buffer.layout, held.c);
  const int64_t rows = held.h;
  int64_t slot = view.OffsetOf(box.begin) / dense_row_bytes - access.origin.h;
  if (buffer.ring) slot %= rows;
  int64_t within_row = view.OffsetOf(box.begin) % dense_row_bytes;

  FeatureMap map{view.type, buffer.layout, box.size, region, 0, view.stride_y, view.stride_x, element_bytes};
  const int64_t row_step = view.shape.h > 1 ? view.stride_y / dense_row_bytes : 1;
  if (buffer.layout == Layout::kBricks) {
    const int64_t pixel_bytes = storage.shape.c * element_bytes;
    const int64_t brick = within_row % pixel_bytes / element_bytes / kBrickDepth - access.origin.c / kBrickDepth;
    map.stride_x = kBrickDepth * element_bytes;
    map.stride_c = storage.shape.w * map.stride_x;
    map.stride_y = row_step * row_bytes;
    within_row = brick * map.stride_c + within_row / pixel_bytes * map.stride_x;
  }
  if (buffer.ring && buffer.ring->wraps && slot + (box.size.h - 1) * row_step >= rows) {
    map.wrap_row = CeilDiv(rows - slot, row_step);
    map.wrap_base = start + (slot + map.wrap_row * row_step - rows) * row_bytes + within_row;
  }
  map.base = start + slot * row_bytes + within_row;
  return map;
}

Operand StepLowerer::OperandOf(const schedule::Compute& step, size_t index) {
  const packing::Kernel& kernel = plan_.kernel(step.kernel);
  const packing::Operand& input = kernel.inputs[index];
  if (input.scalar) return {{.type = input.view.type, .shape = {1, 1, 1}}, input.stage, input.scalar};
  return {MapOf(input.view, packing::Footprint(kernel, index, step.box).box, step.operands[index]), input.stage};
}

void StepLowerer::SetOutput(const schedule::Compute& step, KernelOperation& operation) {
  const packing::Kernel& kernel = plan_.kernel(step.kernel);
  FeatureMap& ofm = operation.ofm = MapOf(kernel.output(), packing::StoredBox(kernel, step.box), step.result);
  operation.order = kernel.order;
  if (npu_.isa != target::Isa::kU55 || kernel.order == StoreOrder::kHwc) return;
  // The U55 reverses by starting at the far end, with a negative stride.
  const bool rows = kernel.order == StoreOrder::kReverseH;
  int64_t& stride = rows ? ofm.stride_y : ofm.stride_x;
  ofm.base += ((rows ? ofm.shape.h : ofm.shape.w) - 1) * stride;
  stride = -stride;
  operation.order = StoreOrder::kHwc;
}

void StepLowerer::SetWeights(const schedule::Compute& step, KernelOperation& operation) {
  for (const schedule::BlobUse& use : {step.weights, step.scales}) {
    if (!use.blob.valid()) continue;
    const weights::Encoded& encoded = plan_.blob(use.blob);
    const int region = use.loaded ? use.loaded->region : target::kConstantRegion;
    const int64_t start = use.loaded ? schedule::Resolved(*use.loaded, arena_base_).offset : WeightsOffset(use.blob);
    for (const Range& range : encoded.weights) operation.weights.push_back({region, start + range.begin, range.size()});
    for (const Range& range : encoded.scales) operation.scales.push_back({region, start + range.begin, range.size()});
  }
  operation.weight_format = step.weight_format;
  operation.narrow_accumulator = target::ForbidsWideAccumulator(npu_, plan_.kernel(step.kernel).filter);
  // The fast decoder reads one stream, however many standard decoders there are.
  if (step.weight_format.fast) operation.weights.resize(1);
}

void StepLowerer::SetStreamedWeights(const schedule::Compute& step, KernelOperation& operation) {
  const packing::StreamedWeights& layout = plan_.kernel(step.kernel).streamed.value();
  const FeatureMap all = OperandOf(step, 1).map;
  operation.function = Function::kConvolution;
  for (int core = 0; core < npu_.cores; ++core) {
    operation.scales.push_back({all.region, all.base + core * layout.record_bytes, layout.record_bytes});
    operation.weights.push_back(
        {all.region, all.base + npu_.cores * layout.record_bytes + core * layout.weight_bytes, layout.weight_bytes});
  }
}

// Blobs lie among the constants in the order of their first use, so most follow each other there too.
void StepLowerer::Add(const schedule::Load& load) {
  int64_t to = schedule::Resolved(load.to, arena_base_).offset;
  for (const schedule::BlobId blob : load.blobs) {
    const int64_t size_bytes = std::ssize(plan_.blob(blob).bytes);
    const int64_t from = WeightsOffset(blob);
    auto* last = operations_.empty() ? nullptr : &std::get<CopyOperation>(operations_.back());
    if (last != nullptr && last->source.offset + last->source.size_bytes == from) {
      last->source.size_bytes += size_bytes;
      last->destination.size_bytes += size_bytes;
    } else {
      operations_.emplace_back(
          CopyOperation{{target::kConstantRegion, from, size_bytes}, {load.to.region, to, size_bytes}});
    }
    to += size_bytes;
  }
}

void StepLowerer::Add(const schedule::TableLoad& load) {
  operations_.emplace_back(TableOperation{load.stage, TableOf(*load.stage), load.offset});
}

// A DMA would need aligned rows. No move is longer than a band, so none overlaps its source.
void StepLowerer::Add(const schedule::NextBand& next) {
  constexpr int64_t kMostPixels = 1 << 15;
  const packing::BandedInput& banded = *plan_.graph->banded;
  const int64_t row_bytes = plan_.graph->storage(banded.storage).RowBytes(Layout::kNhwc);
  const int64_t band_bytes = banded.band_rows * row_bytes;
  const schedule::Address window = schedule::Resolved(plan_.buffer(banded.storage).at, arena_base_);
  int64_t from = window.offset + (next.kept_rows.begin - schedule::WindowAt(banded, next.band).origin.h) * row_bytes;
  for (const int64_t end = from + next.kept_rows.size() * row_bytes; from < end;) {
    const int64_t bytes = std::min({end - from, band_bytes, kMostPixels * kBrickDepth});
    const int64_t depth = std::min(bytes, kBrickDepth);
    const Hwc shape{1, bytes / depth, depth};
    const auto map_at = [&](int64_t base) {
      return FeatureMap{DataType::kInt8, Layout::kNhwc, shape, window.region, base, shape.Elements(), depth, 1};
    };
    operations_.emplace_back(KernelOperation{.ifm = {map_at(from)},
                                             .shape = shape,
                                             .ofm = map_at(from - band_bytes),
                                             .stage = &packing::CopyStage(),
                                             .blocking = next.blocking});
    from += shape.Elements();
  }
}

void StepLowerer::AddDma(const packing::Kernel& kernel) {
  const auto span = [&](const packing::View& view) {
    const FeatureMap map = MapOf(view, {{}, view.shape}, {});
    return Span{map.region, map.base, view.shape.Elements() * SizeOf(view.type)};
  };
  const packing::View& source = kernel.inputs[0].view;
  if (kernel.engine == packing::Engine::kCopy) {
    operations_.emplace_back(CopyOperation{span(source), span(kernel.output())});
    return;
  }
  const packing::View& indices = kernel.inputs[1].view;
  operations_.emplace_back(IndexedCopyOperation{kernel.engine == packing::Engine::kScatter, span(source),
                                                span(kernel.output()), span(indices), indices.type, indices.shape.h,
                                                source.shape.c * SizeOf(source.type)});
}

void StepLowerer::AddLinks(const schedule::Compute& step, const KernelOperation& head) {
  const std::vector<packing::Link>& links = plan_.kernel(step.kernel).links;
  for (size_t index = 0; index < links.size(); ++index) {
    const packing::Link& link = links[index];
    const FeatureMap between{.type = link.input_type, .shape = head.shape, .chain_buffer = static_cast<int>(index)};
    std::get<KernelOperation>(operations_.back()).ofm = between;
    KernelOperation operation{.function = link.function,
                              .ifm = {between, link.input_stage},
                              .reversed_operands = link.reversed_operands,
                              .shape = head.shape,
                              .ofm = head.ofm,
                              .stage = link.stage,
                              .table = TableOf(*link.stage),
                              .blocking = head.blocking};
    if (link.other >= 0) operation.ifm2 = OperandOf(step, link.other);
    operations_.emplace_back(std::move(operation));
  }
}

bool StepLowerer::WrapsOutsideEnvelope(const schedule::Compute& step) {
  const packing::Kernel& kernel = plan_.kernel(step.kernel);
  const auto must_be_cut = [&](const packing::View& view, std::optional<size_t> operand) {
    const schedule::Buffer& buffer = plan_.buffer(view.storage);
    return buffer.ring && buffer.ring->wraps &&
           (buffer.layout != Layout::kBricks || !schedule::MayWrap(kernel, operand));
  };
  for (size_t index = 0; index < kernel.inputs.size(); ++index) {
    const packing::Operand& input = kernel.inputs[index];
    if (input.scalar || !must_be_cut(input.view, index)) continue;
    if (OperandOf(step, index).map.wrap_row > 0) return true;
  }
  return must_be_cut(kernel.output(), std::nullopt) &&
         MapOf(kernel.output(), packing::StoredBox(kernel, step.box), step.result).wrap_row > 0;
}

void StepLowerer::Add(const schedule::Compute& step) {
  const packing::Kernel& kernel = plan_.kernel(step.kernel);
  if (kernel.engine != packing::Engine::kNpu) return AddDma(kernel);
  if (!WrapsOutsideEnvelope(step)) return AddLines(step);
  // Each part takes rows for as long as it stays clear of a wrap.
  const int64_t granule = packing::RowGranule(kernel);
  schedule::Compute part = step;
  part.box.size.h = 0;
  for (int64_t left = step.box.size.h; left > 0; left -= granule) {
    schedule::Compute longer = part;
    longer.box.size.h += std::min(granule, left);
    if (part.box.size.h > 0 && WrapsOutsideEnvelope(longer)) {
      AddLines(part);
      longer.box.begin.h += part.box.size.h;
      longer.box.size.h -= part.box.size.h;
    }
    part = longer;
  }
  AddLines(part);
}

bool StepLowerer::NeedsLines(const schedule::Compute& step) const {
  const packing::Kernel& kernel = plan_.kernel(step.kernel);
  const bool stores_bricks = plan_.buffer(kernel.output().storage).layout == Layout::kBricks;
  if (kernel.window.upscale != Upscale::kNone || (kernel.order != StoreOrder::kHwc && stores_bricks)) return false;
  const bool reads_one_pixel = kernel.window.y.taps * kernel.window.x.taps == 1 && !IsResize(kernel.function);
  for (size_t index = reads_one_pixel ? 0 : 1; index < kernel.inputs.size(); ++index) {
    const packing::Operand& input = kernel.inputs[index];
    if (!input.scalar && RowsInterleave(input.view, packing::Footprint(kernel, index, step.box).box.size)) return true;
  }
  // Vela interleaves the output of copies on the U55 and U65, and of convolutions on the U85.
  const Function interleaves = npu_.isa == target::Isa::kU55 ? Function::kSumPool : Function::kConvolution;
  if (kernel.function == interleaves && kernel.links.empty()) return false;
  return RowsInterleave(kernel.output(), packing::StoredBox(kernel, step.box).size);
}

bool StepLowerer::MayTurn(const schedule::Compute& step) const {
  const packing::Kernel& kernel = plan_.kernel(step.kernel);
  if (npu_.isa != target::Isa::kU55 || kernel.function != Function::kSumPool || kernel.window != Window{} ||
      kernel.order != StoreOrder::kHwc) {
    return false;
  }
  const packing::View& input = kernel.inputs[0].view;
  return input.stride_x >= step.box.size.h * input.stride_y && plan_.buffer(input.storage).layout == Layout::kNhwc &&
         plan_.buffer(kernel.output().storage).layout == Layout::kNhwc;
}

void StepLowerer::AddTurned(const schedule::Compute& step) {
  AddKernel(step);
  auto& operation = std::get<KernelOperation>(operations_.back());
  std::swap(operation.shape.h, operation.shape.w);
  for (FeatureMap* map : {&operation.ifm.map, &operation.ofm}) {
    std::swap(map->shape.h, map->shape.w);
    std::swap(map->stride_y, map->stride_x);
  }
}

void StepLowerer::AddLines(const schedule::Compute& step) {
  const Hwc& size = step.box.size;
  if (size.h * size.w == 1 || !NeedsLines(step)) return AddKernel(step);
  if (MayTurn(step)) return AddTurned(step);
  // As few lines as can be. A permuted result may need them cut again.
  int64_t Hwc::* const axis = size.w == 1 || (size.h > 1 && size.h <= size.w) ? &Hwc::h : &Hwc::w;
  schedule::Compute line = step;
  line.box.size.*axis = 1;
  for (int64_t i = 0; i < size.*axis; ++i, ++(line.box.begin.*axis)) AddLines(line);
}

void StepLowerer::AddKernel(const schedule::Compute& step) {
  const packing::Kernel& kernel = plan_.kernel(step.kernel);
  const packing::Reach reach = packing::Footprint(kernel, 0, step.box);
  KernelOperation operation{.function = kernel.function,
                            .window = reach.window,
                            .resize_y = reach.resize_y,
                            .resize_x = reach.resize_x,
                            .ifm = OperandOf(step, 0),
                            .reversed_operands = kernel.reversed_operands,
                            .shape = step.box.size,
                            .stage = kernel.stage,
                            .table = TableOf(*kernel.stage),
                            .blocking = step.blocking};
  if (kernel.streamed) {
    SetStreamedWeights(step, operation);
  } else if (kernel.OwnInputCount() == 2) {
    operation.ifm2 = OperandOf(step, 1);
  }
  SetOutput(step, operation);
  if (step.weights.blob.valid()) SetWeights(step, operation);
  operations_.emplace_back(operation);
  AddLinks(step, operation);
}

}  // namespace markeb::lowering
