#include "packing/homes.h"

namespace markeb::packing {
namespace {

// Measures how far apart two values are by the bytes that are computed between them.
class Distances {
 public:
  Distances(const ir::Graph& graph, const Segmentation& cut) : graph_(graph), bytes_until_(graph.values.size()) {
    int64_t bytes = 0;
    for (const auto& nodes : cut.nodes) {
      for (const ir::NodeId id : nodes) {
        const ir::Node& node = graph.node(id);
        const bool view = ir::IsView(node.op);
        for (const ir::ValueId result : node.results) {
          if (!view) bytes += graph.type(result).SizeBytes();
          bytes_until_[result.index] = view ? bytes_until_[node.operands[0].index] : bytes;
        }
      }
    }
  }

  // Making the piece in place would keep all of `whole` alive while several times its size is computed.
  bool IsDistant(ir::ValueId piece, ir::ValueId whole) const {
    return bytes_until_[whole.index] - bytes_until_[piece.index] > 3 * graph_.type(whole).SizeBytes();
  }

 private:
  const ir::Graph& graph_;
  std::vector<int64_t> bytes_until_;
};

bool CanMoveInto(const ir::Graph& graph, const Segmentation& cut, ir::ValueId piece, ir::ValueId whole) {
  // The indexed DMA writes dense rows only.
  return !cut.declared[piece.index] && cut.segment_of[piece.index] == cut.segment_of[whole.index] &&
         graph.Producer<ir::Gather>(piece) == nullptr && graph.Producer<ir::Scatter>(piece) == nullptr;
}

}  // namespace

StorageId AddStorage(const ir::Graph& graph, ir::ValueId value, std::vector<Storage>& storages) {
  storages.push_back({.value = value, .type = graph.type(value), .size_bytes = graph.type(value).SizeBytes()});
  return {static_cast<int32_t>(storages.size() - 1)};
}

std::vector<std::optional<Strided>> FindHomes(const ir::Graph& graph, const Segmentation& cut, bool copy_distant_pieces,
                                              std::vector<Storage>& storages) {
  const Distances distances(graph, cut);
  std::vector<std::optional<Strided>> homes(graph.values.size());
  const auto offer = [&](ir::ValueId piece, ir::ValueId whole, std::optional<Strided> place) {
    if (homes[piece.index] || !place || !HasContiguousChannels(*place)) return;
    if (CanMoveInto(graph, cut, piece, whole)) homes[piece.index] = std::move(place);
  };
  for (const auto& nodes : cut.nodes) {
    for (auto id = nodes.rbegin(); id != nodes.rend(); ++id) {
      const ir::Node& node = graph.node(*id);
      if (node.results.size() != 1) continue;
      const ir::ValueId whole = node.results[0];
      std::optional<Strided>& home = homes[whole.index];
      if (const auto* concat = std::get_if<ir::Concat>(&node.op)) {
        if (!home) home = Dense(AddStorage(graph, whole, storages), graph.type(whole));
        for (size_t i = 0; i < node.operands.size(); ++i) {
          const ir::ValueId piece = node.operands[i];
          if (copy_distant_pieces && distances.IsDistant(piece, whole)) continue;
          offer(piece, whole, Sliced(*home, concat->places[i], graph.type(piece).shape));
        }
      } else if (home && std::holds_alternative<ir::Reshape>(node.op)) {
        offer(node.operands[0], whole, Reshaped(*home, graph.type(node.operands[0]).shape));
      }
    }
  }
  return homes;
}

bool HasDistantPieces(const ir::Graph& graph, const Segmentation& cut) {
  const Distances distances(graph, cut);
  for (const ir::Node& node : graph.nodes) {
    if (!std::holds_alternative<ir::Concat>(node.op)) continue;
    for (const ir::ValueId piece : node.operands) {
      if (CanMoveInto(graph, cut, piece, node.results[0]) && distances.IsDistant(piece, node.results[0])) return true;
    }
  }
  return false;
}

}  // namespace markeb::packing
