#include "target/npu.h"

namespace markeb::target {
namespace {

// clang-format off
// Architecture 1.0.6, not 1.1: a chip that reports 1.0 would refuse that.
constexpr Architecture kU55 = {
    .family = Family::kU55, .isa = Isa::kU55, .architecture_word = 0x10066001,
    .address_bits = 32, .port_bytes = 8, .unfinished_dmas = 1, .dma_alignment = 16,
    .has = {.input_lanes = 8, .max_conv_padding = 31, .max_average_padding = 3, .zero_point_bits = 16,
            .scalar_bits = 16, .sram_ports = 1,
            .narrow_record = {.bias = 40, .multiplier = 32}, .wide_record = {.bias = 40, .multiplier = 32},
            .upscaling = true}};

constexpr Architecture kU65 = {
    .family = Family::kU65, .isa = Isa::kU55, .architecture_word = kU55.architecture_word,
    .address_bits = 40, .port_bytes = 16, .unfinished_dmas = 2, .dma_alignment = 1, .has = kU55.has};

constexpr Architecture kU85 = {
    .family = Family::kU85, .isa = Isa::kU85, .architecture_word = 0x20007000,
    .address_bits = 40, .port_bytes = 16, .unfinished_dmas = 4, .dma_alignment = 1,
    .has = {.input_lanes = 16, .max_conv_padding = 127, .max_average_padding = 127, .zero_point_bits = 8,
            .scalar_bits = 32, .sram_ports = 2,
            .narrow_record = {.bias = 32, .multiplier = 31}, .wide_record = {.bias = 48, .multiplier = 15},
            .min_pool = true, .sum_pool = true, .arg_max_pool = true, .int32_pools = true, .average_zero_points = true,
            .byte_depth_sums = true, .int32_brick_sums = true, .matmul = true, .resize = true,
            .division = true, .comparisons = true, .bitwise_logic = true, .general_selections = true,
            .general_shifts = true, .signed_shifts = true, .separate_operand_scales = true, .two_way_broadcast = true,
            .padded_depth = true,
            .directed_rounding = true, .wrapping = true, .int32_multiplier = true, .int32_clamp = true,
            .int64_data = true, .general_int16_tables = true, .curves_of_any_input = true, .permuted_stores = true,
            .chains = true, .indexed_dma = true}};

constexpr Npu kNpus[] = {
    {kU55, {.name = "ethos-u55-32", .macs = 32, .micro_block = {1, 1, 4}, .shram_banks = 16, .config_word = 0x00001005}},
    {kU55, {.name = "ethos-u55-64", .macs = 64, .micro_block = {1, 1, 8}, .shram_banks = 16, .config_word = 0x00001006}},
    {kU55, {.name = "ethos-u55-128", .macs = 128, .micro_block = {1, 2, 8}, .shram_banks = 24, .config_word = 0x00001807}},
    {kU55, {.name = "ethos-u55-256", .macs = 256, .micro_block = {2, 2, 8}, .shram_banks = 48, .config_word = 0x00003008}},
    {kU65, {.name = "ethos-u65-256", .macs = 256, .micro_block = {2, 2, 8}, .shram_banks = 48, .config_word = 0x10003008}},
    {kU65, {.name = "ethos-u65-512", .macs = 512, .micro_block = {2, 2, 8}, .shram_banks = 48, .cores = 2,
            .weight_streams = 2, .config_word = 0x10006009}},
    {kU85, {.name = "ethos-u85-128", .macs = 128, .micro_block = {1, 2, 8}, .config_word = 0x20000117}},
    {kU85, {.name = "ethos-u85-256", .macs = 256, .micro_block = {2, 2, 8}, .config_word = 0x20000118}},
    {kU85, {.name = "ethos-u85-512", .macs = 512, .micro_block = {2, 2, 16}, .weight_streams = 2, .config_word = 0x20001119}},
    {kU85, {.name = "ethos-u85-1024", .macs = 1024, .micro_block = {2, 2, 32}, .weight_streams = 4, .config_word = 0x2000251A}},
    {kU85, {.name = "ethos-u85-2048", .macs = 2048, .micro_block = {2, 2, 64}, .weight_streams = 4, .config_word = 0x2000261B}},
};
// clang-format on

}  // namespace

std::span<const Npu> AllNpus() { return kNpus; }

const Npu* FindNpu(std::string_view name) {
  for (const Npu& npu : kNpus) {
    if (name == npu.name) return &npu;
  }
  return nullptr;
}

const Npu* FindNpu(uint32_t config_word) {
  for (const Npu& npu : kNpus) {
    if (config_word == npu.config_word) return &npu;
  }
  return nullptr;
}

}  // namespace markeb::target
