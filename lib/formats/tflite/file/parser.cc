#include "formats/tflite/file/parser.h"

#include <algorithm>

#include "formats/tflite/file/options.h"
#include "formats/tflite/file/reader.h"
#include "formats/tflite/file/schema.h"

namespace markeb::tflite {
namespace {

ByteSpan SpanOf(const flatbuffers::Vector<uint8_t>* vector) {
  return vector == nullptr ? ByteSpan() : ByteSpan(vector->data(), vector->size());
}

class Parser {
 public:
  Parser(Model& model, ByteSpan file, const Context& context)
      : model_(model), file_(file), root_(*fb::GetModel(file.data())), context_(context) {}

  Status Parse() {
    if (root_.version() != kSchemaVersion) {
      return InvalidModel("the file has schema version %d; TFLite's is %d", root_.version(), kSchemaVersion);
    }
    MARKEB_RETURN_IF_ERROR(CheckCounts());
    model_.description = Text(root_.description());
    for (const fb::SubGraph* table : *root_.subgraphs()) {
      const Status status = ParseSubgraph(*table, model_.subgraphs.emplace_back());
      if (model_.subgraphs.size() == 1) MARKEB_RETURN_IF_ERROR(status);
      MARKEB_RETURN_IF_ERROR(WithContext(status, "subgraph %d", model_.subgraphs.size() - 1));
    }
    for (size_t i = 0; i < VectorLength(root_.metadata()); ++i) {
      MARKEB_RETURN_IF_ERROR(WithContext(ParseMetadata(*root_.metadata()->Get(i)), "metadata entry %d", i));
    }
    for (size_t i = 0; i < VectorLength(root_.signature_defs()); ++i) {
      MARKEB_RETURN_IF_ERROR(WithContext(ParseSignature(*root_.signature_defs()->Get(i)), "signature %d", i));
    }
    return CheckBudget();
  }

 private:
  Status CheckCounts() const {
    const size_t subgraphs = VectorLength(root_.subgraphs());
    if (subgraphs == 0) return InvalidModel("the model has no subgraph");
    if (subgraphs > kMaxSubgraphs)
      return LimitExceeded("the model has %d subgraphs; the limit is %d", subgraphs, kMaxSubgraphs);
    int64_t operators = 0;
    int64_t tensors = 0;
    for (const fb::SubGraph* table : *root_.subgraphs()) {
      operators += VectorLength(table->operators());
      tensors += VectorLength(table->tensors());
    }
    if (operators > kMaxOperators)
      return LimitExceeded("the model has %d operators; the limit is %d", operators, kMaxOperators);
    if (tensors > kMaxTensors) return LimitExceeded("the model has %d tensors; the limit is %d", tensors, kMaxTensors);
    return OkStatus();
  }

  // Tables can share one vector, so a small file could ask for any amount of copying. Past the budget nothing more is
  // copied, and the next check fails.
  bool Spend(int64_t bytes) { return (budget_bytes_ -= bytes) >= 0; }

  Status CheckBudget() const {
    if (budget_bytes_ >= 0) return OkStatus();
    return LimitExceeded("the model's names, shapes, scales and options take more than %d MiB", kBudgetBytes >> 20);
  }

  Status Warn(std::string warning) {
    Spend(std::ssize(warning));
    model_.warnings.push_back(std::move(warning));
    return CheckBudget();
  }

  std::string Text(const flatbuffers::String* text) {
    return text != nullptr && Spend(text->size()) ? text->str() : "";
  }

  // Reads at any alignment: the verifier lets 8-byte elements pass on 4-byte boundaries.
  template <typename Out, typename In>
  std::vector<Out> Values(const flatbuffers::Vector<In>* vector) {
    if (vector == nullptr || !Spend(int64_t{8} * vector->size())) return {};
    std::vector<Out> values(vector->size());
    for (size_t i = 0; i < values.size(); ++i) values[i] = Load<In>(vector->Data() + i * sizeof(In));
    return values;
  }

  StatusOr<std::vector<int>> Indices(const flatbuffers::Vector<int32_t>* vector, const char* role, int lowest,
                                     const Subgraph& subgraph) {
    std::vector<int> indices = Values<int>(vector);
    for (size_t i = 0; i < indices.size(); ++i) {
      if (indices[i] < lowest || indices[i] >= std::ssize(subgraph.tensors)) {
        return InvalidModel("%s %d has tensor index %d, out of range for %d tensors", role, i, indices[i],
                            subgraph.tensors.size());
      }
    }
    return indices;
  }

  StatusOr<ByteSpan> Trailing(uint64_t offset, uint64_t size) const {
    if (offset > file_.size() || size > file_.size() - offset) {
      return InvalidModel("its %d bytes at offset %d lie past the end of the file, which seems truncated", size,
                          offset);
    }
    return file_.subspan(offset, size);
  }

  StatusOr<ByteSpan> BufferData(uint32_t index) const {
    const size_t count = VectorLength(root_.buffers());
    if (index == 0 && count == 0) return ByteSpan();
    if (index >= count) return InvalidModel("buffer index %d is out of range for %d buffers", index, count);
    const fb::Buffer& buffer = *root_.buffers()->Get(index);
    if (VectorLength(buffer.data()) == 0 && buffer.offset() > 1) return Trailing(buffer.offset(), buffer.size());
    return SpanOf(buffer.data());
  }

  Status ParseQuantization(const fb::QuantizationParameters& table, int tensor_count, Tensor& tensor) {
    Quantization& quantization = tensor.quantization;
    quantization.scales = Values<float>(table.scale());
    quantization.zero_points = Values<int64_t>(table.zero_point());
    quantization.has_details = table.details() != nullptr && table.details_type() != fb::QuantizationDetails::NONE;
    Spend(int64_t{4} * (VectorLength(table.min()) + VectorLength(table.max())));
    if (quantization.scales.size() > 1) quantization.axis = table.quantized_dimension();
    const auto refers_well = [&](const auto* details) {
      return details == nullptr || (details->scales() >= 0 && details->scales() < tensor_count &&
                                    details->zero_points() >= kNoTensor && details->zero_points() < tensor_count);
    };
    if (!refers_well(table.details_as_BlockwiseQuantization()) ||
        !refers_well(table.details_as_MultiAxisQuantization())) {
      return InvalidModel("its blockwise quantisation has a tensor index out of range");
    }
    return OkStatus();
  }

  Status ParseTensor(const fb::Tensor& table, int tensor_count, Tensor& tensor) {
    tensor.record = &table;
    tensor.name = Text(table.name());
    tensor.type = static_cast<TensorType>(table.type());
    tensor.shape = Values<int64_t>(table.shape());
    tensor.is_variable = table.is_variable();
    tensor.is_sparse = table.sparsity() != nullptr;
    const size_t sparse_axes = tensor.is_sparse ? VectorLength(table.sparsity()->dim_metadata()) : 0;
    if (sparse_axes > 2 * kMaxRank || VectorLength(table.variant_tensors()) > kMaxRank) {
      return LimitExceeded("its sparsity or variant description is longer than any rank up to %d needs", kMaxRank);
    }
    MARKEB_ASSIGN_OR_RETURN(tensor.data, BufferData(table.buffer()));
    if (tensor.is_variable) tensor.data = {};
    tensor.is_constant = !tensor.data.empty();
    if (table.quantization() != nullptr)
      MARKEB_RETURN_IF_ERROR(ParseQuantization(*table.quantization(), tensor_count, tensor));
    return CheckBudget();
  }

  Status ParseCode(const fb::Operator& table, Operator& op) {
    const size_t count = VectorLength(root_.operator_codes());
    if (table.opcode_index() >= count) {
      return InvalidModel("operator code index %d is out of range for %d codes", table.opcode_index(), count);
    }
    const fb::OperatorCode& code = *root_.operator_codes()->Get(table.opcode_index());
    if (code.builtin_code() < 0 || code.deprecated_builtin_code() < 0)
      return InvalidModel("its operator code is negative");
    // Old files have only the narrow field, and codes above 127 only the wide one.
    op.code = static_cast<Builtin>(std::max<int32_t>(code.builtin_code(), code.deprecated_builtin_code()));
    op.version = code.version();
    op.custom_code = Text(code.custom_code());
    if (op.code == Builtin::kCustom && code.custom_code() == nullptr)
      return InvalidModel("it is a custom operator without a name");
    return OkStatus();
  }

  StatusOr<OptionRecord> ParseRecord(const void* table, OptionsUnion which, uint8_t type) {
    MARKEB_ASSIGN_OR_RETURN(OptionRecord record, ParseOptionRecord(file_, table, which, type));
    for (const OptionVector& vector : record.vectors) Spend(int64_t{2} * vector.data.size());
    MARKEB_RETURN_IF_ERROR(CheckBudget());
    return record;
  }

  Status ParseOperands(const fb::Operator& table, const Subgraph& subgraph, Operator& op) {
    MARKEB_ASSIGN_OR_RETURN(op.outputs, Indices(table.outputs(), "output", 0, subgraph));
    MARKEB_ASSIGN_OR_RETURN(op.inputs, Indices(table.inputs(), "input", kNoTensor, subgraph));
    MARKEB_ASSIGN_OR_RETURN(op.intermediates, Indices(table.intermediates(), "intermediate", 0, subgraph));
    op.custom_options = SpanOf(table.custom_options());
    if (table.large_custom_options_offset() > 1) {
      MARKEB_ASSIGN_OR_RETURN(op.custom_options,
                              Trailing(table.large_custom_options_offset(), table.large_custom_options_size()));
    }
    MARKEB_ASSIGN_OR_RETURN(const OptionRecord second, ParseRecord(table.builtin_options2(), OptionsUnion::kSecond,
                                                                   table.builtin_options2_type()));
    MARKEB_ASSIGN_OR_RETURN(const OptionRecord first,
                            ParseRecord(table.builtin_options(), OptionsUnion::kFirst, table.builtin_options_type()));
    MARKEB_ASSIGN_OR_RETURN(op.options, DecodeOptions(op.code, table.builtin_options_type(), table.builtin_options()));
    if (!op.options.unknown_field)
      op.options.unknown_field = first.unknown_field ? first.unknown_field : second.unknown_field;
    return OkStatus();
  }

  Status ParseSubgraph(const fb::SubGraph& table, Subgraph& subgraph) {
    subgraph.record = &table;
    subgraph.name = Text(table.name());
    subgraph.tensors.resize(VectorLength(table.tensors()));
    const int tensor_count = static_cast<int>(subgraph.tensors.size());
    for (int i = 0; i < tensor_count; ++i) {
      if (i % 4096 == 4095) MARKEB_RETURN_IF_ERROR(context_.Progress("read", 0.25 * i / tensor_count));
      const Status status = ParseTensor(*table.tensors()->Get(i), tensor_count, subgraph.tensors[i]);
      MARKEB_RETURN_IF_ERROR(WithContext(status, "tensor %d ('%s')", i, subgraph.tensors[i].name));
    }
    MARKEB_ASSIGN_OR_RETURN(subgraph.inputs, Indices(table.inputs(), "model input", 0, subgraph));
    MARKEB_ASSIGN_OR_RETURN(subgraph.outputs, Indices(table.outputs(), "model output", 0, subgraph));
    subgraph.operators.resize(VectorLength(table.operators()));
    for (int i = 0; i < std::ssize(subgraph.operators); ++i) {
      if (i % 4096 == 4095) MARKEB_RETURN_IF_ERROR(context_.Progress("read", 0.25));
      const fb::Operator& record = *table.operators()->Get(i);
      Operator& op = subgraph.operators[i];
      op.source_index = i;
      op.record = &record;
      MARKEB_RETURN_IF_ERROR(WithContext(ParseCode(record, op), "operator %d", i));
      if (Status status = ParseOperands(record, subgraph, op); !status.ok())
        return Prefixed(status, Describe(subgraph, op));
    }
    return CheckBudget();
  }

  // Three header words, of which the last counts the offsets: one for each tensor of each subgraph.
  Status ParseMemoryPlan(ByteSpan plan) {
    size_t tensors = 0;
    for (const Subgraph& subgraph : model_.subgraphs) tensors += subgraph.tensors.size();
    if (!Spend(tensors)) return CheckBudget();
    if (plan.size() < 12 + 4 * tensors || Load<uint32_t>(&plan[8]) != tensors) {
      model_.warnings.push_back("the file's memory plan does not match its tensors, and is ignored");
      return OkStatus();
    }
    size_t position = 12;
    for (Subgraph& subgraph : model_.subgraphs) {
      for (Tensor& tensor : subgraph.tensors) {
        tensor.arena_offset = std::max<int64_t>(Load<int32_t>(&plan[position]), kUnplanned);
        position += 4;
      }
    }
    return OkStatus();
  }

  Status ParseMetadata(const fb::Metadata& table) {
    Metadata entry{.name = Text(table.name())};
    if (entry.name == "COMPRESSION_METADATA") {
      return Unsupported("the model's weights are compressed for TFLite Micro; compile the uncompressed model");
    }
    const StatusOr<ByteSpan> data = BufferData(table.buffer());
    if (!data.ok()) {
      return Warn(safe::StrFormat("metadata '%s' is dropped: %s", entry.name, MessageOf(data.status())));
    }
    entry.data = *data;
    if (entry.name == kMemoryPlanName) return ParseMemoryPlan(entry.data);
    Spend(sizeof entry);
    model_.metadata.push_back(std::move(entry));
    return CheckBudget();
  }

  Status ParseEntries(const flatbuffers::Vector<flatbuffers::Offset<fb::TensorMap>>* tables, const Subgraph& subgraph,
                      std::vector<SignatureEntry>& entries) {
    for (size_t i = 0; i < VectorLength(tables); ++i) {
      const fb::TensorMap& table = *tables->Get(i);
      const bool in_range = table.tensor_index() < subgraph.tensors.size();
      Spend(sizeof(SignatureEntry));
      entries.push_back({Text(table.name()), in_range ? static_cast<int>(table.tensor_index()) : kNoTensor});
    }
    return CheckBudget();
  }

  Status ParseSignature(const fb::SignatureDef& table) {
    if (table.subgraph_index() >= model_.subgraphs.size()) {
      return Warn(safe::StrFormat("signature '%s' is stale and is dropped: the model has no subgraph %d",
                                  Text(table.signature_key()), table.subgraph_index()));
    }
    Spend(sizeof(Signature));
    Signature& signature = model_.signatures.emplace_back();
    signature.key = Text(table.signature_key());
    signature.subgraph = static_cast<int>(table.subgraph_index());
    MARKEB_RETURN_IF_ERROR(ParseEntries(table.inputs(), model_.subgraphs[signature.subgraph], signature.inputs));
    return ParseEntries(table.outputs(), model_.subgraphs[signature.subgraph], signature.outputs);
  }

  static constexpr int64_t kBudgetBytes = int64_t{128} << 20;

  Model& model_;
  const ByteSpan file_;
  const fb::Model& root_;
  const Context& context_;
  int64_t budget_bytes_ = kBudgetBytes;
};

}  // namespace

StatusOr<Model> ParseModel(ByteSpan file, const Context& context) {
  Model model;
  const ByteSpan copy = model.Keep(Bytes(file.begin(), file.end()));
  constexpr uint32_t kMaxNesting = 16;
  constexpr uint32_t kMaxTables = 4'000'000;
  flatbuffers::Verifier verifier(copy.data(), copy.size(), kMaxNesting, kMaxTables);
  if (!fb::VerifyModelBuffer(verifier)) {
    return InvalidModel(
        "the file starts as a TFLite model, but its %d bytes are truncated or damaged; copy or export it again",
        file.size());
  }
  MARKEB_RETURN_IF_ERROR(Parser(model, copy, context).Parse());
  return model;
}

bool HasExternalData(const Tensor& tensor) {
  return tensor.record != nullptr && static_cast<const fb::Tensor*>(tensor.record)->external_buffer() != 0;
}

uint32_t OpenAxes(const Tensor& tensor) {
  if (tensor.record == nullptr) return 0;
  const auto* signature = static_cast<const fb::Tensor*>(tensor.record)->shape_signature();
  uint32_t axes = 0;
  for (size_t axis = 0; axis < std::min<size_t>(VectorLength(signature), kMaxRank); ++axis) {
    if (signature->Get(axis) < 0) axes |= 1u << axis;
  }
  return axes;
}

}  // namespace markeb::tflite
