// What a verbs rail registers and pins.

#include <sys/mman.h>

#include <fstream>

#include "backends/factory/network_rails.hpp"
#include "backends/verbs/remote_key.hpp"
#include "conformance.hpp"
#include "guest.hpp"
#include "mpi_program.hpp"

namespace twinrail::test {
namespace {

using backends::RailKind;
using backends::verbs::RemoteKey;

std::uint64_t pinned_bytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmPin:") {}
  std::uint64_t kibibytes = 0;
  status >> kibibytes;
  return 1024 * kibibytes;
}

/// Puts from the first half of two buffers' worth of memory to the second, which `renew` changes before each
/// round. Returns how many registrations the target's rail has made.
std::uint64_t put_in_rounds(int mapping,
                            const std::function<void(RealRig&, std::byte*, std::size_t)>& renew) {
  constexpr std::size_t size = 65536;
  RealRig rig({RailKind::verbs});
  auto* memory = static_cast<std::byte*>(
      mmap(nullptr, 2 * size, PROT_READ | PROT_WRITE, mapping | MAP_ANONYMOUS, -1, 0));
  const core::Bytes target{memory + size, size};
  const Data header = pattern(56, 0);
  for (std::size_t round = 0; round < 3; ++round) {
    renew(rig, memory, 2 * size);
    std::ranges::copy(pattern(size, round), memory);
    const core::Key key = rig.rail(1).expose(0, target, core::Access::write);
    rig.post(0, [&] {
      return rig.rail(0).try_put({1, view(header), {memory, size}},
                                 {key, reinterpret_cast<std::uintptr_t>(target.data)});
    });
    rig.until([&] { return rig.heard(1).frames.size() > round && rig.heard(0).sent.size() > round; });
    EXPECT(Data(target.data, target.data + size) == pattern(size, round));
    rig.rail(1).release(key);
  }
  return rig.real_rail(1).counters().registrations;
}

void map_again(RealRig& /*rig*/, std::byte* memory, std::size_t size) {
  EXPECT(mmap(memory, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
         memory);
}

} // namespace

TEST_CASE("verbs: registrations are reused" * doctest::test_suite("brief")) {
  const Result result =
      passing(run_text(R"({"workload": {"pattern": "stream", "size": "100KiB", "count": 100, "window": 2}})",
                       {}, Backend::verbs));
  CHECK(result.counters.puts == 200);
  CHECK(result.rails[0].registrations > 0);
  CHECK(result.rails[0].registrations <= 10);
}

TEST_CASE("verbs: new pages at an old address are never reached through the old registration" *
          doctest::test_suite("brief")) {
  check_apart([] {
    EXPECT(put_in_rounds(MAP_PRIVATE, [](RealRig& /*rig*/, std::byte* /*memory*/, std::size_t /*size*/) {}) ==
           1);
    EXPECT(put_in_rounds(MAP_PRIVATE, map_again) == 3);
    EXPECT(put_in_rounds(MAP_PRIVATE, [](RealRig& /*rig*/, std::byte* memory, std::size_t size) {
             // Only the last page, which a look at the first would miss.
             madvise(memory + size - 4096, 4096, MADV_DONTNEED);
           }) == 3);
    EXPECT(put_in_rounds(MAP_PRIVATE, [](RealRig& rig, std::byte* memory, std::size_t size) {
             void* elsewhere = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
             EXPECT(mremap(memory, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere) == elsewhere);
             map_again(rig, memory, size);
           }) == 3);
    // Another process could punch a hole in shared memory, and nobody would be told.
    EXPECT(put_in_rounds(MAP_SHARED, [](RealRig& /*rig*/, std::byte* /*memory*/, std::size_t /*size*/) {}) ==
           3);
    EXPECT(put_in_rounds(MAP_PRIVATE, [](RealRig& rig, std::byte* memory, std::size_t size) {
             for (const core::Rank rank : {0, 1}) rig.rail(rank).on_freeing({memory, size});
             map_again(rig, memory, size);
             for (const core::Rank rank : {0, 1}) rig.rail(rank).on_allocated({memory, size});
           }) == 3);
  });
}

TEST_CASE("verbs: an MPI program's buffer is registered once, and anew when its pages change") {
  const MpiProgram program("tests/mpi/cases.c");
  // Without checksums, nothing would repair what a stale registration spoils.
  constexpr std::string_view scenario = R"({"protocol": {"checksum": false, "transfer": "alternate"}})";
  const auto reused = program.run(scenario, "reuse", "run --backend verbs");
  CHECK_MESSAGE(reused.status == 0, reused.out, reused.err);
  CHECK(reused.result["counters"]["puts"] > 3000);
  CHECK(reused.result["rails"][0]["registrations"] == 4);
  const auto remapped = program.run(scenario, "remap", "run --backend verbs");
  CHECK_MESSAGE(remapped.status == 0, remapped.out, remapped.err);
  CHECK(remapped.result["rails"][0]["registrations"] == 6 * 4);
}

TEST_CASE("verbs: a late write misses even if the adapter has issued its key again" *
          doctest::test_suite("brief")) {
  check_apart([] {
    RealRig rig({RailKind::verbs});
    Data target(4096);
    RemoteKey late = RemoteKey::of(rig.rail(1).expose(0, view(target), core::Access::write));
    rig.rail(1).revoke(late.key());
    // Soft-RoCE does not do that by itself.
    late.of_adapter = RemoteKey::of(rig.rail(1).expose(0, view(target), core::Access::write)).of_adapter;
    const Data bytes = pattern(target.size(), 1);
    rig.post(0, [&] {
      return rig.rail(0).try_put({1, view(bytes).slice(0, 56), view(bytes)},
                                 {late.key(), reinterpret_cast<std::uintptr_t>(target.data())});
    });
    rig.until([&] { return !rig.heard(0).failures.empty(); });
    EXPECT(target == Data(target.size()));
  });
  for (const std::uint64_t start : {RemoteKey::largest_range - 1, 2 * RemoteKey::largest_range - 1}) {
    const RemoteKey key = RemoteKey::for_region(start, 5);
    CHECK(key.translate(start + 4096) == key.translate(start) + 4096);
  }
}

TEST_CASE("verbs: sixteen peers pin at most 16 MiB, and each further one 256 KiB" *
          doctest::test_suite("brief")) {
  const auto scenario = scenarios::parse_scenario(R"({"workload": {"pattern": "pingpong"}})");
  const backends::conformance::Subject subject{.kind = RailKind::verbs,
                                               .needs = scenario.needs_of(scenario.rails[0])};
  const auto pinned_with = [&](core::Rank peers) {
    const backends::JobBoard board({peers + 1, 1});
    const auto rail = open_network_rail(RailKind::verbs, board, subject.config_for(0));
    const Data bytes(subject.needs.buffer_payload);
    for (core::Rank peer = 1; peer <= peers; ++peer) {
      // Its own address will do, since a connection has all its memory before anybody answers.
      board.seat(peer).addresses = board.seat(0).addresses;
      rail->try_send({peer, view(bytes).slice(0, 44), view(bytes)});
      if (peer <= static_cast<core::Rank>(subject.needs.rings)) CHECK(rail->make_ring(peer) != 0);
    }
    return pinned_bytes();
  };
  const std::uint64_t sixteen = pinned_with(16);
  const std::uint64_t further = (pinned_with(200) - sixteen) / 184;
  MESSAGE("16 peers pin ", sixteen >> 10U, " KiB, and each further one ", further >> 10U, " KiB");
  CHECK((sixteen > 8U << 20U && sixteen <= 16U << 20U));
  CHECK((further > 128U << 10U && further <= 256U << 10U));
}

} // namespace twinrail::test
