// Wraps the functions of any MPI without its header. A wrapper passes on 13 words, the most that a function
// of MPI takes. On x86-64 and AArch64 it does no harm to pass more than a function expects. Fortran's
// bindings call the PMPI_ names, so both are defined.

#include "mpi/rank/rank.hpp"
#include "mpi/shim/mpi_library.hpp"

namespace twinrail::mpi {
namespace {

using Word = std::uintptr_t;
using Words = std::array<Word, 13>;

template <MpiFunction Function> int call_mpi(const Words& words) {
  using Wrapped = int (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);
  static const auto wrapped =
      reinterpret_cast<Wrapped>(find_mpi_function(("P" + std::string(name_of(Function))).c_str()));
  return std::apply(wrapped, words);
}

/// Marks the time inside an MPI function. A process that twinrail has not started is left alone.
class InsideMpi {
public:
  explicit InsideMpi(MpiFunction function) : rank(Rank::find()) {
    if (rank != nullptr) rank->enter(function);
  }
  InsideMpi(const InsideMpi&) = delete;
  InsideMpi& operator=(const InsideMpi&) = delete;
  ~InsideMpi() {
    if (rank != nullptr) rank->leave();
  }

  Rank* const rank;
};

template <MpiFunction Function> int wrap(const Words& words) {
  const InsideMpi inside(Function);
  return call_mpi<Function>(words);
}

template <class... Arguments> int call_by_name(const char* name, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(find_mpi_function(name))(arguments...);
}

/// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, newest first, and the program's callbacks
/// may communicate. So a rank has finished only when this oldest attribute goes.
void await_finalize() {
  const auto copy = [](Word, int, void*, void*, void*, int* is_copied) { return *is_copied = 0; };
  const auto erase = [](Word, int, void*, void*) {
    Rank::known()->before_finalize(is_open_mpi());
    return 0;
  };
  int key = 0;
  call_by_name("PMPI_Comm_create_keyval", +copy, +erase, &key, nullptr);
  call_by_name("PMPI_Comm_set_attr", comm_self(), key, nullptr);
}

/// Under another MPI's launcher each process takes itself for the whole job, and would pass without a
/// message.
void require_whole_job(Rank& rank) {
  int size = 0;
  call_by_name("PMPI_Comm_size", comm_world(), &size);
  if (size == rank.ranks()) return;
  rank.end("is in an MPI_COMM_WORLD of " + std::to_string(size) + ", not " + std::to_string(rank.ranks()) +
           "; name the launcher of " + mpi_version() + " with --mpirun");
}

template <MpiFunction Function> int wrap_init(Words words) {
  static thread_local bool is_in_init = false;
  const InsideMpi inside(Function);
  // MPICH's MPI_Init calls its MPI_Init_thread.
  if (inside.rank == nullptr || is_in_init) return call_mpi<Function>(words);

  // A thread that is blocked holds its rank's turn, so no other thread of it could send meanwhile.
  constexpr int serialized = 2;
  constexpr int multiple = 3;
  if (Function == MpiFunction::Init_thread && inside.rank->is_simulated() &&
      static_cast<int>(words[2]) == multiple)
    words[2] = serialized;

  if (mpi_lacks_libfabric()) {
    inside.rank->end("uses " + mpi_version() +
                     ", which is not built on libfabric, so its messages would bypass "
                     "twinrail. That is so with Debian's MPICH; use Open MPI, or conda-forge's MPICH");
  }
  inside.rank->before_init();
  is_in_init = true;
  const int error = call_mpi<Function>(words);
  is_in_init = false;
  if (error == 0) require_whole_job(*inside.rank);
  int provided = multiple;
  if (error == 0) call_by_name("PMPI_Query_thread", &provided);
  if (error == 0 && !inside.rank->after_init(provided == multiple)) {
    inside.rank->end("did not open twinrail's provider, so its messages would bypass twinrail. Check that " +
                     mpi_version() +
                     " is built with libfabric, and that nothing overrides twinrail's settings");
  }
  if (error == 0) await_finalize();
  return error;
}

template <MpiFunction Function> int wrap_finalize(const Words& words) {
  const InsideMpi inside(Function);
  const int error = call_mpi<Function>(words);
  if (inside.rank != nullptr) inside.rank->after_finalize();
  return error;
}

template <MpiFunction Function> int wrap_window(const Words& words) {
  const InsideMpi inside(Function);
  const std::string version = mpi_version();
  const bool uses_messages =
      !is_open_mpi() || (version.starts_with("Open MPI v4") && Function != MpiFunction::Win_allocate_shared);
  if (inside.rank != nullptr && !uses_messages) {
    inside.rank->end("called " + std::string(name_of(Function)) + ", and in " + version +
                     " such one-sided calls would bypass twinrail; MPICH sends them as messages");
  }
  return call_mpi<Function>(words);
}

/// A wait for the file would look like a wait for a message. So in a simulation, where files take no time,
/// the request is complete when the call returns.
template <MpiFunction Function> int wrap_file_request(const Words& words) {
  const InsideMpi inside(Function);
  const int error = call_mpi<Function>(words);
  if (error != 0 || inside.rank == nullptr || !inside.rank->is_simulated()) return error;

  const bool has_offset = Function == MpiFunction::File_iread_at || Function == MpiFunction::File_iwrite_at;
  Word request = 0;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the word is a pointer.
  std::memcpy(&request, reinterpret_cast<const void*>(words[has_offset ? 5 : 4]),
              is_open_mpi() ? sizeof(void*) : sizeof(int));
  Rank::wait_off_network([&] {
    std::array<Word, 8> status{};
    for (int is_done = 0;
         is_done == 0 && call_by_name("PMPI_Request_get_status", request, &is_done, &status) == 0;) {}
  });
  return error;
}

/// Only the network can end a simulated rank's wait.
template <MpiFunction Function> int wrap_real_only(const Words& words) {
  Rank* rank = Rank::find();
  if (rank != nullptr && rank->is_in_simulated_time())
    rank->end("called " + std::string(name_of(Function)) + ", which twinrail serves only on real rails");
  return wrap<Function>(words);
}

/// The launcher would end the other ranks, and so hide which came first.
int abort_job(const Words& words) {
  const int code = static_cast<int>(words[1]);
  if (Rank* rank = Rank::find()) rank->end("called MPI_Abort with code " + std::to_string(code));
  _exit(code);
}

int refuse(std::string_view function) {
  if (Rank* rank = Rank::find())
    rank->end("called " + std::string(function) + ", which twinrail does not serve: a job's ranks are fixed");
  std::abort();
}

} // namespace
} // namespace twinrail::mpi

using twinrail::mpi::Word;

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define TWINRAIL_WORDS                                                                                       \
  Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l, Word m
#define TWINRAIL_DEFINE(name, body)                                                                          \
  extern "C" [[gnu::visibility("default")]] int PMPI_##name(TWINRAIL_WORDS) {                                \
    using namespace twinrail::mpi;                                                                           \
    [[maybe_unused]] const Words words{a, b, c, d, e, f, g, h, i, j, k, l, m};                               \
    return body;                                                                                             \
  }                                                                                                          \
  extern "C" [[gnu::visibility("default"), gnu::alias("PMPI_" #name)]] int MPI_##name(TWINRAIL_WORDS);
#define TWINRAIL_WRAP_WITH(wrapper, name) TWINRAIL_DEFINE(name, wrapper<MpiFunction::name>(words))
#define TWINRAIL_WRAP(name) TWINRAIL_WRAP_WITH(wrap, name)
#define TWINRAIL_REFUSE(name) TWINRAIL_DEFINE(name, refuse("MPI_" #name))

TWINRAIL_ORDINARY_MPI_FUNCTIONS(TWINRAIL_WRAP)
TWINRAIL_WRAP_WITH(wrap_init, Init)
TWINRAIL_WRAP_WITH(wrap_init, Init_thread)
TWINRAIL_WRAP_WITH(wrap_finalize, Finalize)
TWINRAIL_WRAP_WITH(wrap_window, Win_create)
TWINRAIL_WRAP_WITH(wrap_window, Win_create_dynamic)
TWINRAIL_WRAP_WITH(wrap_window, Win_allocate)
TWINRAIL_WRAP_WITH(wrap_window, Win_allocate_shared)
TWINRAIL_WRAP_WITH(wrap_file_request, File_iread)
TWINRAIL_WRAP_WITH(wrap_file_request, File_iwrite)
TWINRAIL_WRAP_WITH(wrap_file_request, File_iread_at)
TWINRAIL_WRAP_WITH(wrap_file_request, File_iwrite_at)
TWINRAIL_WRAP_WITH(wrap_file_request, File_iread_shared)
TWINRAIL_WRAP_WITH(wrap_file_request, File_iwrite_shared)
TWINRAIL_WRAP_WITH(wrap_real_only, Grequest_start)
TWINRAIL_WRAP_WITH(wrap_real_only, File_iread_all)
TWINRAIL_WRAP_WITH(wrap_real_only, File_iwrite_all)
TWINRAIL_WRAP_WITH(wrap_real_only, File_iread_at_all)
TWINRAIL_WRAP_WITH(wrap_real_only, File_iwrite_at_all)
TWINRAIL_DEFINE(Abort, abort_job(words))
TWINRAIL_REFUSE(Comm_spawn)
TWINRAIL_REFUSE(Comm_spawn_multiple)
TWINRAIL_REFUSE(Comm_accept)
TWINRAIL_REFUSE(Comm_connect)
TWINRAIL_REFUSE(Comm_join)
TWINRAIL_REFUSE(Open_port)
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)
