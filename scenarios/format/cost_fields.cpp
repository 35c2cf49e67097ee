#include "scenarios/format/cost_fields.hpp"

#include "scenarios/workloads/program.hpp"

namespace twinrail::scenarios {
namespace {

using models::Curve;
using models::FrameCosts;
using models::SizedCosts;

Codec<Curve> curve_codec() {
  const auto bytes = size<std::uint64_t>(0, largest_message);
  const auto time = duration();
  const auto read = [=](const Node& node, Curve& curve) {
    require_list(node);
    curve.points.assign(node.json().size(), {});
    for (std::size_t i = 0; i < curve.points.size(); ++i) {
      const Node pair = node[i];
      if (!pair.json().is_array() || pair.json().size() != 2)
        pair.fail(R"(expected a size and a time, as in ["4KiB", "250ns"])");
      bytes.read(pair[std::size_t{0}], curve.points[i].size);
      time.read(pair[1], curve.points[i].time);
      if (curve.points[i].time > std::chrono::minutes(1)) pair.fail("is more than a minute; lower it");
      if (i > 0 && curve.points[i].size <= curve.points[i - 1].size)
        pair.fail("is no larger than the size before; sort the points");
    }
  };
  const auto write = [=](const Curve& curve) {
    Json points;
    for (const Curve::Point& point : curve.points)
      points.push_back(Json::array({bytes.write(point.size), time.write(point.time)}));
    return points;
  };
  return {read,
          write,
          {{"type", "array"},
           {"items", {{"type", "array"}, {"minItems", 2}, {"maxItems", 2}}},
           {"x-values", "a list, each [SIZE, TIME]"}}};
}

} // namespace

Codec<SizedCosts> costs_codec() {
  const Codec<FrameCosts> frames =
      Table<FrameCosts>()
          .add("delay", &FrameCosts::delay, curve_codec(), "Is added to a frame's way")
          .add("gap", &FrameCosts::gap, curve_codec(), "Passes before the rank's next frame may leave")
          .add("processor", &FrameCosts::processor, curve_codec(),
               "Occupies each end while the frame travels")
          .codec();
  return unless_empty(
      Table<SizedCosts>()
          .add("copied", &SizedCosts::copied, unless_empty(frames), "By the bytes that travel in a frame")
          .add("direct", &SizedCosts::direct, unless_empty(frames), "By the bytes of a get or put")
          .add("ring", &SizedCosts::ring, unless_empty(frames),
               "In place of copied, for a frame that is written to a ring")
          .add("copied_checksum", &SizedCosts::copied_checksum, unless_empty(frames),
               "Are added to copied and ring while checksums are on")
          .add("direct_checksum", &SizedCosts::direct_checksum, unless_empty(frames),
               "Are added to direct while checksums are on")
          .codec());
}

} // namespace twinrail::scenarios
