#include "packing/pack.h"

#include <map>
#include <tuple>
#include <utility>

#include "packing/chain.h"
#include "packing/homes.h"
#include "packing/io_regions.h"
#include "packing/kernel_list.h"
#include "packing/scalars.h"
#include "packing/storage_shape.h"
#include "packing/weight_stream.h"

namespace markeb::packing {
namespace {

// Copies that a first packing has shown to be needed.
struct ExtraCopies {
  bool of_outputs = false;                   // Each is made whole in memory of its own first.
  std::optional<int64_t> image_pixel_bytes;  // One kernel reads the bands, in pixels of this size, for all others.
};

class Packer {
 public:
  Packer(const ir::Graph& graph, const Segmentation& cut, const target::Npu& npu, const PackOptions& options,
         ExtraCopies copies)
      : graph_(graph),
        cut_(cut),
        npu_(npu),
        options_(options),
        copies_(copies),
        list_(npu, packed_),
        places_(graph.values.size()) {
    homes_ = FindHomes(graph, cut, options.copy_distant_pieces, packed_.storages);
  }

  StatusOr<PackedGraph> Run(const Context& context) {
    for (const ir::Node& node : graph_.nodes) AddSource(node);
    for (const ir::ValueId input : graph_.inputs) {
      if (!options_.separate_io_regions) packed_.inputs.push_back(places_[input.index].storage);
    }
    packed_.segments = cut_.segments;
    if (options_.separate_io_regions) io_offsets_ = LayOutIoRegions(graph_, packed_.segments, options_.bands);
    for (int index = 0; index < std::ssize(cut_.nodes); ++index) {
      Segment& segment = packed_.segments[index];
      const bool has_own_regions = options_.separate_io_regions && !segment.cpu_node.valid();
      if (has_own_regions) PutInOwnRegion(index, segment.inputs, target::kInputRegion);
      segment.kernels.begin = static_cast<int64_t>(packed_.kernels.size());
      if (options_.bands) MARKEB_RETURN_IF_ERROR(TakeImage(*options_.bands));
      MARKEB_RETURN_IF_ERROR(AddSegment(cut_.nodes[index], context));
      segment.kernels.end = static_cast<int64_t>(packed_.kernels.size());
      if (has_own_regions) PutInOwnRegion(index, segment.outputs, target::kOutputRegion);
    }
    if (!options_.separate_io_regions) {
      for (const ir::ValueId output : graph_.outputs) {
        if (cut_.declared[output.index]) packed_.outputs.push_back(places_[output.index].storage);
      }
    }
    MARKEB_RETURN_IF_ERROR(context.Progress("schedule", 0));
    if (options_.fetch_scalars_together) FetchScalarsTogether(list_, packed_);
    ShapeStorages(npu_, packed_);
    if (options_.chain && npu_.has.chains) {
      ChainKernels(packed_, options_.link_pays);
      ShapeStorages(npu_, packed_);
    }
    if (options_.bands) FindBands(*options_.bands);
    return std::move(packed_);
  }

  StorageId image() const { return image_; }

 private:
  Storage& StorageOf(const Strided& place) { return packed_.storages[place.storage.index]; }
  Strided Fresh(ir::ValueId value) { return Dense(AddStorage(graph_, value, packed_.storages), graph_.type(value)); }
  Strided HomeOrFresh(ir::ValueId value) { return homes_[value.index] ? *homes_[value.index] : Fresh(value); }
  const Strided& Make(ir::ValueId value) { return places_[value.index] = HomeOrFresh(value); }

  std::optional<Address> FixedAddress(ir::ValueId value) const {
    const auto address = options_.fixed_addresses.find(graph_.value(value).source_tensor);
    return address == options_.fixed_addresses.end() ? std::nullopt : std::optional(address->second);
  }

  Status TakeImage(const BandRequest& bands) {
    const ir::ValueId value = *std::ranges::find(graph_.inputs, bands.source_tensor,
                                                 [&](ir::ValueId input) { return graph_.value(input).source_tensor; });
    image_ = places_[value.index].storage;
    if (!copies_.image_pixel_bytes) return OkStatus();
    const ir::Type& type = graph_.type(value);
    const int64_t depth = *copies_.image_pixel_bytes / SizeOf(type.element);
    const ir::Type map{type.element, {1, bands.image_rows, type.Elements() / bands.image_rows / depth, depth}};
    image_copy_ = (places_[value.index] = Fresh(value)).storage;
    const auto reader = std::ranges::find_if(
        graph_.nodes, [&](const ir::Node& node) { return std::ranges::count(node.operands, value) > 0; });
    list_.source_op = reader == graph_.nodes.end() ? -1 : reader->source_op;
    return list_.AddForEachImage({.inputs = {{}}, .stage = &CopyStage()}, Dense(image_, map), Dense(image_copy_, map));
  }

  void FindBands(const BandRequest& bands) {
    Storage& image = packed_.storages[image_.index];
    if (image.shape.h != bands.image_rows)
      image.shape = {bands.image_rows, 1, image.type.Elements() / bands.image_rows};
    packed_.banded = FindBandReader(packed_, image_, bands.band_rows);
    // The caller's own buffer holds the band alone.
    if (packed_.banded && image.fixed && packed_.banded->kept_rows > 0) packed_.banded.reset();
    if (packed_.banded) packed_.banded->copy = image_copy_;
  }

  void AddSource(const ir::Node& node) {
    const auto* input = std::get_if<ir::Input>(&node.op);
    const auto* constant = std::get_if<ir::Constant>(&node.op);
    if (input == nullptr && constant == nullptr) return;
    if (options_.separate_io_regions && input != nullptr && !input->variable) return;
    const ir::ValueId value = node.results[0];
    Storage& storage = StorageOf(places_[value.index] = Fresh(value));
    if (constant != nullptr) {
      storage.role = Role::kConstant;
      storage.data = constant->data;
    } else {
      storage.role = input->variable ? Role::kVariable : Role::kDeclared;
      if (input->variable) variables_[value] = places_[value.index];
      storage.fixed = FixedAddress(value);
      packed_.declared.push_back({value, places_[value.index].storage});
    }
  }

  void PutInOwnRegion(int segment, const std::vector<ir::ValueId>& values, int region) {
    for (const ir::ValueId value : values) {
      if (variables_.contains(value)) continue;
      if (region == target::kInputRegion) places_[value.index] = Fresh(value);
      Storage& storage = StorageOf(places_[value.index]);
      storage.role = Role::kDeclared;
      storage.fixed = {region, io_offsets_[value]};
      packed_.declared.push_back({value, places_[value.index].storage, segment});
    }
  }

  Status AddSegment(const std::vector<ir::NodeId>& nodes, const Context& context) {
    streams_.clear();
    for (const ir::NodeId id : nodes) {
      const ir::Node& node = graph_.node(id);
      if (std::holds_alternative<ir::Assign>(node.op)) unassigned_.push_back(node.operands[1]);
    }
    for (const ir::NodeId id : nodes) {
      const ir::Node& node = graph_.node(id);
      if (id.index % 256 == 0) MARKEB_RETURN_IF_ERROR(context.Progress("schedule", 0));
      list_.source_op = node.source_op;
      MARKEB_RETURN_IF_ERROR(std::visit([&](const auto& op) { return Add(node, op); }, node.op));
      if (options_.separate_io_regions && std::holds_alternative<ir::Opaque>(node.op)) continue;
      for (const ir::ValueId result : node.results) {
        if (cut_.declared[result.index]) MARKEB_RETURN_IF_ERROR(Declare(result));
      }
    }
    return OkStatus();
  }

  Status MoveTo(ir::ValueId value, const Strided& place) {
    MARKEB_RETURN_IF_ERROR(list_.AddCopy(places_[value.index], place));
    places_[value.index] = place;
    return OkStatus();
  }

  // The run-time sees only whole, dense storages in the arena.
  Status Declare(ir::ValueId value) {
    const Strided& place = places_[value.index];
    const Storage& storage = StorageOf(place);
    const std::optional<Address> fixed = FixedAddress(value);
    const bool usable = storage.role == Role::kInternal || (storage.role == Role::kDeclared && MayShare(value, place));
    if (options_.copied_out.contains(value)) {
      MARKEB_ASSIGN_OR_RETURN(const Strided made, Densely(value));
      MARKEB_RETURN_IF_ERROR(list_.AddCopyInBursts(made, places_[value.index] = Fresh(value)));
    } else if (!usable || !IsDense(place) || storage.size_bytes != graph_.type(value).SizeBytes()) {
      MARKEB_RETURN_IF_ERROR(MoveTo(value, Fresh(value)));
    }
    if (copies_.of_outputs) MARKEB_RETURN_IF_ERROR(MoveTo(value, Fresh(value)));
    if (StorageOf(place).role == Role::kInternal) StorageOf(place).value = value;
    StorageOf(place).role = Role::kDeclared;
    if (fixed) StorageOf(place).fixed = fixed;
    if (!options_.separate_io_regions) packed_.declared.push_back({value, place.storage});
    return OkStatus();
  }

  // A copy stays only where the reader cannot keep the view.
  StatusOr<Strided> Readable(ir::ValueId value) {
    if (!HasContiguousChannels(places_[value.index])) MARKEB_RETURN_IF_ERROR(Gathered(value, HomeOrFresh(value)));
    return places_[value.index];
  }

  StatusOr<Strided> Densely(ir::ValueId value) {
    if (!IsDense(places_[value.index])) {
      const std::optional<Strided>& home = homes_[value.index];
      MARKEB_RETURN_IF_ERROR(Gathered(value, home && IsDense(*home) ? *home : Fresh(value)));
    }
    return places_[value.index];
  }

  // The copy counts towards the slice or the transpose that made the view, not a reshape of that.
  Status Gathered(ir::ValueId value, const Strided& place) {
    const ir::Node* maker = &graph_.node(graph_.value(value).producer);
    while (std::holds_alternative<ir::Reshape>(maker->op)) {
      const ir::Node& before = graph_.node(graph_.value(maker->operands[0]).producer);
      if (!ir::IsView(before.op)) break;
      maker = &before;
    }
    const int reader = std::exchange(list_.source_op, maker->source_op);
    const Status status = MoveTo(value, place);
    list_.source_op = reader;
    return status;
  }

  bool MayShare(ir::ValueId value, const Strided& place) const {
    return !options_.separate_io_regions && !FixedAddress(value) && place.storage != image_;
  }

  // A run-time's RESHAPE does nothing if its result is where its operand is.
  std::optional<Strided> RenamedPlace(const ir::Node& node) {
    const Strided& place = places_[node.operands[0].index];
    const ir::ValueId result = node.results[0];
    const bool is_free = StorageOf(place).role == Role::kDeclared && !StorageOf(place).fixed && !homes_[result.index];
    if (!is_free || !MayShare(result, place) || options_.copied_out.contains(result)) return std::nullopt;
    return Reshaped(place, graph_.type(result).shape);
  }

  Status Add(const ir::Node& node, const ir::Opaque& op) {
    std::vector<Strided> inputs;
    std::vector<Strided> outputs;
    // With separate regions, the CPU's tensors are in the run-time's own memory.
    if (!options_.separate_io_regions) {
      for (const ir::ValueId operand : node.operands) inputs.push_back(places_[operand.index]);
      if (const std::optional<Strided> renamed = op.only_renames ? RenamedPlace(node) : std::nullopt) {
        places_[node.results[0].index] = *renamed;
      } else {
        for (const ir::ValueId result : node.results) outputs.push_back(Make(result));
      }
    }
    list_.AddCpuOperator(inputs, outputs);
    return OkStatus();
  }

  Status Add(const ir::Node& node, const ir::Assign&) {
    const Strided state = variables_[node.operands[0]];
    // The old state may itself be on its way to a variable.
    for (const ir::ValueId value : unassigned_) {
      if (places_[value.index].storage == state.storage) MARKEB_RETURN_IF_ERROR(MoveTo(value, Fresh(value)));
    }
    unassigned_.erase(unassigned_.begin());
    return list_.AddCopy(places_[node.operands[1].index], state);
  }

  Status AddWindowed(const ir::Node& node, Kernel kernel, int32_t input_zero_point) {
    // No known stream slides a window over a transposed view, whose rows start before the one above has ended.
    const ir::ValueId value = node.operands[0];
    const ir::Dims& shape = places_[value.index].shape;
    const ir::Dims& strides = places_[value.index].strides;
    const bool interleaved = shape[1] > 1 && shape[2] > 1 && strides[1] < shape[2] * strides[2];
    MARKEB_ASSIGN_OR_RETURN(const Strided input, interleaved ? Densely(value) : Readable(value));
    kernel.inputs = {{.stage = {.zero_point = input_zero_point}}};
    return list_.AddForEachImage(kernel, input, Make(node.results[0]));
  }

  Status Add(const ir::Node& node, const ir::Conv& op) {
    const int64_t depth = graph_.type(node.operands[0]).shape.back();
    if (op.groups != 1 || (op.depthwise && op.filter->output_depth != depth)) return NotPrimitive();
    const Function function = op.depthwise ? Function::kDepthwise : Function::kConvolution;
    return AddWindowed(node, {.function = function, .window = op.window, .stage = &op.stage, .filter = op.filter.get()},
                       op.input_zero_point);
  }

  Status Add(const ir::Node& node, const ir::Pool& op) {
    return AddWindowed(node, {.function = op.function, .window = op.window, .stage = &op.stage}, op.input_zero_point);
  }

  Status Add(const ir::Node& node, const ir::Resize& op) {
    return AddWindowed(node, {.function = op.function, .resize_y = op.y, .resize_x = op.x, .stage = &op.stage}, 0);
  }

  Status Add(const ir::Node& node, const ir::Convert& op) {
    return list_.AddConversion(places_[node.operands[0].index], op.input_zero_point, op.stage, Make(node.results[0]));
  }

  Status Add(const ir::Node& node, const ir::Elementwise& op) {
    std::vector<Strided> operands;
    for (const ir::ValueId operand : node.operands) {
      MARKEB_ASSIGN_OR_RETURN(operands.emplace_back(), Readable(operand));
    }
    return list_.AddElementwise(op, operands, Make(node.results[0]));
  }

  Status Add(const ir::Node& node, const ir::MatMul& op) {
    MARKEB_ASSIGN_OR_RETURN(const Strided lhs, Readable(node.operands[0]));
    MARKEB_ASSIGN_OR_RETURN(const Strided rhs, Readable(node.operands[1]));
    const Strided& result = Make(node.results[0]);
    if (!op.sign_magnitude) return list_.AddMatMul(op, lhs, rhs, result);
    const int64_t each = lhs.shape[0] / rhs.shape[0];
    const auto batches = [](const Strided& all, int64_t first, int64_t count) {
      return Sliced(all, {{first, 0, 0}, {1, 1, 1}}, {count, all.shape[1], all.shape[2]});
    };
    for (int64_t batch = 0; batch < rhs.shape[0]; ++batch) {
      const auto [entry, is_new] = streams_.try_emplace({node.operands[1], batch, op.stage.scale});
      WeightStream& stream = entry->second;
      if (is_new) {
        MARKEB_ASSIGN_OR_RETURN(
            stream, WriteWeightStream(npu_, node.operands[1], batches(rhs, batch, 1), op.stage.scale, list_));
      }
      MARKEB_RETURN_IF_ERROR(list_.AddStreamedMatMul(op, batches(lhs, batch * each, each), stream.place, stream.layout,
                                                     batches(result, batch * each, each)));
    }
    return OkStatus();
  }

  Status Add(const ir::Node& node, const ir::Gather&) {
    MARKEB_ASSIGN_OR_RETURN(const Strided values, Densely(node.operands[0]));
    MARKEB_ASSIGN_OR_RETURN(const Strided indices, Densely(node.operands[1]));
    return list_.AddIndexed(Engine::kGather, values, indices, Make(node.results[0]));
  }

  Status Add(const ir::Node& node, const ir::Scatter&) {
    MARKEB_ASSIGN_OR_RETURN(const Strided indices, Densely(node.operands[1]));
    MARKEB_ASSIGN_OR_RETURN(const Strided updates, Densely(node.operands[2]));
    const Strided& result = Make(node.results[0]);
    MARKEB_RETURN_IF_ERROR(list_.AddCopy(places_[node.operands[0].index], result));
    return list_.AddIndexed(Engine::kScatter, updates, indices, result);
  }

  // Nothing changes the operand's own shape: a reshape is one more view of its storage.
  Status Add(const ir::Node& node, const ir::Reshape&) {
    const ir::ValueId operand = node.operands[0];
    const ir::Dims& shape = graph_.type(node.results[0]).shape;
    std::optional<Strided> view = Reshaped(places_[operand.index], shape);
    if (!view) {
      const std::optional<Strided>& home = homes_[operand.index];
      MARKEB_RETURN_IF_ERROR(Gathered(operand, home && Reshaped(*home, shape) ? *home : Fresh(operand)));
      view = Reshaped(places_[operand.index], shape);
    }
    places_[node.results[0].index] = *std::move(view);
    return OkStatus();
  }

  Status Add(const ir::Node& node, const ir::Bitcast&) {
    const ir::ValueId operand = node.operands[0];
    const ir::Type& type = graph_.type(node.results[0]);
    if (!Reinterpreted(places_[operand.index], type)) MARKEB_RETURN_IF_ERROR(Gathered(operand, Fresh(operand)));
    places_[node.results[0].index] = *Reinterpreted(places_[operand.index], type);
    return OkStatus();
  }

  Status Add(const ir::Node& node, const ir::Slice& op) {
    places_[node.results[0].index] = Sliced(places_[node.operands[0].index], op, graph_.type(node.results[0]).shape);
    return OkStatus();
  }

  Status Add(const ir::Node& node, const ir::Transpose& op) {
    places_[node.results[0].index] = Transposed(places_[node.operands[0].index], op.permutation);
    return OkStatus();
  }

  // Only the output side can run backwards.
  Status Add(const ir::Node& node, const ir::Reverse& op) {
    return list_.AddCopy(places_[node.operands[0].index], Reversed(Make(node.results[0]), op.axis));
  }

  Status Add(const ir::Node& node, const ir::Concat& op) {
    const Strided& whole = Make(node.results[0]);
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const Strided& piece = places_[node.operands[i].index];
      const Strided place = Sliced(whole, op.places[i], piece.shape);
      if (!SameElements(piece, place)) MARKEB_RETURN_IF_ERROR(list_.AddCopy(piece, place));
    }
    return OkStatus();
  }

  template <typename Op>
  Status Add(const ir::Node&, const Op&) {
    return NotPrimitive();
  }

  static Status NotPrimitive() { return Unsupported("it is not one hardware operation, and nothing expands it"); }

  const ir::Graph& graph_;
  const Segmentation& cut_;
  const target::Npu& npu_;
  const PackOptions& options_;
  const ExtraCopies copies_;
  StorageId image_;  // The banded input.
  StorageId image_copy_;
  PackedGraph packed_;
  KernelList list_;
  std::vector<std::optional<Strided>> homes_;
  std::map<ir::ValueId, Strided> variables_;
  std::map<ir::ValueId, int64_t> io_offsets_;
  std::map<std::tuple<ir::ValueId, int64_t, Scale>, WeightStream> streams_;  // Of this segment, by matrix and batch.
  std::vector<ir::ValueId> unassigned_;  // The new states of this segment's remaining assignments.
  std::vector<Strided> places_;          // Where each value made so far can be read.
};

}  // namespace

StatusOr<PackedGraph> Pack(const ir::Graph& graph, const Segmentation& cut, const target::Npu& npu,
                           const PackOptions& options, const Context& context) {
  Packer packer(graph, cut, npu, options, {});
  MARKEB_ASSIGN_OR_RETURN(PackedGraph packed, packer.Run(context));
  if (options.bands && !packed.banded) {
    const Storage& image = packed.storage(packer.image());
    const int64_t pixel_bytes =
        PixelBytesOfReaders(packed, packer.image()).value_or(image.shape.c * image.element_bytes);
    MARKEB_ASSIGN_OR_RETURN(packed, Packer(graph, cut, npu, options, {.image_pixel_bytes = pixel_bytes}).Run(context));
    if (!packed.banded) return Unsupported("one operation cannot read an image of this size; leave out input-rows");
  }
  if (!options.io_regions_may_coincide || LastInputReader(packed) < FirstOutputWriter(packed)) return packed;
  PackOptions unchained = options;
  unchained.chain = false;
  return Packer(graph, cut, npu, unchained, {.of_outputs = true}).Run(context);
}

}  // namespace markeb::packing
