// QEMU's board with the library's device in the NPU's place.
#pragma once

#include <map>
#include <set>

#include "firmware.h"
#include "json.h"
#include "qemu.h"

namespace markeb::cli {

class Board {
 public:
  // `check` is called often during a job.
  Board(Qemu& qemu, const Firmware& firmware, const Config& config, std::function<void()> check);

  // Until the firmware ends. Says each problem once, when it is found.
  void Run();
  // Where the CPU is, and anything that it is known to wait for.
  std::string ExplainHang();

  // Each as the device describes it, with what only the board knows.
  const Json& jobs() const { return jobs_; }
  bool has_used_npu() const { return accesses_ > 0; }
  bool has_cpu_faulted() const { return has_cpu_faulted_; }
  bool has_faults() const { return has_faults_; }

 private:
  DeviceHost Host();
  void AccessNpu();
  void PassBreakpoint();
  uint32_t* TimingAdapterAt(uint32_t offset);
  uint32_t Load(uint32_t address);
  void Store(uint32_t address, int size_bytes, uint32_t value);
  void NoteJob();
  void CheckSymbols(Json& job) const;

  Qemu& qemu_;
  const Firmware& firmware_;
  Device device_;
  Hooks hooks_;
  bool is_interrupting_ = false;
  std::map<uint32_t, uint32_t> timing_adapters_;
  int64_t accesses_ = 0;  // The instructions that ran here, and that QEMU has not counted.
  int64_t instructions_at_last_job_ = 0;
  Json jobs_ = Json::array();
  std::set<std::string> said_;
  bool has_faults_ = false;
  bool has_cpu_faulted_ = false;
};

}  // namespace markeb::cli
