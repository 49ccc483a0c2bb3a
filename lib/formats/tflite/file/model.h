// A TFLite model as plain data. Spans point into `Model::storage`, which copies of a model share.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/tflite/file/builtin.h"
#include "model/outline.h"
#include "support/bytes.h"
#include "support/tensor_type.h"

namespace markeb::tflite {

inline constexpr int kNoTensor = -1;
inline constexpr int64_t kUnplanned = -1;

struct Tensor {
  std::string name;
  TensorType type = TensorType::kFloat32;
  Shape shape;
  Quantization quantization;
  ByteSpan data;  // Of a constant: ByteSize() bytes at any alignment, unless the tensor is sparse or holds strings.
  bool is_constant = false;
  bool is_variable = false;           // State that operators update in place. It starts filled with the zero point.
  bool is_sparse = false;             // `data` is compressed.
  bool is_dynamic = false;            // Empty, or of a shape that run-time values decide: `shape` is then the file's.
  int64_t arena_offset = kUnplanned;  // From the file's memory plan.
  const void* record = nullptr;       // The file's table, from which the writer copies the remaining fields.

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t ElementCount() const;
  int64_t ByteSize() const;
  // The elements of a dense constant of an integer type, or nothing for any other tensor.
  std::optional<std::vector<int64_t>> Integers() const;
};

enum class Padding : uint8_t { kSame, kValid };
enum class Activation : uint8_t { kNone, kRelu, kReluN1To1, kRelu6, kTanh, kSignBit };

// The options of all decoded operators in one struct. Each operator sets those that it has.
struct Options {
  Activation activation = Activation::kNone;

  // Convolutions and pools. Strides, dilations and pool sizes are at least 1.
  Padding padding = Padding::kSame;
  int32_t stride_h = 1;
  int32_t stride_w = 1;
  int32_t dilation_h = 1;
  int32_t dilation_w = 1;
  int32_t filter_h = 1;
  int32_t filter_w = 1;

  bool shuffled_weights = false;  // FULLY_CONNECTED
  bool int32_bias = false;        // CONV_2D and FULLY_CONNECTED of int16 sum in 32 bits even without a bias.
  bool keep_dims = false;         // Reductions, and FULLY_CONNECTED's keep_num_dims.
  bool pot_scale_int16 = true;    // ADD, SUB
  bool adj_x = false;             // BATCH_MATMUL
  bool adj_y = false;

  int32_t axis = 0;           // CONCATENATION, GATHER, PACK, UNPACK, ONE_HOT. May be negative.
  int32_t batch_dims = 0;     // GATHER
  int32_t count = 0;          // Parts of SPLIT, SPLIT_V, PACK and UNPACK; the rank of SVDF.
  int32_t block_size = 0;     // DEPTH_TO_SPACE, SPACE_TO_DEPTH
  std::vector<int64_t> dims;  // RESHAPE's new_shape; SQUEEZE's squeeze_dims.

  // STRIDED_SLICE. See ResolveSlice.
  int32_t begin_mask = 0;
  int32_t end_mask = 0;
  int32_t ellipsis_mask = 0;
  int32_t new_axis_mask = 0;
  int32_t shrink_axis_mask = 0;
  bool end_is_offset = false;

  bool align_corners = false;  // The resizes.
  bool half_pixel_centers = false;
  bool symmetric = false;    // MIRROR_PAD repeats the edge; otherwise it reflects about it.
  bool approximate = false;  // GELU
  bool exclusive = false;    // CUMSUM
  bool reverse = false;
  float alpha = 0;  // LEAKY_RELU
  float beta = 0;   // SOFTMAX

  // UNIDIRECTIONAL_SEQUENCE_LSTM
  float cell_clip = 0;
  bool time_major = false;
  bool diagonal_recurrent = false;

  // IF: then and else. WHILE: condition and body. CALL_ONCE: the initialiser. -1 where there is none.
  int32_t first_subgraph = -1;
  int32_t second_subgraph = -1;
  std::string container;  // VAR_HANDLE
  std::string shared_name;

  std::optional<int> unknown_field;  // The number of the first field that is set, and whose meaning is not known.
};

struct Operator {
  Builtin code = Builtin::kCustom;
  std::string custom_code;
  int32_t version = 1;
  int source_index = -1;    // Its place in the file's subgraph, which is what users see.
  std::vector<int> inputs;  // Tensor indices. kNoTensor stands for an optional input that is left out.
  std::vector<int> outputs;
  std::vector<int> intermediates;
  Options options;
  ByteSpan custom_options;
  const void* record = nullptr;                     // The file's table, from which the writer copies the options.
  std::shared_ptr<const model::Original> original;  // Of one that a rewrite made.

  // kNoTensor past the end of the list too.
  int input(size_t slot) const { return slot < inputs.size() ? inputs[slot] : kNoTensor; }
  std::string Name() const { return code == Builtin::kCustom ? custom_code : NameOf(code); }
};

struct Subgraph {
  std::string name;
  std::vector<Tensor> tensors;  // Indexed as in the file. One that nothing uses may have any shape.
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<Operator> operators;  // In running order: each input is written before it is read.
  std::vector<Operator> folded;     // The file's operators that folding replaced by constants or left unused.
  const void* record = nullptr;
};

// "operator 12 (CONV_2D 'block3/conv')", named after its first output.
std::string Describe(const Subgraph& subgraph, const Operator& op);

// Whether the operator does more than compute its outputs from its inputs, or might: resource and variable access,
// calls of subgraphs, random numbers and unknown code. Such operators keep their order and are never dropped.
bool HasSideEffects(const Subgraph& subgraph, const Operator& op);

// The subgraphs that an IF, WHILE or CALL_ONCE runs.
std::vector<int> CalleesOf(const Operator& op);

struct SignatureEntry {
  std::string name;
  int tensor = kNoTensor;
};

struct Signature {
  std::string key;
  int subgraph = 0;
  std::vector<SignatureEntry> inputs;
  std::vector<SignatureEntry> outputs;
};

struct Metadata {
  std::string name;
  ByteSpan data;
};

struct Model {
  std::vector<Subgraph> subgraphs;  // At least one. The first is the entry point.
  std::vector<Signature> signatures;
  std::vector<Metadata> metadata;  // Without the memory plan, which is in the tensors.
  std::string description;
  bool repeats_offsets = false;       // It is written with the placeholders of tensor_numbers.h.
  bool is_assembled = false;          // It still holds its source's unused tensors, which its file will not.
  std::vector<std::string> warnings;  // What the reader corrected.
  std::vector<std::shared_ptr<const Bytes>> storage;  // The file first, then computed constants.

  // Takes ownership of `bytes` and returns where they now are.
  ByteSpan Keep(Bytes bytes) { return *storage.emplace_back(std::make_shared<const Bytes>(std::move(bytes))); }
};

// The first subgraph, or one that a signature names and no operator calls.
bool IsEntry(const Model& model, int subgraph);

}  // namespace markeb::tflite
