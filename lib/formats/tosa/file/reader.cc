#include "formats/tosa/file/reader.h"

#include <algorithm>
#include <map>
#include <queue>
#include <string_view>
#include <type_traits>

#include "formats/tosa/file/checks.h"
#include "formats/tosa/file/known_fields.h"
#include "support/math.h"
#include "tosa/schema_generated.h"

namespace markeb::tosa {
namespace {

using Names = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>;

std::string_view ViewOf(const flatbuffers::String* text) {
  return text == nullptr ? std::string_view() : std::string_view(text->c_str(), text->size());
}

ByteSpan SpanOf(const flatbuffers::Vector<uint8_t>* bytes) {
  return bytes == nullptr ? ByteSpan() : ByteSpan(bytes->data(), bytes->size());
}

// No list in the format is longer than a shape, so one entry more is enough to be refused.
Shape ListOf(const flatbuffers::Vector<int32_t>* list) {
  Shape values;
  for (uint32_t i = 0; list != nullptr && i < list->size() && i <= kMaxRank; ++i) values.push_back(list->Get(i));
  return values;
}

// Element `index` of signed numbers that are packed in `bits` each.
int64_t PackedValue(ByteSpan data, int64_t index, int bits) {
  uint64_t raw = 0;
  std::memcpy(&raw, data.data() + index * bits / 8, CeilDiv(bits, 8));
  return static_cast<int64_t>(raw >> (index * bits % 8) << (64 - bits)) >> (64 - bits);
}

int PackedBits(Type type) {
  if (type == Type::kInt4) return 4;
  return type == Type::kInt48 ? 48 : static_cast<int>(8 * SizeOf(StorageOf(type)));
}

StatusOr<Bytes> Unpack(const Tensor& tensor, ByteSpan data) {
  const int64_t count = tensor.Elements();
  const int bits = PackedBits(tensor.type);
  // Writers pad the data, and ExecuTorch stores a zero point for each channel in a tensor of one.
  const int64_t needed = CeilDiv(count * bits, 8);
  if (static_cast<int64_t>(data.size()) < needed) {
    return InvalidModel("constant '%s' has %d bytes, but %s %s needs %d", tensor.name, data.size(), NameOf(tensor.type),
                        ShapeText(tensor.shape), needed);
  }
  const DataType storage = StorageOf(tensor.type);
  if (bits == 8 * SizeOf(storage) && tensor.type != Type::kBool) return Bytes(data.begin(), data.begin() + needed);
  Bytes dense(static_cast<size_t>(tensor.SizeBytes()));
  for (int64_t i = 0; i < count; ++i) {
    const int64_t value = PackedValue(data, i, bits);
    StoreElement(storage, dense.data() + i * SizeOf(storage), tensor.type == Type::kBool ? value != 0 : value);
  }
  return dense;
}

// Reads those of the fields below that `Table` has. Returns whether their values are known.
template <typename Table>
bool ReadAttributeFields(const Table& t, Type output, Attributes& out) {
  if constexpr (requires { t.axis(); }) out.axis = t.axis();
  if constexpr (requires { t.kernel(); }) out.kernel = ListOf(t.kernel());
  if constexpr (requires { t.stride(); }) out.stride = ListOf(t.stride());
  if constexpr (requires { t.dilation(); }) out.dilation = ListOf(t.dilation());
  if constexpr (requires { t.pad(); }) out.pad = ListOf(t.pad());
  if constexpr (requires { t.permutation(); }) out.permutation = ListOf(t.permutation());
  if constexpr (requires { t.round(); }) out.round = t.round();
  if constexpr (requires { t.input_unsigned(); }) out.input_unsigned = t.input_unsigned();
  bool known = out.axis >= 0;
  if constexpr (requires { t.nan_mode(); }) known &= t.nan_mode() <= file::NanMode::MAX;
  if constexpr (requires { t.accumulator(); }) {
    // Unset, or a type of the integer profile. Sums are exact in either.
    known &= t.accumulator() == 0 || Type{t.accumulator()} == Type::kInt32 || Type{t.accumulator()} == Type::kInt48;
  }
  if constexpr (std::is_same_v<Table, file::ClampAttribute>) {
    const int bits = PackedBits(output);
    if (std::min(VectorLength(t.least()), VectorLength(t.most())) < CeilDiv(bits, 8)) return false;
    out.least = PackedValue(SpanOf(t.least()), 0, bits);
    out.most = PackedValue(SpanOf(t.most()), 0, bits);
  } else if constexpr (std::is_same_v<Table, file::ResizeAttribute>) {
    out.bilinear = t.mode() == file::ResizeMode::Bilinear;
    known &= out.bilinear || t.mode() == file::ResizeMode::Nearest;
  } else if constexpr (std::is_same_v<Table, file::RescaleAttribute>) {
    out.scale32 = t.scale32();
    out.double_round = t.rounding() == file::Rounding::Double;
    out.per_channel = t.per_channel();
    out.output_unsigned = t.output_unsigned();
    known &= t.rounding() != file::Rounding::Unset && t.rounding() <= file::Rounding::MAX;
  }
  return known;
}

class Reader {
 public:
  Reader(ByteSpan file, flatbuffers::Verifier& verifier, const Context& context)
      : file_(file), verifier_(verifier), context_(context), budget_(16 * static_cast<int64_t>(file.size()) + 4096) {}

  StatusOr<Model> Read(const file::Block& block) {
    const auto count = static_cast<uint32_t>(VectorLength(block.operators()));
    if (std::max({size_t{count}, VectorLength(block.tensors()), VectorLength(block.shapes())}) > kMaxOperators) {
      return LimitExceeded("the graph has more than %d operators or tensors; split it", kMaxOperators);
    }
    MARKEB_RETURN_IF_ERROR(DeclareAll(block));
    MARKEB_ASSIGN_OR_RETURN(model_.inputs, Resolve(block.inputs()));
    MARKEB_ASSIGN_OR_RETURN(model_.outputs, Resolve(block.outputs()));
    written_.resize(model_.tensors.size());
    for (int input : model_.inputs) MARKEB_RETURN_IF_ERROR(Claim(input));
    for (Variable& variable : model_.variables) MARKEB_RETURN_IF_ERROR(StartVariable(variable));
    for (uint32_t index = 0; index < count; ++index) {
      MARKEB_RETURN_IF_ERROR(context_.Progress("read", static_cast<double>(index) / count));
      const file::Operator& op = *block.operators()->Get(index);
      MARKEB_RETURN_IF_ERROR(
          WithContext(ReadOperator(op, static_cast<int>(index)), "operator %d (%s)", index, NameOf(Code{op.code()})));
    }
    MARKEB_RETURN_IF_ERROR(SortOperators());
    for (const Operator& op : model_.operators) {
      MARKEB_RETURN_IF_ERROR(context_.Progress("read", 1));
      MARKEB_RETURN_IF_ERROR(WithContext(CheckOperator(model_, op), "%s", Describe(model_, op)));
    }
    MARKEB_RETURN_IF_ERROR(CheckInterface());
    return std::move(model_);
  }

 private:
  // Tables may share their strings and data, so a small file could describe a huge model.
  Status Spend(size_t bytes) {
    budget_ -= static_cast<int64_t>(bytes) + 1;
    return budget_ >= 0 ? OkStatus() : InvalidModel("the file repeats its names or data far beyond its own size");
  }

  Status Declare(std::string_view name, Tensor tensor, ByteSpan data) {
    MARKEB_RETURN_IF_ERROR(Spend(name.size()));
    tensor.name = name;
    if (!indices_.emplace(name, static_cast<int>(model_.tensors.size())).second) {
      return InvalidModel("two tensors are named '%s'", tensor.name);
    }
    model_.tensors.push_back(std::move(tensor));
    data_.push_back(data);
    return OkStatus();
  }

  Status DeclareAll(const file::Block& block) {
    for (uint32_t i = 0; i < VectorLength(block.tensors()); ++i) {
      const file::Tensor& tensor = *block.tensors()->Get(i);
      const std::string_view name = ViewOf(tensor.name());
      if (tensor.unranked()) return Unsupported("tensor '%s' has no rank; export with fixed shapes", std::string(name));
      if (tensor.variable()) {
        const int index = static_cast<int>(model_.tensors.size());
        variable_of_[index] = model_.variables.size();
        model_.variables.push_back({index, index});
      }
      if (tensor.scale_type() != 0 || tensor.block_shape() != 0 || VectorLength(tensor.scale_data()) > 0 ||
          tensor.scale_size() > 0) {
        return Unsupported(
            "tensor '%s' has a scale for each block, which no Ethos-U computes with; quantise the model to TOSA's "
            "integer profile",
            std::string(name));
      }
      ByteSpan data = SpanOf(tensor.data());
      if (tensor.offset() > 1) {
        if (tensor.offset() > file_.size() || tensor.size() > file_.size() - tensor.offset()) {
          return InvalidModel("the data of tensor '%s' lies beyond the end of the file", std::string(name));
        }
        data = file_.subspan(static_cast<size_t>(tensor.offset()), static_cast<size_t>(tensor.size()));
      }
      MARKEB_RETURN_IF_ERROR(Declare(name, {{}, Type{tensor.type()}, ListOf(tensor.shape())}, data));
    }
    for (uint32_t i = 0; i < VectorLength(block.shapes()); ++i) {
      const file::Shape& shape = *block.shapes()->Get(i);
      MARKEB_RETURN_IF_ERROR(Declare(ViewOf(shape.name()), {{}, Type::kShape, {shape.rank()}}, SpanOf(shape.data())));
    }
    return OkStatus();
  }

  StatusOr<std::vector<int>> Resolve(const Names* names) {
    std::vector<int> tensors;
    for (uint32_t i = 0; i < VectorLength(names); ++i) {
      const std::string_view name = ViewOf(names->Get(i));
      MARKEB_RETURN_IF_ERROR(Spend(name.size()));
      const auto found = indices_.find(name);
      if (found == indices_.end()) return InvalidModel("there is no tensor named '%s'", std::string(name));
      tensors.push_back(found->second);
    }
    return tensors;
  }

  // Notes the tensor's writer, and checks the tensor now that it is in use.
  Status Claim(int index) {
    const Tensor& tensor = model_.tensors[index];
    if (written_[index]) return InvalidModel("tensor '%s' is written twice", tensor.name);
    written_[index] = true;
    if ((tensor.type < Type::kBool || tensor.type > Type::kInt48) && tensor.type != Type::kShape) {
      return Unsupported(
          "tensor '%s' is %s, which no Ethos-U computes with; quantise the model to TOSA's integer profile",
          tensor.name, NameOf(tensor.type));
    }
    for (int64_t size : tensor.shape) {
      if (size < 1 && tensor.type != Type::kShape) {
        return Unsupported("tensor '%s' has the shape %s; export the model with fixed sizes of at least 1", tensor.name,
                           ShapeText(tensor.shape));
      }
    }
    const int64_t most = tensor.type == Type::kShape ? 2 * kMaxRank : kMaxTensorBytes / SizeOf(StorageOf(tensor.type));
    if (tensor.shape.size() > kMaxRank || CheckedProduct(tensor.shape).value_or(most + 1) > most) {
      return LimitExceeded("tensor '%s' has more than %d axes or %d elements; make it smaller", tensor.name, kMaxRank,
                           most);
    }
    return OkStatus();
  }

  // One without data starts as zeros.
  Status StartVariable(Variable& variable) {
    MARKEB_RETURN_IF_ERROR(Claim(variable.first));
    const Tensor& tensor = model_.tensors[variable.first];
    if (tensor.type != Type::kBool && (tensor.type < Type::kInt8 || tensor.type > Type::kInt32))
      return Unsupported("variable '%s' is %s; make it bool, int8, int16 or int32", tensor.name, NameOf(tensor.type));
    state_bytes_ += tensor.SizeBytes();
    if (state_bytes_ > kMaxTensorBytes)
      return LimitExceeded("the variables have more than %d bytes; make them smaller", kMaxTensorBytes);
    const ByteSpan data = data_[variable.first];
    MARKEB_ASSIGN_OR_RETURN(Bytes initial,
                            data.empty() ? StatusOr<Bytes>(Bytes(tensor.SizeBytes())) : Unpack(tensor, data));
    variable.initial = std::make_shared<const Bytes>(std::move(initial));
    return OkStatus();
  }

  // Reads and writes of a variable follow each other in the file's order.
  int Latest(int tensor) const {
    const auto found = variable_of_.find(tensor);
    return found == variable_of_.end() ? tensor : model_.variables[found->second].last;
  }

  StatusOr<int> Written(int tensor) {
    const auto found = variable_of_.find(tensor);
    if (found == variable_of_.end()) return tensor;
    Tensor next = model_.tensors[tensor];
    MARKEB_RETURN_IF_ERROR(Spend(next.name.size()));
    next.name += "/written";
    model_.tensors.push_back(std::move(next));
    data_.emplace_back();
    written_.push_back(false);
    return model_.variables[found->second].last = static_cast<int>(model_.tensors.size()) - 1;
  }

  Status ReadOperator(const file::Operator& record, int index) {
    Operator op{Code{record.code()}, index};
    // The tensor itself says all that this declares.
    if (op.code == Code::kVariable) return CheckAttributesAreKnown(record, 0);
    const bool constant = op.code == Code::kConst || op.code == Code::kConstShape;
    if (!constant) MARKEB_RETURN_IF_ERROR(CheckInProfile(op.code));
    MARKEB_ASSIGN_OR_RETURN(op.inputs, Resolve(record.inputs()));
    MARKEB_ASSIGN_OR_RETURN(const std::vector<int> outputs, Resolve(record.outputs()));
    if (outputs.size() != 1) return InvalidModel("it has %d outputs and must have one", outputs.size());
    for (int& input : op.inputs) input = Latest(input);
    MARKEB_ASSIGN_OR_RETURN(op.output, Written(outputs[0]));
    MARKEB_RETURN_IF_ERROR(Claim(op.output));
    Tensor& output = model_.tensors[op.output];
    MARKEB_RETURN_IF_ERROR(ReadAttributes(record, op));
    if (constant) {
      MARKEB_RETURN_IF_ERROR(Spend(data_[op.output].size()));
      MARKEB_ASSIGN_OR_RETURN(Bytes data, Unpack(output, data_[op.output]));
      output.data = std::make_shared<const Bytes>(std::move(data));
      return OkStatus();
    }
    model_.operators.push_back(std::move(op));
    return OkStatus();
  }

  template <typename Table>
  Status ReadAs(const file::Operator& record, Operator& op, bool required = true) {
    MARKEB_RETURN_IF_ERROR(CheckAttributesAreKnown(record, FieldCount<Table>()));
    const auto* table = reinterpret_cast<const Table*>(record.attribute());
    const bool present = table != nullptr && record.attribute_type() == record.code();
    if (!present && !required) return OkStatus();
    if (present && table->Verify(verifier_) &&
        ReadAttributeFields(*table, model_.tensors[op.output].type, op.attributes))
      return OkStatus();
    return InvalidModel(
        "its attributes are missing, damaged or have a value that markeb does not know; export it again");
  }

  Status ReadAttributes(const file::Operator& record, Operator& op) {
    using enum Code;
    // clang-format off
    switch (op.code) {
      case kConcat: case kReduceAll: case kReduceAny: case kReduceSum: case kReverse:
        return ReadAs<file::AxisAttribute>(record, op);
      case kArgmax: case kReduceMax: case kReduceMin: return ReadAs<file::AxisExtremeAttribute>(record, op);
      case kMaximum: case kMinimum: return ReadAs<file::ExtremeAttribute>(record, op, /*required=*/false);
      case kCast: return ReadAs<file::CastAttribute>(record, op, /*required=*/false);
      case kAvgPool2d: return ReadAs<file::AveragePoolAttribute>(record, op);
      case kMaxPool2d: return ReadAs<file::MaxPoolAttribute>(record, op);
      case kConv2d: case kConv3d: case kDepthwiseConv2d: return ReadAs<file::ConvAttribute>(record, op);
      case kTransposeConv2d: return ReadAs<file::TransposeConvAttribute>(record, op);
      case kClamp: return ReadAs<file::ClampAttribute>(record, op);
      case kArithmeticRightShift: return ReadAs<file::ShiftAttribute>(record, op);
      case kTranspose: return ReadAs<file::TransposeAttribute>(record, op);
      case kResize: return ReadAs<file::ResizeAttribute>(record, op);
      case kRescale: return ReadAs<file::RescaleAttribute>(record, op);
      default: return CheckAttributesAreKnown(record, 0);
    }
    // clang-format on
  }

  // Keeps the file's order wherever writers already come before their readers.
  Status SortOperators() {
    std::vector<Operator> operators = std::move(model_.operators);
    model_.operators.clear();
    std::vector<bool> computed(model_.tensors.size());
    for (const Operator& op : operators) computed[op.output] = true;
    std::vector<std::vector<size_t>> readers(model_.tensors.size());
    std::vector<int> waiting(operators.size());
    std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
    for (size_t i = 0; i < operators.size(); ++i) {
      for (int input : operators[i].inputs) {
        if (!written_[input]) return InvalidModel("nothing writes tensor '%s'", model_.tensors[input].name);
        if (!computed[input]) continue;
        readers[input].push_back(i);
        ++waiting[i];
      }
      if (waiting[i] == 0) ready.push(i);
    }
    while (!ready.empty()) {
      const int output = model_.operators.emplace_back(std::move(operators[ready.top()])).output;
      ready.pop();
      for (size_t reader : readers[output]) {
        if (--waiting[reader] == 0) ready.push(reader);
      }
    }
    return model_.operators.size() == operators.size() ? OkStatus() : InvalidModel("the operators form a cycle");
  }

  Status CheckInterface() const {
    if (model_.outputs.empty()) return InvalidModel("the graph has no outputs");
    for (const std::vector<int>* tensors : {&model_.inputs, &model_.outputs}) {
      for (int index : *tensors) {
        const Tensor& tensor = model_.tensors[index];
        if (!written_[index]) return InvalidModel("nothing writes output '%s'", tensor.name);
        if (variable_of_.contains(index))
          return Unsupported("variable '%s' is an output; give out the result of a VARIABLE_READ", tensor.name);
        if (tensor.type == Type::kShape) {
          return Unsupported("shape '%s' is an input or output of the graph; export with fixed shapes", tensor.name);
        }
      }
    }
    return OkStatus();
  }

  const ByteSpan file_;
  flatbuffers::Verifier& verifier_;
  const Context& context_;
  int64_t budget_;
  Model model_;
  std::map<std::string_view, int> indices_;
  std::vector<ByteSpan> data_;  // By tensor, as is the next.
  std::vector<bool> written_;
  std::map<int, size_t> variable_of_;  // By the tensor that the file declares.
  int64_t state_bytes_ = 0;
};

// The one named "main", or else the first.
template <typename Vector>
auto MainOf(const Vector* list) -> decltype(list->Get(0)) {
  for (uint32_t i = 0; i < VectorLength(list); ++i) {
    if (ViewOf(list->Get(i)->name()) == "main") return list->Get(i);
  }
  return VectorLength(list) == 0 ? nullptr : list->Get(0);
}

}  // namespace

bool HasTosaIdentifier(ByteSpan file) { return file.size() >= 8 && std::memcmp(file.data() + 4, "TOSA", 4) == 0; }

StatusOr<Model> ReadModel(ByteSpan file, const Context& context) {
  if (!HasTosaIdentifier(file)) return InvalidModel("the file is no TOSA flatbuffer");
  if (file.size() > kMaxFileBytes) return LimitExceeded("the file has more than %d bytes; split it", kMaxFileBytes);
  const Bytes aligned(file.begin(), file.end());
  constexpr int kMostTables = 8 * kMaxOperators;
  flatbuffers::Verifier verifier(aligned.data(), aligned.size(), 16, kMostTables);
  if (!file::VerifyGraphBuffer(verifier)) return InvalidModel("the TOSA file is damaged or cut short; export it again");
  const file::Graph& graph = *file::GetGraph(aligned.data());
  if (graph.version()->major_number() != 1) {
    return Unsupported("the file is TOSA %d.%d, and markeb reads 1.x; export it with a current tool",
                       graph.version()->major_number(), graph.version()->minor_number());
  }
  const file::Region* region = MainOf(graph.regions());
  const file::Block* block = region == nullptr ? nullptr : MainOf(region->blocks());
  if (block == nullptr) return InvalidModel("the TOSA file holds no graph");
  MARKEB_RETURN_IF_ERROR(CheckFileIsUnderstood(graph, *region, *block));
  return Reader(aligned, verifier, context).Read(*block);
}

}  // namespace markeb::tosa
