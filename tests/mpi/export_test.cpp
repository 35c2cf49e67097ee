// What `export` writes, as the Open MPI that MPIRUN names reads it.

#include "mpi_program.hpp"

namespace twinrail::test {
namespace {

constexpr std::string_view exporting =
    R"sh(mpirun=$(command -v "${MPIRUN:-mpirun}"); ompi_info=${mpirun%/*}/ompi_info
    version=$("$ompi_info" --version | sed -nE 's/^Open MPI v([0-9]+).*/\1/p')
    echo '{"ranks": 4, "ranks_per_node": 2, "workload": {"pattern": "pingpong"}}' >job.json
    "$binary" export job.json --format mca --open-mpi "$version" "$@" >exported.conf || exit
    export OMPI_MCA_mca_base_param_files=$PWD/exported.conf OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    )sh";

} // namespace

TEST_CASE("export: ompi_info has every parameter from the file" * doctest::test_suite("Open MPI")) {
  const MpiProgram program("tests/mpi/eager_limit.c");
  for (const char* rail : {R"(rails=[{"verbs": {"shared_receive_buffers": 512, "gid_index": 1}}])",
                           R"(rails=[{"kind": "ofi"}])"}) {
    const Finished finished = program.shell(std::string(exporting) + R"sh(
        "$ompi_info" --all --parsable >known
        for name in $(sed -n 's/^\([a-z0-9_]*\) = .*/\1/p' exported.conf); do
          grep -q ":$name:source:.*file" known && echo -n . || echo "$name is unknown"
        done)sh",
                                            {"--set", rail, "--set", "protocol.single_copy=false"});
    CHECK_MESSAGE(finished.out.starts_with("........"), finished.err);
    CHECK_MESSAGE(finished.out.find_first_not_of('.') == std::string::npos, finished.out);
  }
}

TEST_CASE("export: under mpirun the eager limit is the scenario's, to the byte" *
          doctest::test_suite("Open MPI")) {
  const MpiProgram program("tests/mpi/eager_limit.c");
  const auto limit_with = [&](const std::string& options, const std::string& setting) {
    const Finished finished = program.shell(
        std::string(exporting) + R"(timeout 60 "$mpirun" -n 2 --oversubscribe )" + options + " ./program",
        {"--set", "rails.net.kind=ofi", "--set", setting});
    CHECK_MESSAGE(finished.status == 0, finished.err);
    return finished.out;
  };
  CHECK(limit_with("", "protocol.eager_limit=3000") == "3000\n");
  CHECK(limit_with("", "protocol.eager_limit=100kB") == "100000\n");
  CHECK(limit_with("--mca btl self,tcp --mca btl_tcp_if_include lo", "protocol.eager_limit=5000") ==
        "5000\n");
}

} // namespace twinrail::test
