#include "formats/tflite/file/writer.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>

#include "formats/tflite/file/options.h"
#include "formats/tflite/file/parser.h"
#include "formats/tflite/file/reader.h"
#include "formats/tflite/file/schema.h"
#include "formats/tflite/file/tensor_numbers.h"

namespace markeb::tflite {
namespace {

using flatbuffers::Offset;

template <typename T>
using VectorOffset = Offset<flatbuffers::Vector<T>>;

// The driver needs this of the command stream and the weights.
constexpr size_t kBufferAlignment = 16;

std::string_view AsText(ByteSpan bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

const fb::QuantizationParameters* QuantizationRecord(const Tensor& tensor) {
  return tensor.record == nullptr ? nullptr : static_cast<const fb::Tensor*>(tensor.record)->quantization();
}

// A file that is being written, and that several models may share.
struct OutputFile {
  explicit OutputFile(const Model& model) : builder(StoredBytes(model) / 2 + 1024) {}

  static size_t StoredBytes(const Model& model) {
    size_t bytes = 0;
    for (const auto& block : model.storage) bytes += block->size();
    return std::min<size_t>(bytes, 8 << 20);
  }

  // Called after each part, this keeps the builder well below the format's 2 GiB.
  Status CheckSize() const {
    if (builder.GetSize() <= kMaxFileBytes) return OkStatus();
    return LimitExceeded("the output file would be larger than the limit of %d MiB", kMaxFileBytes >> 20);
  }

  StatusOr<Bytes> Content() const {
    MARKEB_RETURN_IF_ERROR(CheckSize());
    return Bytes(builder.GetCurrentBufferPointer(), builder.GetCurrentBufferPointer() + builder.GetSize());
  }

  flatbuffers::FlatBufferBuilder builder;
  std::map<std::pair<size_t, std::string_view>, Offset<fb::Buffer>> buffers;  // By their content.
};

class Writer {
 public:
  Writer(const Model& model, OutputFile& file) : model_(model), file_(file), builder_(file.builder) {
    // By convention buffer 0 is empty, and serves every tensor without data.
    buffers_.push_back(fb::CreateBuffer(builder_));
  }

  StatusOr<Offset<fb::Model>> Write() {
    std::vector<Offset<fb::SubGraph>> subgraphs;
    const auto placeholders = Placeholders(model_);
    if (!placeholders) {
      return LimitExceeded(
          "TFLite Micro before 2023 cannot be given the plan of so many subgraphs; if yours is newer, set "
          "state-in-arena");
    }
    for (size_t s = 0; s < model_.subgraphs.size(); ++s) {
      MARKEB_ASSIGN_OR_RETURN(subgraphs.emplace_back(), WriteSubgraph(model_.subgraphs[s], (*placeholders)[s]));
    }
    std::vector<Offset<fb::SignatureDef>> signatures;
    for (const Signature& signature : model_.signatures) signatures.push_back(WriteSignature(signature));
    std::vector<Offset<fb::Metadata>> metadata;
    for (const Metadata& entry : model_.metadata) {
      metadata.push_back(WriteMetadata(entry));
      MARKEB_RETURN_IF_ERROR(CheckSize());
    }
    const Bytes plan = MemoryPlan();
    if (!plan.empty()) metadata.push_back(WriteMetadata({kMemoryPlanName, plan}));

    const auto code_vector = builder_.CreateVector(codes_);
    const auto subgraph_vector = builder_.CreateVector(subgraphs);
    const auto description = Text(model_.description);
    const auto buffer_vector = builder_.CreateVector(buffers_);
    const auto metadata_vector = OptionalVector(metadata);
    const auto signature_vector = OptionalVector(signatures);
    return fb::CreateModel(builder_, kSchemaVersion, code_vector, subgraph_vector, description, buffer_vector, 0,
                           metadata_vector, signature_vector);
  }

 private:
  Status CheckSize() const { return file_.CheckSize(); }

  Offset<flatbuffers::String> Text(const std::string& text) { return builder_.CreateSharedString(text); }

  template <typename T>
  VectorOffset<T> OptionalVector(const std::vector<T>& values) {
    return values.empty() ? VectorOffset<T>() : builder_.CreateVector(values);
  }

  // Pads so that the `size` bytes written next start at an address of `phase` modulo `alignment`.
  void AlignStart(size_t size, size_t alignment, size_t phase = 0) {
    builder_.PreAlign(size + phase + alignment, alignment);
  }

  // A vector of elements of any size. It ends with a zero byte if it may be a string.
  flatbuffers::uoffset_t RawVector(ByteSpan data, size_t element_bytes, size_t alignment, bool terminated = false) {
    AlignStart(data.size() + terminated, std::max<size_t>(alignment, 4));
    if (terminated) builder_.Pad(1);
    if (!data.empty()) builder_.PushBytes(data.data(), data.size());
    return builder_.PushElement(static_cast<uint32_t>(data.size() / element_bytes));
  }

  template <typename T>
  VectorOffset<T> CopyVector(const flatbuffers::Vector<T>* vector) {
    return vector == nullptr ? 0 : RawVector({vector->Data(), vector->size() * sizeof(T)}, sizeof(T), sizeof(T));
  }

  uint32_t BufferIndex(ByteSpan data) {
    if (data.empty()) return 0;
    Offset<fb::Buffer>& buffer = file_.buffers[{data.size(), AsText(data)}];
    if (buffer.IsNull()) buffer = fb::CreateBuffer(builder_, RawVector(data, 1, kBufferAlignment));
    const auto [entry, is_new] = buffer_indices_.try_emplace(buffer.o, static_cast<uint32_t>(buffers_.size()));
    if (is_new) buffers_.push_back(buffer);
    return entry->second;
  }

  Offset<void> WriteDetails(const fb::QuantizationParameters& record) {
    const auto renumbered = [&](int tensor) { return tensor == kNoTensor ? kNoTensor : numbers_.back()[tensor]; };
    if (const auto* details = record.details_as_BlockwiseQuantization()) {
      return fb::CreateBlockwiseQuantization(builder_, renumbered(details->scales()),
                                             renumbered(details->zero_points()), details->block_size(),
                                             CopyVector(details->block_shape()))
          .Union();
    }
    if (const auto* details = record.details_as_MultiAxisQuantization()) {
      return fb::CreateMultiAxisQuantization(builder_, renumbered(details->scales()),
                                             renumbered(details->zero_points()), details->block_size(),
                                             CopyVector(details->quantized_dimensions()))
          .Union();
    }
    return fb::CreateCustomQuantization(builder_, CopyVector(record.details_as_CustomQuantization()->custom())).Union();
  }

  StatusOr<Offset<fb::QuantizationParameters>> WriteQuantization(const Tensor& tensor) {
    const Quantization& quantization = tensor.quantization;
    const fb::QuantizationParameters* record = QuantizationRecord(tensor);
    if (record == nullptr && quantization.scales.empty()) return Offset<fb::QuantizationParameters>();
    auto details_type = fb::QuantizationDetails::NONE;
    Offset<void> details;
    if (quantization.has_details) {
      details_type = record->details_type();
      if (details_type > fb::QuantizationDetails::MAX)
        return Unsupported("tensor '%s' has a kind of quantisation that is newer than markeb", tensor.name);
      details = WriteDetails(*record);
    }
    const auto min = CopyVector(record ? record->min() : nullptr);
    const auto max = CopyVector(record ? record->max() : nullptr);
    const auto scales = OptionalVector(quantization.scales);
    const auto zero_points = OptionalVector(quantization.zero_points);
    return fb::CreateQuantizationParameters(builder_, min, max, scales, zero_points, details_type, details,
                                            quantization.axis);
  }

  Offset<void> WriteSparseIndices(fb::SparseIndexVector type, const void* table) {
    if (table == nullptr || type == fb::SparseIndexVector::NONE || type > fb::SparseIndexVector::MAX) return 0;
    if (type == fb::SparseIndexVector::Int32Vector)
      return fb::CreateInt32Vector(builder_, CopyVector(static_cast<const fb::Int32Vector*>(table)->values())).Union();
    if (type == fb::SparseIndexVector::Uint16Vector)
      return fb::CreateUint16Vector(builder_, CopyVector(static_cast<const fb::Uint16Vector*>(table)->values()))
          .Union();
    return fb::CreateUint8Vector(builder_, CopyVector(static_cast<const fb::Uint8Vector*>(table)->values())).Union();
  }

  StatusOr<Offset<fb::SparsityParameters>> WriteSparsity(const fb::SparsityParameters& record) {
    std::vector<Offset<fb::DimensionMetadata>> axes;
    for (size_t i = 0; i < VectorLength(record.dim_metadata()); ++i) {
      const fb::DimensionMetadata& axis = *record.dim_metadata()->Get(i);
      const Offset<void> segments = WriteSparseIndices(axis.array_segments_type(), axis.array_segments());
      const Offset<void> indices = WriteSparseIndices(axis.array_indices_type(), axis.array_indices());
      axes.push_back(fb::CreateDimensionMetadata(builder_, axis.format(), axis.dense_size(), axis.array_segments_type(),
                                                 segments, axis.array_indices_type(), indices));
      MARKEB_RETURN_IF_ERROR(CheckSize());
    }
    const auto order = CopyVector(record.traversal_order());
    const auto block_map = CopyVector(record.block_map());
    return fb::CreateSparsityParameters(builder_, order, block_map, builder_.CreateVector(axes));
  }

  StatusOr<Offset<fb::Tensor>> WriteTensor(const Tensor& tensor, bool keeps_signature) {
    const auto* record = static_cast<const fb::Tensor*>(tensor.record);
    MARKEB_ASSIGN_OR_RETURN(const auto quantization, WriteQuantization(tensor));
    Offset<fb::SparsityParameters> sparsity;
    if (tensor.is_sparse) {
      MARKEB_ASSIGN_OR_RETURN(sparsity, WriteSparsity(*record->sparsity()));
    }
    std::vector<Offset<fb::VariantSubType>> variants;
    for (size_t i = 0; record && i < VectorLength(record->variant_tensors()); ++i) {
      const fb::VariantSubType& variant = *record->variant_tensors()->Get(i);
      variants.push_back(
          fb::CreateVariantSubType(builder_, CopyVector(variant.shape()), variant.type(), variant.has_rank()));
      MARKEB_RETURN_IF_ERROR(CheckSize());
    }
    const auto variant_vector = OptionalVector(variants);
    const auto signature = CopyVector(record && keeps_signature ? record->shape_signature() : nullptr);
    const auto shape = builder_.CreateVector(std::vector<int32_t>(tensor.shape.begin(), tensor.shape.end()));
    const auto name = Text(tensor.name);
    const uint32_t buffer = BufferIndex(tensor.data);
    MARKEB_RETURN_IF_ERROR(CheckSize());
    return fb::CreateTensor(builder_, shape, static_cast<int8_t>(tensor.type), buffer, name, quantization,
                            tensor.is_variable, sparsity, signature, record && record->has_rank(), variant_vector);
  }

  // Copies a table byte for byte, with its vtable in front, and points it at copies of its vectors.
  StatusOr<Offset<fb::AnyOptions>> CopyOptions(const void* table, OptionsUnion which, uint8_t type) {
    if (table == nullptr) return Offset<fb::AnyOptions>();
    MARKEB_ASSIGN_OR_RETURN(const OptionRecord record, ParseOptionRecord(*model_.storage[0], table, which, type));
    std::vector<flatbuffers::uoffset_t> vectors;
    for (const OptionVector& vector : record.vectors) {
      vectors.push_back(RawVector(vector.data, vector.element_bytes, vector.element_bytes, vector.element_bytes == 1));
    }
    Bytes body(record.body.begin(), record.body.end());
    AlignStart(body.size(), sizeof(int64_t), record.position % sizeof(int64_t));
    // The builder measures from the end of the file.
    const auto start = static_cast<flatbuffers::uoffset_t>(builder_.GetSize() + body.size());
    for (size_t i = 0; i < vectors.size(); ++i) {
      const int64_t offset = record.vectors[i].field_offset;
      Store(&body[offset], static_cast<uint32_t>(start - offset - vectors[i]));
    }
    Store(body.data(), static_cast<int32_t>(record.vtable.size()));
    builder_.PushBytes(body.data(), body.size());
    builder_.PushBytes(record.vtable.data(), record.vtable.size());
    return Offset<fb::AnyOptions>(start);
  }

  uint32_t CodeIndex(const Operator& op) {
    const auto [entry, is_new] =
        code_indices_.try_emplace({op.code, op.custom_code, op.version}, static_cast<uint32_t>(codes_.size()));
    if (is_new) {
      const auto narrow_code = static_cast<int8_t>(std::min(op.code, Builtin::kPlaceholderForGreaterOpCodes));
      const auto name = op.code == Builtin::kCustom ? Text(op.custom_code) : 0;
      codes_.push_back(fb::CreateOperatorCode(builder_, narrow_code, name, op.version, static_cast<int32_t>(op.code)));
    }
    return entry->second;
  }

  VectorOffset<int32_t> Renumbered(std::vector<int> tensors) {
    for (int& tensor : tensors) {
      if (tensor != kNoTensor) tensor = numbers_.back()[tensor];
    }
    return builder_.CreateVector(tensors);
  }

  StatusOr<Offset<fb::Operator>> WriteOperator(const Operator& op) {
    const auto* record = static_cast<const fb::Operator*>(op.record);
    const uint8_t type = record ? record->builtin_options_type() : 0;
    const uint8_t type2 = record ? record->builtin_options2_type() : 0;
    MARKEB_ASSIGN_OR_RETURN(const auto options,
                            CopyOptions(record ? record->builtin_options() : nullptr, OptionsUnion::kFirst, type));
    MARKEB_ASSIGN_OR_RETURN(const auto options2,
                            CopyOptions(record ? record->builtin_options2() : nullptr, OptionsUnion::kSecond, type2));
    const VectorOffset<uint8_t> custom =
        op.custom_options.empty() ? 0 : RawVector(op.custom_options, 1, sizeof(int64_t));
    const auto mutating = CopyVector(record ? record->mutating_variable_inputs() : nullptr);
    const auto intermediates = op.intermediates.empty() ? 0 : Renumbered(op.intermediates);
    const auto outputs = Renumbered(op.outputs);
    const auto inputs = Renumbered(op.inputs);
    const uint32_t code = CodeIndex(op);
    MARKEB_RETURN_IF_ERROR(CheckSize());
    return fb::CreateOperator(builder_, code, inputs, outputs, type, options, custom,
                              record ? record->custom_options_format() : 0, mutating, intermediates, 0, 0, type2,
                              options2, record ? record->debug_metadata_index() : -1);
  }

  StatusOr<Offset<fb::SubGraph>> WriteSubgraph(const Subgraph& subgraph, const std::vector<int64_t>& placeholders) {
    const std::vector<int>& numbers =
        numbers_.emplace_back(NumberTensors(subgraph, static_cast<int>(placeholders.size())));
    // The interface keeps its open dimensions on record, though the compiled model has only the stored shapes.
    const std::vector<bool> is_interface = InterfaceOf(subgraph);
    std::vector<Offset<fb::Tensor>> tensors;
    for (const int64_t offset : placeholders) {
      MARKEB_ASSIGN_OR_RETURN(tensors.emplace_back(), WriteTensor({"placeholder", TensorType::kUint8, {0}}, false));
      offsets_.push_back(static_cast<int32_t>(offset));
    }
    for (size_t i = 0; i < numbers.size(); ++i) {
      if (numbers[i] == kNoTensor) continue;
      const Tensor& tensor = subgraph.tensors[i];
      MARKEB_ASSIGN_OR_RETURN(tensors.emplace_back(), WriteTensor(tensor, is_interface[i] || tensor.is_dynamic));
      offsets_.push_back(static_cast<int32_t>(tensor.is_constant ? kUnplanned : tensor.arena_offset));
    }
    std::vector<Offset<fb::Operator>> operators;
    for (const Operator& op : subgraph.operators) {
      MARKEB_ASSIGN_OR_RETURN(operators.emplace_back(), WriteOperator(op));
    }
    const auto tensor_vector = builder_.CreateVector(tensors);
    const auto inputs = Renumbered(subgraph.inputs);
    const auto outputs = Renumbered(subgraph.outputs);
    const auto operator_vector = builder_.CreateVector(operators);
    const auto* record = static_cast<const fb::SubGraph*>(subgraph.record);
    return fb::CreateSubGraph(builder_, tensor_vector, inputs, outputs, operator_vector, Text(subgraph.name),
                              record ? record->debug_metadata_index() : -1);
  }

  Offset<fb::SignatureDef> WriteSignature(const Signature& signature) {
    const auto write = [&](const std::vector<SignatureEntry>& entries) {
      std::vector<Offset<fb::TensorMap>> tables;
      for (const SignatureEntry& entry : entries) {
        tables.push_back(fb::CreateTensorMap(builder_, Text(entry.name), numbers_[signature.subgraph][entry.tensor]));
      }
      return builder_.CreateVector(tables);
    };
    const auto inputs = write(signature.inputs);
    const auto outputs = write(signature.outputs);
    return fb::CreateSignatureDef(builder_, inputs, outputs, Text(signature.key), signature.subgraph);
  }

  Offset<fb::Metadata> WriteMetadata(const Metadata& entry) {
    const uint32_t buffer = BufferIndex(entry.data);
    return fb::CreateMetadata(builder_, Text(entry.name), buffer);
  }

  // Empty if no tensor is planned.
  Bytes MemoryPlan() const {
    Bytes plan;
    if (std::count(offsets_.begin(), offsets_.end(), kUnplanned) == std::ssize(offsets_)) return plan;
    constexpr int32_t kPlanVersion = 0;
    for (size_t word : {size_t{kPlanVersion}, model_.subgraphs.size(), offsets_.size()})
      Append(plan, static_cast<int32_t>(word));
    for (int32_t offset : offsets_) Append(plan, offset);
    return plan;
  }

  const Model& model_;
  OutputFile& file_;
  flatbuffers::FlatBufferBuilder& builder_;
  std::vector<std::vector<int>> numbers_;  // For each subgraph so far.
  std::vector<int32_t> offsets_;
  std::vector<Offset<fb::Buffer>> buffers_;
  std::map<flatbuffers::uoffset_t, uint32_t> buffer_indices_;
  std::vector<Offset<fb::OperatorCode>> codes_;
  std::map<std::tuple<Builtin, std::string_view, int32_t>, uint32_t> code_indices_;
};

}  // namespace

StatusOr<Bytes> WriteModel(const Model& model) {
  OutputFile file(model);
  MARKEB_ASSIGN_OR_RETURN(const Offset<fb::Model> root, Writer(model, file).Write());
  fb::FinishModelBuffer(file.builder, root);
  return file.Content();
}

// A file starts with the distance to its root and then its identifier, and all distances point forwards.
StatusOr<Bytes> WriteJoinedModels(std::span<const Model> models) {
  OutputFile file(models.front());
  std::vector<Offset<fb::Model>> roots;
  for (const Model& model : models) {
    MARKEB_ASSIGN_OR_RETURN(roots.emplace_back(), Writer(model, file).Write());
  }
  file.builder.Align(kJoinedFileStride);
  for (auto root = roots.rbegin(); root != roots.rend(); ++root) {
    constexpr size_t kWordBytes = sizeof(flatbuffers::uoffset_t);
    file.builder.Pad(kJoinedFileStride - 2 * kWordBytes);
    file.builder.PushBytes(reinterpret_cast<const uint8_t*>(fb::ModelIdentifier()), kWordBytes);
    file.builder.PushElement(*root);
  }
  return file.Content();
}

Model SingleOperatorModel(const Model& model, const Subgraph& subgraph, const Operator& op) {
  Model single;
  single.storage = model.storage;
  Subgraph& part = single.subgraphs.emplace_back();
  part.tensors = subgraph.tensors;
  for (Tensor& tensor : part.tensors) tensor.arena_offset = kUnplanned;
  part.operators = {op};
  part.outputs = op.outputs;
  for (int input : op.inputs) {
    if (input == kNoTensor || part.tensors[input].is_constant || part.tensors[input].is_variable) continue;
    if (std::find(part.inputs.begin(), part.inputs.end(), input) == part.inputs.end()) part.inputs.push_back(input);
  }
  return single;
}

}  // namespace markeb::tflite
