#include "target/npu.h"

namespace markeb::target {
namespace {

// Architecture 1.0.6, not 1.1: a chip that reports 1.0 would refuse that.
constexpr uint32_t kU55Architecture = 0x10066001;
constexpr uint32_t kU85Architecture = 0x20007000;

constexpr Npu kNpus[] = {
    {"ethos-u55-32", Isa::kU55, 32, 1, 1, {1, 1, 4}, 16, 1, 32, 8, 0x00001005, kU55Architecture},
    {"ethos-u55-64", Isa::kU55, 64, 1, 1, {1, 1, 8}, 16, 1, 32, 8, 0x00001006, kU55Architecture},
    {"ethos-u55-128", Isa::kU55, 128, 1, 1, {1, 2, 8}, 24, 1, 32, 8, 0x00001807, kU55Architecture},
    {"ethos-u55-256", Isa::kU55, 256, 1, 1, {2, 2, 8}, 48, 1, 32, 8, 0x00003008, kU55Architecture},
    {"ethos-u65-256", Isa::kU55, 256, 1, 1, {2, 2, 8}, 48, 2, 40, 16, 0x10003008, kU55Architecture},
    {"ethos-u65-512", Isa::kU55, 512, 2, 2, {2, 2, 8}, 48, 2, 40, 16, 0x10006009, kU55Architecture},
    {"ethos-u85-128", Isa::kU85, 128, 1, 1, {1, 2, 8}, 0, 4, 40, 16, 0x20000117, kU85Architecture},
    {"ethos-u85-256", Isa::kU85, 256, 1, 1, {2, 2, 8}, 0, 4, 40, 16, 0x20000118, kU85Architecture},
    {"ethos-u85-512", Isa::kU85, 512, 1, 2, {2, 2, 16}, 0, 4, 40, 16, 0x20001119, kU85Architecture},
    {"ethos-u85-1024", Isa::kU85, 1024, 1, 4, {2, 2, 32}, 0, 4, 40, 16, 0x2000251A, kU85Architecture},
    {"ethos-u85-2048", Isa::kU85, 2048, 1, 4, {2, 2, 64}, 0, 4, 40, 16, 0x2000261B, kU85Architecture},
};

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
