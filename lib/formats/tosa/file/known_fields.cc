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

template <typename Table>
Status CheckFields(const Table* table, const char* what) {
  const std::optional<int> field = FirstFieldFrom(FieldCount<Table>(), table);
  if (!field) return OkStatus();
  return Unsupported("%s has a field, number %d, that markeb does not know; export for TOSA 1.0, or update markeb",
                     what, *field);
}

template <typename Vector>
Status CheckFieldsOfEach(const Vector* tables, const char* what) {
  for (uint32_t i = 0; i < VectorLength(tables); ++i) {
    MARKEB_RETURN_IF_ERROR(CheckFields(tables->Get(i), what));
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
  return CheckFields(&compatibility, "the list of needed features");
}

}  // namespace

Status CheckFileIsUnderstood(const file::Graph& graph, const file::Region& region, const file::Block& block) {
  if (const file::Compatibility* compatibility = graph.compatibility()) {
    MARKEB_RETURN_IF_ERROR(CheckCompatibility(*compatibility));
    // The writer vouches that a reader of the known schema loses nothing. Later tools write even their empty fields.
    if (compatibility->oldest_reader() != nullptr) return OkStatus();
  }
  MARKEB_RETURN_IF_ERROR(CheckFields(&graph, "the graph"));
  MARKEB_RETURN_IF_ERROR(CheckFields(&region, "the main region"));
  MARKEB_RETURN_IF_ERROR(CheckFields(&block, "the main block"));
  MARKEB_RETURN_IF_ERROR(CheckFieldsOfEach(block.operators(), "an operator"));
  MARKEB_RETURN_IF_ERROR(CheckFieldsOfEach(block.tensors(), "a tensor"));
  return CheckFieldsOfEach(block.shapes(), "a shape");
}

Status CheckAttributesAreKnown(const file::Operator& op, int known_count) {
  if (op.attribute() == nullptr) return OkStatus();
  const bool is_own = op.attribute_type() == op.code();
  const std::optional<int> field = FirstFieldFrom(is_own ? known_count : 0, op.attribute());
  if (!field) return OkStatus();
  if (!is_own) return InvalidModel("it has the attributes of %s; export it again", NameOf(Code{op.attribute_type()}));
  return Unsupported("it has an attribute, number %d, that markeb does not know; export without it, or update markeb",
                     *field);
}

}  // namespace markeb::tosa
