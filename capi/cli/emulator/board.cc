#include "board.h"

#include <algorithm>
#include <cinttypes>
#include <utility>

#include "corstone.h"
#include "cpu_faults.h"
#include "terminal.h"

namespace markeb::cli {
namespace {

constexpr uint32_t kCommandRegister = 0x08;
constexpr uint32_t kStartBit = 1;

// From the NPU's first register. Firmware for Arm's FPGA sets them up, and may stop unless they have this version.
constexpr uint32_t kTimingAdapters[] = {0x1000, 0x1200};
constexpr uint32_t kTimingAdapterBytes = 0x40;
constexpr uint32_t kTimingAdapterVersionRegister = 0x38;
constexpr uint32_t kTimingAdapterVersion = 0x1117;

// Of the word that holds the address.
uint32_t OffsetOf(uint32_t address) { return (address & ~kSecureBit & ~3U) - kNpuAddress; }
uint32_t ShiftOf(uint32_t address) { return 8 * (address % 4); }

}  // namespace

Board::Board(Qemu& qemu, const Firmware& firmware, const Config& config, std::function<void()> check)
    : qemu_(qemu), firmware_(firmware), device_(config, Host()) {
  hooks_.progress = [check = std::move(check)](const char*, double) {
    check();
    return false;
  };
  for (const uint32_t adapter : kTimingAdapters)
    timing_adapters_[adapter + kTimingAdapterVersionRegister] = kTimingAdapterVersion;
}

DeviceHost Board::Host() {
  return {.read =
              [this](uint64_t address, void* data, size_t size) {
                const BoardMemory* memory = FindMemory(address, size);
                if (memory == nullptr || !memory->npu_reads) return false;
                qemu_.ReadMemory(address, static_cast<char*>(data), size);
                return true;
              },
          .write =
              [this](uint64_t address, const void* data, size_t size) {
                const BoardMemory* memory = FindMemory(address, size);
                if (memory == nullptr || !memory->npu_writes) return false;
                qemu_.WriteMemory(address, {static_cast<const char*>(data), size});
                return true;
              },
          .interrupt = [this](bool level) { qemu_.SetInterrupt(kNpuInterrupt, is_interrupting_ = level); }};
}

void Board::Run() {
  qemu_.Connect();
  qemu_.Watch(kNpuAddress, MARKEB_DEVICE_REGISTER_BYTES);
  qemu_.Watch(kNpuAddress | kSecureBit, MARKEB_DEVICE_REGISTER_BYTES);
  std::set<uint32_t> breakpoints(firmware_.heap_calls().begin(), firmware_.heap_calls().end());
  breakpoints.merge(FaultHandlers(qemu_));
  for (const uint32_t address : breakpoints) qemu_.SetBreakpoint(address, true);
  for (Qemu::Stop stop = qemu_.Run(); stop != Qemu::Stop::kEnded; stop = qemu_.Run())
    stop == Qemu::Stop::kBeforeAccess ? AccessNpu() : PassBreakpoint();
}

void Board::AccessNpu() {
  const Peripheral npu = {[this](uint32_t address, int) { return Load(address) >> ShiftOf(address); },
                          std::bind_front(&Board::Store, this)};
  const Cpu before = qemu_.ReadCpu();
  const uint32_t place = before.registers[Cpu::kProgramCounter];
  Cpu after = before;
  ++accesses_;
  if (!ExecuteAccess(qemu_.ReadWord(place), after, npu)) {
    throw Error(MARKEB_ERROR_UNSUPPORTED, "the instruction at " + firmware_.NameOf(place) +
                                              " touches the NPU's registers, and is no plain load or store; use them "
                                              "through a pointer to volatile uint32_t");
  }
  qemu_.WriteCpu(before, after);
}

void Board::PassBreakpoint() {
  const Cpu before = qemu_.ReadCpu();
  const uint32_t place = before.registers[Cpu::kProgramCounter];
  if (std::ranges::count(firmware_.heap_calls(), place) > 0 && before.registers[0] == kHeapInfoCall) {
    // QEMU would offer the ITCM, and start-up code would move its stack there. Four zeros leave all as it is linked.
    qemu_.WriteMemory(qemu_.ReadWord(before.registers[1]), std::string(4 * sizeof(uint32_t), '\0'));
    Cpu after = before;
    after.registers[Cpu::kProgramCounter] += 2;
    return qemu_.WriteCpu(before, after);
  }
  if (IsInFaultHandler(before)) {
    has_cpu_faulted_ = true;
    Say("note", ExplainCpuFault(qemu_, firmware_, before));
  }
  qemu_.SetBreakpoint(place, false);
}

uint32_t* Board::TimingAdapterAt(uint32_t offset) {
  for (const uint32_t adapter : kTimingAdapters) {
    if (offset - adapter < kTimingAdapterBytes) return &timing_adapters_[offset];
  }
  return nullptr;
}

uint32_t Board::Load(uint32_t address) {
  const uint32_t* word = TimingAdapterAt(OffsetOf(address));
  return word != nullptr ? *word : device_.Read(OffsetOf(address));
}

void Board::Store(uint32_t address, int size_bytes, uint32_t value) {
  const uint32_t offset = OffsetOf(address);
  const uint32_t mask = UINT32_MAX >> (32 - 8 * size_bytes) << ShiftOf(address);
  value = (Load(address) & ~mask) | value << ShiftOf(address);
  if (uint32_t* word = TimingAdapterAt(offset)) {
    *word = value;
    return;
  }
  device_.Write(offset, value, hooks_);
  if (offset == kCommandRegister && (value & kStartBit) != 0) NoteJob();
}

void Board::NoteJob() {
  Json job = Parse(device_.Describe("job.json"));
  job.erase("document");
  job.erase("version");
  const int64_t instructions = qemu_.Instructions() + accesses_;
  job["cpu_instructions"] = instructions - std::exchange(instructions_at_last_job_, instructions);
  CheckSymbols(job);
  for (Json& problem : job["problems"]) {
    std::string message = problem["message"];
    if (problem["kind"] == "unreachable") {
      const uint64_t address = problem["where"]["address"];
      const Symbol* symbol = firmware_.SymbolAt(address);
      message += (symbol != nullptr ? ", in '" + symbol->name + "': " : ": ") +
                 ExplainUnreachable(address, problem["where"]["bytes"]);
    }
    problem["message"] = message;
    const bool is_fault = problem["kind"] != "unconfirmed";
    has_faults_ |= is_fault;
    if (said_.insert(message).second)
      Say(is_fault ? "fault" : "warning", "job " + job["number"].dump() + ": " + message);
  }
  jobs_.push_back(std::move(job));
}

// A base has no size, so only the firmware's symbols tell how much memory was meant.
void Board::CheckSymbols(Json& job) const {
  Json overruns = Json::array();
  for (Json& region : job["regions"]) {
    const Symbol* symbol = firmware_.SymbolAt(region["base"]);
    region["symbol"] = symbol != nullptr ? Json(symbol->name) : Json();
    if (symbol == nullptr || region["written"].is_null()) continue;
    const uint64_t limit = symbol->address + symbol->size_bytes;
    const uint64_t end = region["written"]["address"].get<uint64_t>() + region["written"]["bytes"].get<uint64_t>();
    if (end <= limit) continue;
    const std::string message =
        Format("the NPU writes region %d up to %" PRIu64 " bytes past the end of '%s', which has %" PRIu64
               " bytes, from %s on; give it at least %" PRIu64,
               region["region"].get<int>(), end - limit, symbol->name.c_str(), symbol->size_bytes,
               firmware_.NameOf(limit).c_str(), end - symbol->address);
    overruns.push_back({{"kind", "past_symbol"},
                        {"message", message},
                        {"region", region["region"]},
                        {"where", {{"address", limit}, {"bytes", end - limit}}}});
  }
  job["problems"].insert(job["problems"].end(), overruns.begin(), overruns.end());
}

std::string Board::ExplainHang() {
  qemu_.Halt();
  const Cpu cpu = qemu_.ReadCpu();
  std::string text = "the CPU is at " + firmware_.NameOf(cpu.registers[Cpu::kProgramCounter]);
  if (IsInFaultHandler(cpu)) text += ", in a fault handler";
  if (is_interrupting_) {
    text += Format(
        ". The NPU has finished, but nothing has cleared its interrupt; enable interrupt %d, and have its "
        "handler call ethosu_irq_handler",
        kNpuInterrupt);
  }
  return text;
}

}  // namespace markeb::cli
