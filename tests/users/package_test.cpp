// Each way to get twinrail, tried outside the checkout.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "shell.hpp"

namespace twinrail::test {
namespace {

/// Runs commands in a folder of its own, with $source and $binary for the checkout and its build.
class Elsewhere {
public:
  std::string run(const std::string& commands) const {
    const Finished finished = run_shell(R"(set -eo pipefail; cd "$1"; source=$2 binary=$3; )" + commands,
                                        {scratch_ / "", source_path(""), TWINRAIL_BINARY_DIR});
    REQUIRE_MESSAGE(finished.status == 0, commands, "\n", finished.out, finished.err);
    return finished.out;
  }

  nlohmann::json result_of(const std::string& command) const {
    return nlohmann::json::parse(run(command + " --json"));
  }

private:
  Scratch scratch_;
};

/// The project has been copied to `project`, and built in `built`.
void check_halo(const Elsewhere& folder) {
  const auto in_tree = folder.result_of(R"("$binary/examples/halo" run project/halo.json)");
  const auto faulty = folder.result_of("built/halo run project/halo_faults.json");
  const auto real = folder.result_of("built/halo run project/halo.json --backend shm");
  CHECK(in_tree["answers"][0] > 0);
  CHECK(faulty["answers"] == in_tree["answers"]);
  CHECK(real["answers"] == in_tree["answers"]);
  CHECK(faulty["counters"]["failovers"] > 0);
  CHECK(real["backend"] == "shm");
  CHECK(real["rails"][1]["payload_bytes"] > 0);
}

constexpr const char* install = R"(cmake --install "$binary" --prefix first; mv first prefix
                                   cp -r prefix/share/twinrail/examples project; )";

} // namespace

TEST_CASE("package: the example project builds through find_package") {
  const Elsewhere folder;
  folder.run(std::string(install) + R"(cmake -S project -B built -G Ninja -DCMAKE_PREFIX_PATH="$PWD/prefix"
                                       cmake --build built --target halo)");
  check_halo(folder);
}

TEST_CASE("package: the example plug-in builds against the installed headers, and works with each command") {
  const Elsewhere folder;
  folder.run(std::string(install) + R"(cmake -S project -B built -G Ninja -DCMAKE_PREFIX_PATH="$PWD/prefix"
                                       cmake --build built --target policies; mpicc -o gather project/gather.c)");
  const auto command = [](const std::string& words) {
    return "prefix/bin/twinrail --plugin built/libpolicies.so " + words;
  };
  const auto simulated = folder.result_of(command("run project/policies.json --record traces/sim.trace"));
  const auto real =
      folder.result_of(command("run project/policies.json --backend udp --record traces/udp.trace"));
  CHECK(real["digest"] == simulated["digest"]);
  CHECK(simulated["rails"][0]["drops"] == 0);
  CHECK(folder.result_of(command("run project/policies.json --set protocol=null"))["rails"][0]["drops"] >
        1000);

  folder.run(
      command("sweep project/policies.json --vary protocol.arguments.swift.queueing=5us,100us --out swept"));
  const auto swept = nlohmann::json::parse(folder.run("cat swept/result.json"));
  CHECK(swept["points"][0]["mean"][0] != swept["points"][1]["mean"][0]);

  for (const std::string backend : {"sim", "udp"}) {
    CHECK(folder.run(command(fmt::format("run project/policies.json --set ranks=3 --record "
                                         "traces/mpi-{0}.trace --backend {0} -- ./gather </dev/null",
                                         backend))) == Containing{"all blocks are right"});
    // Only a control that sets a window makes its frames ask for an ack at once.
    CHECK(folder.run("prefix/bin/twinrail trace traces/mpi-" + backend + ".trace --kind rendezvous") ==
          Containing{"ack_now"});
  }
  CHECK(folder.run(command("replay traces | grep -c 'replayed exactly'")) == "4\n");

  const auto complaint = [&](const std::string& words) {
    return folder.run("prefix/bin/twinrail " + words + " 2>&1 || echo status $?");
  };
  CHECK(complaint("replay traces/sim.trace") == Containing{"or give its --plugin\nstatus 2"});
  CHECK(complaint("schema --plugin missing.so") == Containing{"no such file"});
  CHECK(complaint("schema --plugin project/halo.json") == Containing{"cannot be loaded"});
  CHECK(complaint("schema --plugin $(find prefix -name libtwinrail.so)") == Containing{"it is no plug-in"});
  folder.run("cp built/libpolicies.so copy.so");
  CHECK(complaint("schema --plugin copy.so --plugin=built/libpolicies.so") ==
        Containing{"that name is taken"});
  CHECK(complaint("params swift --plugin copy.so") == Containing{"protocol.arguments.swift.gain = 0.8"});
}

TEST_CASE("package: the example builds through pkg-config, and each public header by itself") {
  const Elsewhere folder;
  folder.run(std::string(install) + R"sh(
      export PKG_CONFIG_PATH=$(dirname "$(find "$PWD/prefix" -name twinrail.pc)")
      eval "flags=($(pkg-config --cflags --libs twinrail))"
      mkdir built
      c++ -std=c++20 project/halo.cpp -o built/halo "${flags[@]}" -Wl,-rpath,"$PKG_CONFIG_PATH/.."
      for header in prefix/include/twinrail/*; do
        echo "#include <${header#prefix/include/}>" |
          c++ -std=c++20 -Wall -Wextra -Wconversion -Werror -fsyntax-only -I prefix/include -x c++ -
      done)sh");
  CHECK(folder.run(R"sh(printf '%s\n' '#include <twinrail/twinrail.hpp>' \
      'void f(twinrail::Process& self) { self.wait(self.start_receive(0, 0, std::string(9, 0))); }' |
      c++ -std=c++20 -fsyntax-only -I prefix/include -x c++ - 2>&1 || true)sh") ==
        Containing{"cannot receive into a temporary"});
  check_halo(folder);
}

// This is also the build with a recent Clang, without the optional parts, and with each file compiled by
// itself.
TEST_CASE("package: the example project builds through FetchContent from a git URL") {
  const Elsewhere folder;
  folder.run(R"(mkdir origin; tar -C "$source" --exclude=./build --exclude=./.git -c . | tar -C origin -x
      git -C origin init -q -b main; git -C origin add -A
      git -C origin -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -q -m "All"
      cp -r origin/examples project
      cmake -S project -B built -G Ninja -DTWINRAIL_GIT="file://$PWD/origin" -DCMAKE_CXX_COMPILER=clang++-19 \
        -DCMAKE_COMPILE_WARNING_AS_ERROR=ON -DTWINRAIL_UNITY=OFF \
        -DTWINRAIL_{VERBS,SCTP,OFI,PMIX}=OFF
      cmake --build built --target halo --parallel 2)");
  check_halo(folder);
  CHECK(folder.run("built/halo run project/halo.json --backend ofi 2>&1 || echo status $?") ==
        Containing{"status 3"});
}

TEST_CASE("package: the .deb names its dependencies, and what it holds works") {
  const Elsewhere folder;
  const std::string depends = folder.run(R"(cpack --config "$binary/CPackConfig.cmake" -B packed >&2
      dpkg-deb --extract packed/twinrail_*.deb root; dpkg-deb --field packed/twinrail_*.deb Depends)");
  for (const char* package : {"libsimgrid", "libfabric1", "libibverbs1", "libisal2", "libpmix"})
    CHECK(depends == Containing{package});

  const std::string run = "root/usr/bin/twinrail run root/usr/share/twinrail/scenarios/examples/lossy.json";
  CHECK(folder.result_of(run)["digest"] == folder.result_of(run + " --backend shm")["digest"]);
  // As root it runs as nobody, and in a folder whose name the loader's lists would split.
  CHECK(folder.run(
            R"(mpicc -o race root/usr/share/twinrail/examples/race.c; echo {} >job.json; cp -r root 'a root'
      chmod -R a+rX .; as_user=(); ((EUID > 0)) || as_user=(setpriv --reuid 65534 --regid 65534 --clear-groups)
      for backend in sim shm; do
        HOME=$PWD "${as_user[@]}" 'a root/usr/bin/twinrail' run job.json --backend $backend -- ./race </dev/null | grep sums
      done)") == "all sums are right\nall sums are right\n");
  CHECK(folder.run("ldd root/usr/bin/twinrail") == Containing{"root/usr/bin/../lib"});
  CHECK(folder.run("cat root/usr/share/twinrail/scenario.schema.json") ==
        folder.run("root/usr/bin/twinrail schema"));
  CHECK(folder.run("root/usr/bin/twinrail --version") ==
        "twinrail " + folder.run("dpkg-deb --field packed/twinrail_*.deb Version"));

  const std::string manual = folder.run("man --warnings -l root/usr/share/man/man1/twinrail.1* 2>&1");
  CHECK(manual.starts_with("TWINRAIL(1)"));
  for (const char* part : {"twinrail sweep [OPTIONS] SCENARIO", "--vary KEY=LIST", "EXIT STATUS"})
    CHECK(manual == Containing{part});

  const auto completions = [&](const std::string& line) {
    return folder.run("set +e; . root/usr/share/bash-completion/completions/twinrail; COMP_WORDS=(twinrail " +
                      line +
                      R"sh(); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
                      _twinrail root/usr/bin/twinrail "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
                      echo "${COMPREPLY[*]}")sh");
  };
  CHECK(completions("re") == "replay report\n");
  CHECK(completions("sweep --se") == "--seeds --set --seed\n");
  CHECK(completions("run --backend s") == "shm sctp sim\n");
  CHECK(completions("run --set protocol.eager") == "protocol.eager_limit=\n");
  CHECK(completions("run scen") == "\n");
}

} // namespace twinrail::test
