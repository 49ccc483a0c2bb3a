#include "formats/pte/file/reader.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "formats/pte/file/delegate.h"
#include "pte/schema_generated.h"
#include "support/math.h"
#include "support/text.h"

namespace markeb::pte {
namespace {

constexpr int64_t kMostFileMiB = 512;
constexpr int64_t kMostMemoryBytes = int64_t{1} << 32;
constexpr size_t kMostAxes = 16;

std::string_view TextIn(const flatbuffers::String* text) {
  return text == nullptr ? std::string_view() : std::string_view(text->c_str(), text->size());
}

ByteSpan BytesIn(const flatbuffers::Vector<uint8_t>* bytes) {
  return bytes == nullptr ? ByteSpan() : ByteSpan(bytes->data(), bytes->size());
}

// The verifier does not check that numbers of eight bytes are aligned.
template <typename T>
T NumberAt(const flatbuffers::Vector<T>& numbers, size_t index) {
  return Load<T>(numbers.Data() + index * sizeof(T));
}

template <typename Vector>
auto TableAt(const Vector* tables, uint64_t index) -> decltype(tables->Get(0)) {
  return index < VectorLength(tables) ? tables->Get(static_cast<uint32_t>(index)) : nullptr;
}

// By PyTorch's numbers.
std::optional<TensorType> TypeOf(int number) {
  using enum TensorType;
  constexpr std::pair<int, TensorType> kTypes[] = {
      {0, kUint8},   {1, kInt8},  {2, kInt16},     {3, kInt32},   {4, kInt64},   {5, kFloat16}, {6, kFloat32},
      {7, kFloat64}, {11, kBool}, {15, kBfloat16}, {27, kUint16}, {28, kUint32}, {29, kUint64}};
  const auto* found = std::ranges::find(kTypes, number, &std::pair<int, TensorType>::first);
  return found == std::end(kTypes) ? std::nullopt : std::optional(found->second);
}

class Reader {
 public:
  Reader(ByteSpan file, const file::Program& program)
      : file_(file), program_(program), budget_(4 * std::ssize(file) + 4096) {}

  StatusOr<std::vector<Method>> Read() {
    for (uint32_t i = 0; i < VectorLength(program_.named_segments()); ++i) {
      const file::NamedSegment& named = *program_.named_segments()->Get(i);
      MARKEB_RETURN_IF_ERROR(Spend(VectorLength(named.key())));
      MARKEB_ASSIGN_OR_RETURN(named_[TextIn(named.key())], SegmentAt(named.segment()));
    }
    std::vector<Method> methods(VectorLength(program_.methods()));
    for (uint32_t i = 0; i < methods.size(); ++i) {
      const file::Method& record = *program_.methods()->Get(i);
      MARKEB_ASSIGN_OR_RETURN(methods[i].name, Copied(record.name()));
      MARKEB_RETURN_IF_ERROR(WithContext(ReadMethod(record, methods[i]), "method '%s'", methods[i].name));
    }
    if (methods.empty()) return InvalidModel("the program has no method");
    const auto main = std::ranges::find(methods, "forward", &Method::name);
    if (main != methods.end()) std::rotate(methods.begin(), main, main + 1);
    return methods;
  }

 private:
  // Tables may share their parts, so a small file could describe a huge program.
  Status Spend(size_t bytes) {
    budget_ -= static_cast<int64_t>(bytes) + 1;
    return budget_ >= 0 ? OkStatus() : InvalidModel("the file repeats its parts far beyond its own size");
  }

  StatusOr<std::string> Copied(const flatbuffers::String* text) {
    MARKEB_RETURN_IF_ERROR(Spend(VectorLength(text)));
    return Printable(TextIn(text));
  }

  // Segments follow the flatbuffer. A header after the identifier says where.
  StatusOr<ByteSpan> SegmentAt(uint64_t index) const {
    constexpr size_t kHeaderOffset = 8;
    constexpr size_t kBaseOffset = 24;
    const file::Segment* segment = TableAt(program_.segments(), index);
    if (segment == nullptr) return InvalidModel("there is no segment %d", index);
    if (segment->size() == 0) return ByteSpan();
    const bool has_header = file_.size() >= kBaseOffset + 8 && TextOf(file_.subspan(kHeaderOffset, 4)) == "eh00";
    const uint64_t base = has_header ? Load<uint64_t>(&file_[kBaseOffset]) : UINT64_MAX;
    if (base > file_.size() || segment->offset() > file_.size() - base ||
        segment->size() > file_.size() - base - segment->offset()) {
      return InvalidModel("segment %d lies beyond the end of the file; copy it again", index);
    }
    return file_.subspan(static_cast<size_t>(base + segment->offset()), static_cast<size_t>(segment->size()));
  }

  // From there to the end of its segment.
  StatusOr<ByteSpan> DataAt(const file::Offsets* offsets, uint32_t index) const {
    if (offsets == nullptr || index >= VectorLength(offsets->offsets())) return InvalidModel("its data is missing");
    MARKEB_ASSIGN_OR_RETURN(const ByteSpan segment, SegmentAt(offsets->segment()));
    return segment.subspan(
        static_cast<size_t>(std::min<uint64_t>(NumberAt(*offsets->offsets(), index), segment.size())));
  }

  StatusOr<ByteSpan> DataOf(const file::Tensor& record) const {
    if (record.place() != nullptr)
      return DataAt(TableAt(program_.starts(), record.notes() ? record.notes()->start_segment() : 0), record.data());
    const file::Blob* own = TableAt(program_.inline_constants(), record.data());
    return own != nullptr ? BytesIn(own->data()) : DataAt(program_.constants(), record.data());
  }

  Status ReadShape(const file::Tensor& record, Tensor& tensor) {
    const size_t rank = VectorLength(record.shape());
    if (rank > kMostAxes) return LimitExceeded("it has %d axes; the limit is %d", rank, kMostAxes);
    MARKEB_RETURN_IF_ERROR(Spend(rank));
    if (rank > 0) tensor.shape.assign(record.shape()->begin(), record.shape()->end());
    std::vector<int> plain(rank);
    std::iota(plain.begin(), plain.end(), 0);
    const ByteSpan order = BytesIn(record.axis_order());
    if (!std::is_permutation(order.begin(), order.end(), plain.begin(), plain.end()) || record.storage_offset() != 0)
      return InvalidModel("its order of axes does not suit its shape, or it has an offset");
    tensor.axis_order.assign(order.begin(), order.end());
    if (std::ranges::any_of(tensor.shape, [](int64_t size) { return size < 0; }))
      return InvalidModel("it has the shape %s", ShapeText(tensor.shape));
    Shape sizes = tensor.shape;
    std::erase(sizes, 0);
    if (CheckedProduct(sizes).value_or(kMostMemoryBytes) >= kMostMemoryBytes / 16)
      return LimitExceeded("it has the shape %s; make it smaller", ShapeText(tensor.shape));
    return OkStatus();
  }

  StatusOr<Tensor> ReadTensor(const file::Tensor& record, const Method& method, size_t index) {
    Tensor tensor;
    const std::optional<TensorType> type = TypeOf(record.type());
    if (!type) return Unsupported("it has PyTorch's type %d, which markeb does not know", record.type());
    tensor.type = *type;
    MARKEB_RETURN_IF_ERROR(ReadShape(record, tensor));
    if (const file::TensorNotes* notes = record.notes()) {
      MARKEB_ASSIGN_OR_RETURN(tensor.name, Copied(notes->name()));
      tensor.is_external = notes->is_external() != 0;
    }
    if (tensor.name.empty()) tensor.name = safe::StrFormat("value%d", index);
    if (const file::Place* place = record.place()) {
      tensor.offset = place->offset_low();
      if (place->memory() == 0 || place->memory() >= method.memory_bytes.size() || place->offset_high() != 0 ||
          tensor.offset + tensor.ByteSize() > method.memory_bytes[place->memory()]) {
        return InvalidModel("it lies outside the planned memory");
      }
      tensor.memory = static_cast<int>(place->memory());
    }
    tensor.is_constant = tensor.memory == 0 && (record.data() != 0 || tensor.is_external);
    if (record.data() == 0 || tensor.is_external) return tensor;
    MARKEB_ASSIGN_OR_RETURN(tensor.data, DataOf(record));
    if (std::ssize(tensor.data) < tensor.ByteSize()) return InvalidModel("its data is cut short");
    tensor.data = tensor.data.first(static_cast<size_t>(tensor.ByteSize()));
    return tensor;
  }

  template <typename T>
  StatusOr<std::vector<int>> Indices(const flatbuffers::Vector<T>* list, int least = 0) {
    MARKEB_RETURN_IF_ERROR(Spend(VectorLength(list)));
    std::vector<int> indices;
    for (size_t i = 0; i < VectorLength(list); ++i) {
      const int64_t index = NumberAt(*list, i);
      if (index < least || index >= value_count_) return InvalidModel("there is no value %d", index);
      indices.push_back(static_cast<int>(index));
    }
    return indices;
  }

  template <typename T>
  StatusOr<Value> ListOf(const flatbuffers::Vector<T>* list, int least = 0) {
    MARKEB_ASSIGN_OR_RETURN(std::vector<int> items, Indices(list, least));
    return List{std::move(items)};
  }

  template <typename Item, typename T>
  StatusOr<Value> ListOfNew(const flatbuffers::Vector<T>* list, Method& method) {
    MARKEB_RETURN_IF_ERROR(Spend(16 * VectorLength(list)));
    List added;
    for (size_t i = 0; i < VectorLength(list); ++i) {
      added.items.push_back(static_cast<int>(method.values.size()));
      method.values.emplace_back(static_cast<Item>(NumberAt(*list, i)));
    }
    return added;
  }

  StatusOr<Value> ReadValue(const file::Value& record, Method& method, size_t index) {
    if (const auto* integer = record.content_as_Integer()) return Value(int64_t{integer->value()});
    if (const auto* truth = record.content_as_Truth()) return Value(truth->value());
    if (const auto* real = record.content_as_Real()) return Value(real->value());
    if (const auto* text = record.content_as_Text()) return StatusOr<Value>(Copied(text->value()));
    if (const auto* tensor = record.content_as_Tensor()) return StatusOr<Value>(ReadTensor(*tensor, method, index));
    if (const auto* list = record.content_as_Integers()) return ListOf(list->values());
    if (const auto* list = record.content_as_Tensors()) return ListOf(list->values());
    if (const auto* list = record.content_as_OptionalTensors()) return ListOf(list->values(), /*least=*/-1);
    if (const auto* list = record.content_as_Reals()) return ListOfNew<double>(list->items(), method);
    if (const auto* list = record.content_as_Truths()) return ListOfNew<bool>(list->items(), method);
    if (record.content_type() == file::Content::Nothing) return Value();
    return Unsupported("it is of a kind that markeb does not know; update markeb");
  }

  Status ReadValues(const file::Method& record, Method& method) {
    value_count_ = static_cast<int64_t>(VectorLength(record.values()));
    MARKEB_RETURN_IF_ERROR(Spend(16 * VectorLength(record.values())));
    method.values.resize(VectorLength(record.values()));
    for (uint32_t i = 0; i < value_count_; ++i) {
      StatusOr<Value> value = ReadValue(*record.values()->Get(i), method, i);
      MARKEB_RETURN_IF_ERROR(WithContext(value.status(), "value %d", i));
      method.values[i] = *std::move(value);
    }
    const auto is_list = [&](int item) { return item >= 0 && std::holds_alternative<List>(method.values[item]); };
    for (const Value& value : method.values) {
      const auto* list = std::get_if<List>(&value);
      if (list != nullptr && std::ranges::any_of(list->items, is_list)) return InvalidModel("a list holds a list");
    }
    return OkStatus();
  }

  Status ReadEdges(const flatbuffers::Vector<int32_t>* list, const char* role, Method& method,
                   std::vector<int>& edges) {
    MARKEB_ASSIGN_OR_RETURN(edges, Indices(list));
    std::erase_if(edges, [&](int value) { return method.TensorAt(value) == nullptr; });
    for (size_t i = edges.size(); i-- > 0;) {
      std::string& name = std::get<Tensor>(method.values[edges[i]]).name;
      if (!name.starts_with("input")) name = safe::StrFormat("%s%d", role, i);
    }
    return OkStatus();
  }

  StatusOr<Delegate> ReadDelegate(const file::Delegate& record) {
    MARKEB_ASSIGN_OR_RETURN(std::string backend, Copied(record.backend()));
    if (backend != kEthosUBackend) return Delegate{std::move(backend)};
    const file::BlobPlace* place = record.blob();
    const file::Blob* own = place == nullptr ? nullptr : TableAt(program_.blobs(), place->index());
    if (place == nullptr || (place->is_segment() == 0 && own == nullptr)) return InvalidModel("its data is missing");
    MARKEB_ASSIGN_OR_RETURN(const ByteSpan blob,
                            place->is_segment() != 0 ? SegmentAt(place->index()) : BytesIn(own->data()));
    MARKEB_RETURN_IF_ERROR(Spend(blob.size() / 16 + VectorLength(record.settings())));
    std::string_view flags;
    for (uint32_t i = 0; i < VectorLength(record.settings()); ++i) {
      const file::Setting& setting = *record.settings()->Get(i);
      if (TextIn(setting.key()) == "compile_flags") flags = TextOf(BytesIn(setting.value()));
    }
    MARKEB_ASSIGN_OR_RETURN(Delegate delegate, ReadEthosUDelegate(blob, flags, [&](std::string_view key) {
                              const auto found = named_.find(key);
                              return found == named_.end() ? std::nullopt : std::optional(found->second);
                            }));
    const model::Program& program = *delegate.program;
    const bool has_start = !program.variables.empty() && program.variables[0].initial != nullptr;
    MARKEB_RETURN_IF_ERROR(Spend(flags.size() + program.streams[0].bytes.size() / 4 +
                                 (has_start ? program.variables[0].initial->size() / 4 : 0)));
    return delegate;
  }

  static Status CheckCall(const Method& method, const Instruction& call) {
    const std::optional<model::Program>& program = method.delegates[call.target].program;
    if (!program) return OkStatus();
    const size_t inputs = program->inputs.size();
    if (call.arguments.size() != inputs + program->outputs.size())
      return InvalidModel("it gives %d values to a delegate of %d", call.arguments.size(),
                          inputs + program->outputs.size());
    for (size_t i = 0; i < call.arguments.size(); ++i) {
      const Tensor* given = method.TensorAt(call.arguments[i]);
      const model::Tensor& place = i < inputs ? program->inputs[i] : program->outputs[i - inputs];
      if (given == nullptr || given->ByteSize() != place.ByteSize())
        return InvalidModel("its value %d is no tensor of the %d bytes that the delegate expects", i, place.ByteSize());
    }
    return OkStatus();
  }

  // `chain` holds the numbers of its instructions among the method's.
  StatusOr<Instruction> ReadInstruction(const file::Instruction& record, const Method& method, Range chain) {
    using Kind = Instruction::Kind;
    const auto among = [](int64_t index, int64_t count) { return index >= 0 && index < count; };
    if (const auto* call = record.action_as_KernelCall()) {
      MARKEB_ASSIGN_OR_RETURN(std::vector<int> arguments, Indices(call->arguments()));
      if (among(call->kernel(), std::ssize(method.kernels)) && !arguments.empty())
        return Instruction{Kind::kKernel, call->kernel(), std::move(arguments)};
    } else if (const auto* handover = record.action_as_DelegateCall()) {
      Instruction instruction = {Kind::kDelegate, handover->delegate()};
      MARKEB_ASSIGN_OR_RETURN(instruction.arguments, Indices(handover->arguments()));
      if (among(instruction.target, std::ssize(method.delegates))) {
        MARKEB_RETURN_IF_ERROR(CheckCall(method, instruction));
        const std::optional<model::Program>& program = method.delegates[instruction.target].program;
        // Each call is timed.
        MARKEB_RETURN_IF_ERROR(Spend(program ? program->streams[0].bytes.size() / 16 : 0));
        return instruction;
      }
    } else if (const auto* move = record.action_as_Move()) {
      if (among(move->source(), value_count_) && among(move->target(), value_count_))
        return Instruction{Kind::kMove, 0, {move->source(), move->target()}};
    } else if (const auto* jump = record.action_as_JumpUnless()) {
      if (among(jump->condition(), value_count_) && among(jump->target(), chain.size() + 1))
        return Instruction{Kind::kJumpUnless, static_cast<int>(chain.begin + jump->target()), {jump->condition()}};
    } else if (record.action_type() == file::Action::Release) {
      return Instruction();
    }
    return InvalidModel("it is of an unknown kind, or names something that the method lacks");
  }

  Status ReadChain(const file::Chain& record, Method& method) {
    const size_t count = VectorLength(record.instructions());
    MARKEB_RETURN_IF_ERROR(Spend(16 * count));
    const Range chain = {std::ssize(method.instructions), static_cast<int64_t>(method.instructions.size() + count)};
    for (uint32_t i = 0; i < count; ++i) {
      StatusOr<Instruction> instruction = ReadInstruction(*record.instructions()->Get(i), method, chain);
      MARKEB_RETURN_IF_ERROR(WithContext(instruction.status(), "instruction %d", chain.begin + i));
      method.instructions.push_back(*std::move(instruction));
    }
    return OkStatus();
  }

  Status ReadMethod(const file::Method& record, Method& method) {
    MARKEB_RETURN_IF_ERROR(Spend(64 + 8 * VectorLength(record.memory_sizes())));
    for (size_t i = 0; i < VectorLength(record.memory_sizes()); ++i) {
      const int64_t size = method.memory_bytes.emplace_back(i == 0 ? 0 : NumberAt(*record.memory_sizes(), i));
      if (size < 0 || size > kMostMemoryBytes) return LimitExceeded("it plans %d bytes; the limit is 4 GiB", size);
    }
    MARKEB_RETURN_IF_ERROR(ReadValues(record, method));
    MARKEB_RETURN_IF_ERROR(ReadEdges(record.inputs(), "input", method, method.inputs));
    MARKEB_RETURN_IF_ERROR(ReadEdges(record.outputs(), "output", method, method.outputs));
    for (uint32_t i = 0; i < VectorLength(record.kernels()); ++i) {
      MARKEB_ASSIGN_OR_RETURN(const std::string name, Copied(record.kernels()->Get(i)->name()));
      MARKEB_ASSIGN_OR_RETURN(const std::string overload, Copied(record.kernels()->Get(i)->overload()));
      method.kernels.push_back((overload.empty() ? name : name + "." + overload).substr(0, 256));
    }
    for (uint32_t i = 0; i < VectorLength(record.delegates()); ++i) {
      MARKEB_RETURN_IF_ERROR(Spend(64));
      StatusOr<Delegate> delegate = ReadDelegate(*record.delegates()->Get(i));
      MARKEB_RETURN_IF_ERROR(WithContext(delegate.status(), "delegate %d", i));
      method.delegates.push_back(*std::move(delegate));
    }
    for (uint32_t i = 0; i < VectorLength(record.chains()); ++i)
      MARKEB_RETURN_IF_ERROR(ReadChain(*record.chains()->Get(i), method));
    return OkStatus();
  }

  const ByteSpan file_;
  const file::Program& program_;
  int64_t budget_;
  std::map<std::string_view, ByteSpan> named_;
  int64_t value_count_ = 0;  // That the file gives the method which is being read.
};

}  // namespace

StatusOr<Model> ReadModel(ByteSpan file) {
  if (std::ssize(file) > kMostFileMiB << 20) return LimitExceeded("the limit for a file is %d MiB", kMostFileMiB);
  Model model = {std::make_shared<const Bytes>(file.begin(), file.end())};
  flatbuffers::Verifier verifier(model.file->data(), model.file->size());
  if (!file::VerifyProgramBuffer(verifier))
    return InvalidModel("the ExecuTorch program is damaged or cut short; export it again");
  const file::Program& program = *file::GetProgram(model.file->data());
  if (program.version() != 0)
    return Unsupported("the program has ExecuTorch's format %d, and markeb reads 0; update markeb", program.version());
  MARKEB_ASSIGN_OR_RETURN(model.methods, Reader(*model.file, program).Read());
  return model;
}

}  // namespace markeb::pte
