#include "formats/tosa/file/known_fields.h"

#include <bit>
#include <optional>
#include <utility>

#include "formats/tosa/file/model.h"

namespace markeb::tosa {
namespace {

// The release of TOSA's tools whose schema markeb knows.
constexpr std::pair<int, int> kKnownRelease = {2026, 11};

// Bits of Compatibility.features.
constexpr int kBlockScaledFloats = 1;
constexpr int kUnsignedCast = 2;

// The first field from number `first` on that the table sets.
std::optional<int> FirstFieldFrom(int first, const void* table) {
  const uint8_t* vtable = static_cast<const flatbuffers::Table*>(table)->GetVTable();
  const int count = (Load<uint16_t>(vtable) - 4) / 2;
  for (int field = first; field < count; ++field) {
    if (Load<uint16_t>(vtable + 4 + 2 * ptrdiff_t{field}) != 0) return field;
  }
  return std::nullopt;
}

// `last` is the generated VT_ constant of the last field in the schema.
Status CheckEndsWith(flatbuffers::voffset_t last, const void* table, const char* what) {
  const std::optional<int> field = FirstFieldFrom((last - 4) / 2 + 1, table);
  if (!field) return OkStatus();
  return Unsupported("%s has a field, number %d, that markeb does not know; export for TOSA 1.0, or update markeb",
                     what, *field);
}

template <typename Vector>
Status CheckEachEndsWith(flatbuffers::voffset_t last, const Vector* tables, const char* what) {
  for (uint32_t i = 0; tables != nullptr && i < tables->size(); ++i) {
    MARKEB_RETURN_IF_ERROR(CheckEndsWith(last, tables->Get(i), what));
  }
  return OkStatus();
}

Status CheckCompatibility(const file::Compatibility& compatibility) {
  const uint64_t others = compatibility.features() & ~(uint64_t{1} << kUnsignedCast);
  if ((others >> kBlockScaledFloats & 1) != 0) {
    return Unsupported(
        "the file needs block-scaled floating point, which no Ethos-U has; quantise it to TOSA's integer profile");
  }
  if (others != 0) {
    return Unsupported(
        "the file needs TOSA feature %d, which markeb does not know; export without it, or update markeb",
        std::countr_zero(others));
  }
  const file::Release* oldest = compatibility.oldest_reader();
  if (oldest != nullptr && std::pair(oldest->year(), oldest->month()) > kKnownRelease) {
    return Unsupported(
        "the file needs a reader of TOSA's tools %d.%02d, and markeb knows those up to %d.%02d; export with those, or "
        "update markeb",
        oldest->year(), oldest->month(), kKnownRelease.first, kKnownRelease.second);
  }
  return CheckEndsWith(file::Compatibility::VT_FEATURES, &compatibility, "the list of needed features");
}

int AttributeCount(Code code) {
  using enum Code;
  // clang-format off
  switch (code) {
    case kConv2d: case kConv3d: case kDepthwiseConv2d: case kRescale: return 5;
    case kAvgPool2d: case kMaxPool2d: case kTransposeConv2d: return 4;
    case kClamp: return 3;
    case kArgmax: case kReduceMax: case kReduceMin: return 2;
    case kArithmeticRightShift: case kCast: case kConcat: case kMaximum: case kMinimum: case kReduceAll:
    case kReduceAny: case kReduceSum: case kResize: case kReverse: case kTranspose: return 1;
    default: return 0;
  }
  // clang-format on
}

}  // namespace

Status CheckFileIsUnderstood(const file::Graph& graph, const file::Region& region, const file::Block& block) {
  if (const file::Compatibility* compatibility = graph.compatibility()) {
    MARKEB_RETURN_IF_ERROR(CheckCompatibility(*compatibility));
    // The writer vouches that a reader of the known schema loses nothing. Later tools write even their empty fields.
    if (compatibility->oldest_reader() != nullptr) return OkStatus();
  }
  MARKEB_RETURN_IF_ERROR(CheckEndsWith(file::Graph::VT_COMPATIBILITY, &graph, "the graph"));
  MARKEB_RETURN_IF_ERROR(CheckEndsWith(file::Region::VT_BLOCKS, &region, "the main region"));
  MARKEB_RETURN_IF_ERROR(CheckEndsWith(file::Block::VT_SHAPES, &block, "the main block"));
  MARKEB_RETURN_IF_ERROR(CheckEachEndsWith(file::Operator::VT_LOCATION, block.operators(), "an operator"));
  MARKEB_RETURN_IF_ERROR(CheckEachEndsWith(file::Tensor::VT_SCALE_SIZE, block.tensors(), "a tensor"));
  return CheckEachEndsWith(file::Shape::VT_DATA, block.shapes(), "a shape");
}

Status CheckAttributesAreKnown(const file::Operator& op) {
  if (op.attribute() == nullptr) return OkStatus();
  const bool is_own = op.attribute_type() == op.code();
  const std::optional<int> field = FirstFieldFrom(is_own ? AttributeCount(Code{op.code()}) : 0, op.attribute());
  if (!field) return OkStatus();
  if (!is_own) return InvalidModel("it has the attributes of %s; export it again", NameOf(Code{op.attribute_type()}));
  return Unsupported("it has an attribute, number %d, that markeb does not know; export without it, or update markeb",
                     *field);
}

}  // namespace markeb::tosa
