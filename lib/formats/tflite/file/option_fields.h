// From any of the schema's tables of options to the one struct that holds them all.
#pragma once

#include "formats/tflite/file/model.h"

namespace markeb::tflite {

// Reads those of the fields below that `Table` has, with the schema's defaults. ParseOptionRecord has accepted `table`.
template <typename Table>
Options ReadOptionFields(const void* table) {
  const Table& t = *static_cast<const Table*>(table);
  Options o;
  if constexpr (requires { t.stride_h(); }) o.stride_h = t.stride_h();
  if constexpr (requires { t.stride_w(); }) o.stride_w = t.stride_w();
  if constexpr (requires { t.dilation_h(); }) o.dilation_h = t.dilation_h();
  if constexpr (requires { t.dilation_w(); }) o.dilation_w = t.dilation_w();
  if constexpr (requires { t.filter_h(); }) o.filter_h = t.filter_h();
  if constexpr (requires { t.filter_w(); }) o.filter_w = t.filter_w();
  if constexpr (requires { t.keep_dims(); }) o.keep_dims = t.keep_dims();
  if constexpr (requires { t.pot_scale_int16(); }) o.pot_scale_int16 = t.pot_scale_int16();
  if constexpr (requires { t.adj_x(); }) o.adj_x = t.adj_x();
  if constexpr (requires { t.adj_y(); }) o.adj_y = t.adj_y();
  if constexpr (requires { t.axis(); }) o.axis = t.axis();
  if constexpr (requires { t.batch_dims(); }) o.batch_dims = t.batch_dims();
  if constexpr (requires { t.count(); }) o.count = t.count();
  if constexpr (requires { t.block_size(); }) o.block_size = t.block_size();
  if constexpr (requires { t.begin_mask(); }) o.begin_mask = t.begin_mask();
  if constexpr (requires { t.end_mask(); }) o.end_mask = t.end_mask();
  if constexpr (requires { t.ellipsis_mask(); }) o.ellipsis_mask = t.ellipsis_mask();
  if constexpr (requires { t.new_axis_mask(); }) o.new_axis_mask = t.new_axis_mask();
  if constexpr (requires { t.shrink_axis_mask(); }) o.shrink_axis_mask = t.shrink_axis_mask();
  if constexpr (requires { t.end_is_offset(); }) o.end_is_offset = t.end_is_offset();
  if constexpr (requires { t.align_corners(); }) o.align_corners = t.align_corners();
  if constexpr (requires { t.half_pixel_centers(); }) o.half_pixel_centers = t.half_pixel_centers();
  if constexpr (requires { t.approximate(); }) o.approximate = t.approximate();
  if constexpr (requires { t.exclusive(); }) o.exclusive = t.exclusive();
  if constexpr (requires { t.reverse(); }) o.reverse = t.reverse();
  if constexpr (requires { t.alpha(); }) o.alpha = t.alpha();
  if constexpr (requires { t.beta(); }) o.beta = t.beta();
  if constexpr (requires { t.cell_clip(); }) o.cell_clip = t.cell_clip();
  if constexpr (requires { t.time_major(); }) o.time_major = t.time_major();
  if constexpr (requires { t.diagonal_recurrent(); }) o.diagonal_recurrent = t.diagonal_recurrent();
  if constexpr (requires { t.first_subgraph(); }) o.first_subgraph = t.first_subgraph();
  if constexpr (requires { t.second_subgraph(); }) o.second_subgraph = t.second_subgraph();

  if constexpr (requires { t.activation(); }) o.activation = static_cast<Activation>(t.activation());
  if constexpr (requires { t.padding(); }) o.padding = static_cast<Padding>(t.padding());
  if constexpr (requires { t.weights_format(); }) o.shuffled_weights = t.weights_format() != 0;
  if constexpr (requires { t.bias_type(); }) o.int32_bias = TensorType{t.bias_type()} == TensorType::kInt32;
  if constexpr (requires { t.mirror_mode(); }) o.symmetric = t.mirror_mode() != 0;
  if constexpr (requires { t.dims(); }) {
    if (t.dims()) o.dims.assign(t.dims()->begin(), t.dims()->end());
  }
  if constexpr (requires { t.shared_name(); }) {
    if (t.container()) o.container = t.container()->str();
    if (t.shared_name()) o.shared_name = t.shared_name()->str();
  }
  // It holds bytes that markeb can copy but not read. A field's number is its distance from the first, in 2-byte slots.
  if constexpr (requires { t.quant_spec(); }) {
    if (t.quant_spec()) o.unknown_field = (Table::VT_QUANT_SPEC - Table::VT_ACTIVATION) / 2;
  }
  return o;
}

}  // namespace markeb::tflite
