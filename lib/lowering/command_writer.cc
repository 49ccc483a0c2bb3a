#include "lowering/command_writer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "cost/blocks.h"
#include "cost/envelope.h"
#include "isa/u55/registers.h"
#include "isa/u85/registers.h"
#include "lowering/stream/block_dependency.h"
#include "lowering/stream/dma.h"
#include "lowering/stream/envelope.h"
#include "lowering/stream/tables.h"
#include "lowering/stream/waits.h"
#include "lowering/u55/kernel.h"
#include "lowering/u85/chain.h"
#include "lowering/u85/kernel.h"

namespace markeb::lowering {
namespace {

constexpr int kUnfinishedKernels = 2;

void AddAccesses(const KernelOperation& op, Accesses& accesses) {
  if (InMemory(op.ifm)) accesses.reads.emplace_back(op.ifm.map);
  if (op.ifm2 && InMemory(*op.ifm2)) accesses.reads.emplace_back(op.ifm2->map);
  if (!op.ofm.chain_buffer) accesses.writes.emplace_back(op.ofm);
}

// Operations wait in a chain until its last one arrives, since all of them decide what comes before the first. An
// operation that stands alone is a chain of one.
class StreamWriter final : public CommandWriter {
 public:
  StreamWriter(const target::Npu& npu, const Options& options)
      : npu_(npu),
        is_u55_(npu.isa == target::Isa::kU55),
        is_serial_(options.is_serial),
        max_block_dependency_(std::clamp(is_serial_ ? 0 : options.max_block_dependency, 0,
                                         is_u55_ ? isa::u55::kMaxBlockDep : isa::u85::kMaxBlockDep)),
        dmas_(cost::DmasInFlight(npu)),
        guards_input_(options.io_regions_may_coincide) {
    const bool is_u65 = npu.family == target::Family::kU65;
    if (is_u65) Emit(isa::u55::kParallelMode, npu.cores - 1);
  }

  Status Add(const NpuOperation& operation) override {
    if (const auto* kernel = std::get_if<KernelOperation>(&operation)) return AddKernel(*kernel);
    if (!chain_.empty()) return Internal("a copy interrupts a chain");
    if (const auto* copy = std::get_if<CopyOperation>(&operation)) return AddCopy(*copy);
    if (const auto* table = std::get_if<TableOperation>(&operation)) return AddTable(*table);
    return AddIndexedCopy(*std::get_if<IndexedCopyOperation>(&operation));
  }

  int64_t size_bytes() const override { return static_cast<int64_t>(stream_.size()); }

  Bytes Finish() override {
    Emit(isa::kOpStop, isa::kStopMask);
    return std::move(stream_);
  }

 private:
  void Emit(isa::Code code, int64_t parameter) { isa::AppendCommand(stream_, isa::ShortCommand(code, parameter)); }

  void Wait(isa::Code code, UnfinishedWork& work, const Accesses& next) {
    if (const std::optional<int> newer = work.WaitFor(next)) Emit(code, *newer);
  }

  void NoteStart(isa::Code wait, UnfinishedWork& work, Accesses accesses) {
    if (is_serial_) return Emit(wait, 0);
    work.Start(std::move(accesses));
  }

  void GuardInput(int written_region) {
    if (written_region != target::kOutputRegion || !std::exchange(guards_input_, false)) return;
    const Accesses overwrite = {{}, {ByteSet(Span{target::kInputRegion, 0, int64_t{1} << npu_.address_bits})}};
    Wait(isa::kOpKernelWait, kernels_, overwrite);
    Wait(isa::kOpDmaWait, dmas_, overwrite);
  }

  // Waits follow the registers, so that writing those costs no time.
  void StartDma(const RegisterList& registers, Accesses accesses) {
    registers_.Write(registers, stream_);
    Wait(isa::kOpKernelWait, kernels_, accesses);
    Wait(isa::kOpDmaWait, dmas_, accesses);
    // A full queue would hold the reader here anyway, but only a wait is known to prove that a transfer has finished.
    if (const std::optional<int> newer = dmas_.MakeRoom()) Emit(isa::kOpDmaWait, *newer);
    Emit(isa::kOpDmaStart, 0);
    NoteStart(isa::kOpDmaWait, dmas_, std::move(accesses));
  }

  Status AddCopy(const CopyOperation& copy) {
    MARKEB_ASSIGN_OR_RETURN(const RegisterList registers, SetUpCopy(npu_, copy));
    GuardInput(copy.destination.region);
    if (copy.source.size_bytes > 0) StartDma(registers, {{ByteSet(copy.source)}, {ByteSet(copy.destination)}});
    return OkStatus();
  }

  Status AddIndexedCopy(const IndexedCopyOperation& copy) {
    MARKEB_ASSIGN_OR_RETURN(const std::vector<RegisterList> transfers, SetUpIndexedCopy(npu_, copy));
    GuardInput(copy.destination.region);
    for (const RegisterList& registers : transfers) {
      StartDma(registers, {{ByteSet(copy.source), ByteSet(copy.indices)}, {ByteSet(copy.destination)}});
    }
    return OkStatus();
  }

  Status AddTable(const TableOperation& load) {
    MARKEB_RETURN_IF_ERROR(CheckTable(*load.stage));
    // Not as of the next chain, which may yet need the place.
    tables_.Use(load.table, load.offset, chains_started_ - 1);
    return AddCopy({load.table, {kTableRegion, load.offset, load.table.size_bytes}});
  }

  StatusOr<TableMemory::Place> PlaceTable(const KernelOperation& op, int64_t size_bytes) const {
    if (op.table.size_bytes != size_bytes)
      return Internal("a table has %d bytes, not %d", op.table.size_bytes, size_bytes);
    const std::optional<TableMemory::Place> place = tables_.Find(op.table, chains_started_);
    if (!place) return Unsupported("the tables of a chain do not fit in %d bytes", target::kTableMemoryBytes);
    if (place->needs_load) MARKEB_RETURN_IF_ERROR(CheckTable(*op.stage));
    return *place;
  }

  Status AddKernel(const KernelOperation& op) {
    MARKEB_RETURN_IF_ERROR(CheckKernel(npu_, op));
    MARKEB_RETURN_IF_ERROR(u85::CheckLink(chain_, op));
    const int64_t table_bytes = target::TableBytes(npu_, op.stage->lookup);
    TableMemory::Place place;
    if (table_bytes > 0) {
      MARKEB_ASSIGN_OR_RETURN(place, PlaceTable(op, table_bytes));
    }
    const Hwc& block = op.blocking.block;
    if (block.h < 1 || block.w < 1 || block.c < 1) return Internal("an operation has no block");
    MARKEB_ASSIGN_OR_RETURN(KernelSetup setup, (is_u55_ ? u55::SetUpKernel : u85::SetUpKernel)(npu_, op, place.offset));
    if (chain_.empty()) {
      // The other links run with the first one's block.
      const cost::Workload geometry = GeometryOf(npu_, op);
      if (!cost::IsLegal(npu_, geometry, op.blocking)) {
        return Unsupported("a block of %dx%dx%d is not legal for this operation", block.h, block.w, block.c);
      }
      job_depth_ = cost::ChannelsPerJob(npu_, geometry, op.blocking);
    }
    if (table_bytes > 0) {
      const Span loaded = {kTableRegion, place.offset, table_bytes};
      if (place.needs_load) MARKEB_RETURN_IF_ERROR(AddCopy({op.table, loaded}));
      tables_.Use(op.table, place.offset, chains_started_);
      chain_tables_.emplace_back(loaded);
    }
    chain_.push_back(op);
    setups_.push_back(std::move(setup));
    if (!op.ofm.chain_buffer) StartChain();
    return OkStatus();
  }

  // The chain runs in step with its first operation's jobs, so a later link's block is never needed sooner than this
  // assumes.
  int ChainBlockDependency(bool destroys_tables) const {
    if (destroys_tables && previous_used_table_) return 0;
    int safe = max_block_dependency_;
    for (const KernelOperation& op : chain_) safe = block_dependency_.Before(op, job_depth_, safe);
    return safe;
  }

  void StartChain() {
    GuardInput(chain_.back().ofm.region);
    const bool chained = chain_.size() > 1;
    const bool uses_table = !chain_tables_.empty();
    const bool destroys_tables = npu_.TablesShareShram() && !uses_table;

    // BLOCKDEP protects feature maps only, so weights that a kernel wrote need a wait.
    Accesses accesses = {std::exchange(chain_tables_, {})};
    accesses.reads.reserve(8);
    for (const Span& span : chain_.front().weights) accesses.reads.emplace_back(span);
    for (const Span& span : chain_.front().scales) accesses.reads.emplace_back(span);
    const std::optional<int> kernel_wait = kernels_.WaitFor(accesses);
    for (const KernelOperation& op : chain_) AddAccesses(op, accesses);
    if (destroys_tables) {
      accesses.writes.emplace_back(Span{kTableRegion, 0, target::kTableMemoryBytes});
      tables_.Clear();
    }

    if (chained) u85::ForgetChainedState(registers_);
    registers_.Write({isa::ShortCommand(isa::kBlockDep, ChainBlockDependency(destroys_tables))}, stream_);
    for (const KernelSetup& setup : setups_) {
      registers_.Write(setup.registers, stream_);
      if (&setup == &setups_.front()) {
        if (kernel_wait) Emit(isa::kOpKernelWait, *kernel_wait);
        Wait(isa::kOpDmaWait, dmas_, accesses);
      }
      isa::AppendCommand(stream_, setup.start);
      if (chained) u85::ForgetChainedState(registers_);
    }

    NoteStart(isa::kOpKernelWait, kernels_, std::move(accesses));
    block_dependency_.Record(chain_.back(), job_depth_);
    previous_used_table_ = uses_table;
    ++chains_started_;
    chain_.clear();
    setups_.clear();
  }

  const target::Npu npu_;
  const bool is_u55_;
  const bool is_serial_;
  const int max_block_dependency_;

  Bytes stream_;
  RegisterFile registers_;
  UnfinishedWork dmas_;
  bool guards_input_;
  UnfinishedWork kernels_{kUnfinishedKernels};
  BlockDependency block_dependency_{is_u55_};
  TableMemory tables_;
  bool previous_used_table_ = false;
  int64_t chains_started_ = 0;

  // The open chain. The operations' `stage` is not used again.
  std::vector<KernelOperation> chain_;
  std::vector<KernelSetup> setups_;
  std::vector<ByteSet> chain_tables_;
  int64_t job_depth_ = 1;
};

}  // namespace

std::unique_ptr<CommandWriter> CommandWriter::Create(const target::Npu& npu, const Options& options) {
  return std::make_unique<StreamWriter>(npu, options);
}

}  // namespace markeb::lowering
