// The CSV files and the debug database.
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "report/formats.h"
#include "report/text.h"
#include "support/format.h"

namespace markeb::report {
namespace {

// In the order of target::MemoryKind.
constexpr int kAreaCount = 4;
constexpr const char* kAreaColumns[] = {"sram", "dram", "on_chip_flash", "off_chip_flash"};
constexpr const char* kAreaTitles[] = {"SRAM", "DRAM", "On-chip Flash", "Off-chip Flash"};

// A header line and one line of values.
class CsvRecord {
 public:
  void Text(const std::string& column, const std::string& value) { Add(column, CsvCell(value)); }
  void Integer(const std::string& column, int64_t value) { Add(column, std::to_string(value)); }
  // Always with a point or an exponent, so that readers take the column for a real.
  void Real(const std::string& column, double value) {
    const std::string text = safe::StrFormat("%.15g", value);
    Add(column, text.find_first_of(".e") == std::string::npos ? text + ".0" : text);
  }
  std::string Finish() const { return header_ + "\r\n" + values_ + "\r\n"; }

 private:
  void Add(const std::string& column, const std::string& cell) {
    const char* separator = header_.empty() ? "" : ",";
    absl::StrAppend(&header_, separator, column);
    absl::StrAppend(&values_, separator, cell);
  }

  std::string header_;
  std::string values_;
};

struct Area {
  double bytes_per_cycle = 0;
  int64_t used_bytes = 0;
  sim::PortTraffic traffic;
};

// Vela files constants that are in SRAM under on-chip flash.
int AreaOfRegion(const target::Target& target, int region) {
  const target::MemoryKind kind = target.memories[target.PortOf(region)].kind;
  const bool as_flash = region == target::kConstantRegion && kind == target::MemoryKind::kSram;
  return static_cast<int>(as_flash ? target::MemoryKind::kOnChipFlash : kind);
}

void Accumulate(sim::PortTraffic& sum, const sim::PortTraffic& traffic) {
  sum.busy_cycles += traffic.busy_cycles;
  sum.map_read_bytes += traffic.map_read_bytes;
  sum.map_write_bytes += traffic.map_write_bytes;
  sum.weight_read_bytes += traffic.weight_read_bytes;
  sum.weight_write_bytes += traffic.weight_write_bytes;
  sum.command_bytes += traffic.command_bytes;
}

std::array<Area, kAreaCount> AreasOf(const Report& report) {
  const target::Target& target = *report.target;
  std::array<Area, kAreaCount> areas;
  for (Area& area : areas) area.bytes_per_cycle = target.npu.port_bytes;
  for (int port : {1, 0}) {
    Area& area = areas[static_cast<int>(target.memories[port].kind)];
    area.bytes_per_cycle = target.memories[port].bytes_per_cycle;
    for (const Segment& segment : report.segments) Accumulate(area.traffic, segment.ports[port]);
  }
  for (int region = 0; region < std::ssize(report.region_bytes); ++region) {
    Area& area = areas[AreaOfRegion(target, region)];
    area.used_bytes += report.region_bytes[region];
    area.bytes_per_cycle = target.memories[target.PortOf(region)].bytes_per_cycle;
  }
  areas[AreaOfRegion(target, target::kArenaRegion)].used_bytes += report.state_bytes + report.fast_fallback_bytes;
  return areas;
}

void AddTraffic(CsvRecord& record, const std::string& area, const sim::PortTraffic& traffic) {
  record.Integer(area + "_feature_map_read_bytes", traffic.map_read_bytes);
  record.Integer(area + "_feature_map_write_bytes", traffic.map_write_bytes);
  record.Integer(area + "_weight_read_bytes", traffic.weight_read_bytes);
  record.Integer(area + "_weight_write_bytes", traffic.weight_write_bytes);
  record.Integer(area + "_total_bytes", traffic.map_read_bytes + traffic.map_write_bytes + traffic.weight_read_bytes +
                                            traffic.weight_write_bytes + traffic.command_bytes);
}

// "Ethos_U55_128".
std::string AcceleratorTitle(const target::Npu& npu) {
  return absl::StrReplaceAll(npu.name, {{"ethos-u", "Ethos_U"}, {"-", "_"}});
}

// The debug database's columns from "operator" to "ofm_d".
std::string OperatorCells(const Operator& op) {
  const auto from_end = [&](int n) { return n <= std::ssize(op.output_shape) ? op.output_shape.end()[-n] : 1; };
  std::string kind = op.kind;
  // A custom code must not end the cell or the CDATA section.
  for (char& c : kind) c = absl::ascii_isalnum(c) ? c : '_';
  return safe::StrFormat("\"%s\",%d,%d,%d,%d,%d", kind, op.kernel.w, op.kernel.h, from_end(2), from_end(3),
                         from_end(1));
}

std::string DebugTable(const char* name, const char* columns, const std::string& rows) {
  return safe::StrFormat("<table name=\"%s\">\n<![CDATA[\n%s\n%s]]>\n</table>\n", name, columns, rows);
}

}  // namespace

std::string ToSummaryCsv(const Report& report) {
  const target::Target& target = *report.target;
  const Plan& plan = *report.plan;
  const std::array<Area, kAreaCount> areas = AreasOf(report);
  const double rate = report.TotalSeconds() > 0 ? 1 / report.TotalSeconds() : 0;
  const int64_t cache_bytes = target.arena_cache_size.value_or(int64_t{1} << target.npu.address_bits);
  int64_t passes = std::ssize(plan.timeline);
  for (const schedule::CascadeSummary& cascade : plan.cascades) passes -= cascade.time.size() - 1;

  CsvRecord record;
  record.Text("experiment", "default");
  record.Text("network", report.name);
  record.Text("accelerator_configuration", AcceleratorTitle(target.npu));
  record.Text("system_config", target.system_config);
  record.Text("memory_mode", target.memory_mode);
  record.Real("core_clock", target.clock_hz);
  record.Real("arena_cache_size", static_cast<double>(cache_bytes) / 1024);
  for (int i = 0; i < kAreaCount; ++i) {
    record.Real(absl::StrCat(kAreaColumns[i], "_bandwidth"),
                std::ldexp(areas[i].bytes_per_cycle * target.clock_hz, -30));
  }
  record.Text("weights_storage_area", kAreaTitles[AreaOfRegion(target, target::kConstantRegion)]);
  record.Text("feature_map_storage_area", kAreaTitles[AreaOfRegion(target, target::kArenaRegion)]);
  record.Real("inferences_per_second", rate);
  record.Integer("batch_size", 1);
  record.Real("inference_time", report.TotalSeconds());
  record.Integer("passes_before_fusing", std::ssize(plan.timeline));
  record.Integer("passes_after_fusing", passes);
  for (int i = 0; i < kAreaCount; ++i) {
    record.Real(absl::StrCat(kAreaColumns[i], "_memory_used"), static_cast<double>(areas[i].used_bytes) / 1024);
  }
  record.Integer("total_original_weights", plan.raw_weight_bytes);
  record.Integer("total_npu_encoded_weights", plan.encoded_weight_bytes);
  for (int i = 0; i < kAreaCount; ++i) AddTraffic(record, kAreaColumns[i], areas[i].traffic);
  record.Integer("nn_macs", plan.macs);
  record.Real("nn_tops", 2 * static_cast<double>(plan.macs) * rate / 1e12);
  record.Integer("cycles_npu", report.Sum(&Segment::compute_cycles));
  for (int i = 0; i < kAreaCount; ++i) {
    record.Integer(absl::StrCat("cycles_", kAreaColumns[i], "_access"), areas[i].traffic.busy_cycles);
  }
  record.Integer("cycles_total", report.Cycles());
  return record.Finish();
}

std::string ToLayerCsv(const Report& report) {
  std::string csv = "subgraph,index,kind,name,placement,cycles,bound,reason,cpu_cycles\r\n";
  for (const Operator& op : report.operators) {
    safe::StrAppendFormat(&csv, "%d,%d,%s,%s,%s,%s,%s,%s,%s\r\n", op.subgraph, op.index, CsvCell(op.kind),
                          CsvCell(op.name), NameOf(op.placement),
                          op.placement == Placement::kNpu ? std::to_string(op.cycles) : "", report.BoundOf(op),
                          CsvCell(op.reason), op.placement == Placement::kCpu ? std::to_string(op.cpu_cycles) : "");
  }
  return csv;
}

std::string ToDebugDatabase(const Report& report) {
  // Ids count from 1. Each source operator is its own optimised one.
  std::string source;
  std::string optimised;
  for (int i = 0; i < std::ssize(report.operators); ++i) {
    const std::string cells = OperatorCells(report.operators[i]);
    safe::StrAppendFormat(&source, "%d,%s,%d\n", i + 1, cells, report.operators[i].index);
    safe::StrAppendFormat(&optimised, "%d,%d,%s\n", i + 1, i + 1, cells);
  }
  std::string streams;
  std::string queue;
  for (int i = 0; i < std::ssize(report.segments); ++i) {
    safe::StrAppendFormat(&streams, "%d\n", i + 1);
    for (const Launch& launch : report.segments[i].launches) {
      if (launch.op < 0) continue;
      safe::StrAppendFormat(&queue, "%d,%d,%d,%d\n", launch.offset, i + 1, launch.op + 1, launch.op + 1);
    }
  }
  return absl::StrCat(
      "<?xml version='1.0' encoding='UTF-8'?>\n<debug source=\"", EscapeMarkup(report.name), "\">\n",
      DebugTable("cmdstream", R"("id")", streams),
      DebugTable("queue", R"("offset","cmdstream_id","optimised_id","scheduled_id")", queue),
      DebugTable("optimised", R"("id","source_id","operator","kernel_w","kernel_h","ofm_w","ofm_h","ofm_d")",
                 optimised),
      DebugTable("source", R"("id","operator","kernel_w","kernel_h","ofm_w","ofm_h","ofm_d","ext_key")", source),
      "</debug>\n");
}

}  // namespace markeb::report
