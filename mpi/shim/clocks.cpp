// Clocks and sleeps in simulated time, for the thread that calls MPI. Other threads, and all of a rank on
// real rails, get the C library's.

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/time.h>

#include "mpi/rank/rank.hpp"
#include "mpi/shim/mpi_library.hpp"

namespace twinrail::mpi {
namespace {

using std::chrono::nanoseconds;

/// The calendar starts at the same moment in every run, since programs seed their generators from it.
constexpr std::chrono::seconds first_of_2000{946'684'800};

/// The same in every rank and every run. A machine's own monotonic clock shows less.
constexpr std::chrono::days monotonic_origin{3650};

// The program sees simulated time from its first line on, even if it loads MPI later, as Python does. Other
// processes that it starts keep the real time, unless they are linked to MPI.
[[gnu::constructor]] void start_clocks() {
  const char* agents_file = std::getenv(runtime::RankFile::variable);
  const bool is_agents_child =
      agents_file != nullptr &&
      std::string_view(agents_file).starts_with("/proc/" + std::to_string(getppid()) + "/");
  if (is_agents_child || find_mpi_library() != nullptr) Rank::find();
}

/// RTLD_NEXT could give an obsolete version of a function.
template <class Function> Function* next_definition(Function* /*own*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD), name));
}

// Each use has a lambda, and so a static, of its own.
#define TWINRAIL_REAL(name)                                                                                  \
  [] {                                                                                                       \
    static const auto in_libc = twinrail::mpi::next_definition(&::name, #name);                              \
    return in_libc;                                                                                          \
  }()

Rank* rank_in_simulated_time() {
  Rank* rank = Rank::known();
  return rank != nullptr && rank->is_in_simulated_time() ? rank : nullptr;
}

nanoseconds duration_of(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

/// What a clock shows at simulated time zero. Nothing for one that counts processor time.
std::optional<nanoseconds> origin_of(clockid_t clock) {
  switch (clock) {
  case CLOCK_REALTIME:
  case CLOCK_REALTIME_COARSE:
  case CLOCK_TAI: return first_of_2000;
  case CLOCK_MONOTONIC:
  case CLOCK_MONOTONIC_COARSE:
  case CLOCK_MONOTONIC_RAW:
  case CLOCK_BOOTTIME: return monotonic_origin;
  default: return std::nullopt;
  }
}

std::optional<nanoseconds> simulated_reading(clockid_t clock) {
  Rank* rank = rank_in_simulated_time();
  const auto origin = rank != nullptr ? origin_of(clock) : std::nullopt;
  return origin ? std::optional(*origin + std::chrono::floor<nanoseconds>(rank->read_clock())) : std::nullopt;
}

/// False if the sleep is still to be made in real time.
bool sleep_in_simulation(std::chrono::duration<double> duration) {
  Rank* rank = rank_in_simulated_time();
  return rank != nullptr && duration.count() >= 0 && rank->sleep(core::from_seconds(duration.count()));
}

std::chrono::duration<double> seconds_in(const timespec& time) {
  return std::chrono::duration<double>(static_cast<double>(time.tv_sec)) + nanoseconds(time.tv_nsec);
}

timespec timespec_of(nanoseconds time) {
  return {time.count() / std::nano::den, time.count() % std::nano::den};
}

/// A deadline that the program has worked out from a simulated clock means nothing to the kernel. So `wait`
/// gets one that is as far off in real time, and returns an error number. If it times out, that much
/// simulated time has passed.
int wait_until(const timespec* deadline, auto wait) {
  // A condition variable does not tell which clock it uses, but the two kinds are decades apart.
  const clockid_t clock = deadline->tv_sec >= first_of_2000.count() ? CLOCK_REALTIME : CLOCK_MONOTONIC;
  constexpr std::chrono::seconds as_good_as_never = first_of_2000 * 4;
  const auto now = deadline->tv_sec < as_good_as_never.count() ? simulated_reading(clock) : std::nullopt;
  if (!now) return wait(deadline);

  const nanoseconds left = std::max(duration_of(*deadline) - *now, nanoseconds());
  timespec real{};
  TWINRAIL_REAL(clock_gettime)(clock, &real);
  real = timespec_of(duration_of(real) + left);
  const int error = wait(&real);
  if (error == ETIMEDOUT) sleep_in_simulation(left);
  return error;
}

/// The same, for a function that sets errno.
int wait_on_semaphore_until(const timespec* deadline, auto wait) {
  const int error = wait_until(deadline, [&](const timespec* real) { return wait(real) == 0 ? 0 : errno; });
  if (error != 0) errno = error;
  return error != 0 ? -1 : 0;
}

} // namespace
} // namespace twinrail::mpi

using twinrail::mpi::simulated_reading;
using twinrail::mpi::sleep_in_simulation;

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

double PMPI_Wtime() {
  twinrail::mpi::Rank* rank = twinrail::mpi::Rank::find();
  if (rank != nullptr && rank->is_simulated()) return twinrail::core::to_seconds(rank->read_clock());
  static const auto real = reinterpret_cast<double (*)()>(twinrail::mpi::find_mpi_function("PMPI_Wtime"));
  return real();
}
[[gnu::alias("PMPI_Wtime")]] double MPI_Wtime();

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const auto now = simulated_reading(clock);
  if (!now) return TWINRAIL_REAL(clock_gettime)(clock, time);
  *time = twinrail::mpi::timespec_of(*now);
  return 0;
}

int timespec_get(timespec* time, int base) noexcept {
  return base == TIME_UTC && clock_gettime(CLOCK_REALTIME, time) == 0
             ? base
             : TWINRAIL_REAL(timespec_get)(time, base);
}

int gettimeofday(timeval* time, void* zone) noexcept {
  const int error = TWINRAIL_REAL(gettimeofday)(time, zone);
  if (const auto now = simulated_reading(CLOCK_REALTIME)) {
    const timespec precise = twinrail::mpi::timespec_of(*now);
    *time = {precise.tv_sec, precise.tv_nsec / 1000};
  }
  return error;
}

time_t time(time_t* copy) noexcept {
  const auto now = simulated_reading(CLOCK_REALTIME);
  if (!now) return TWINRAIL_REAL(time)(copy);
  const time_t seconds = twinrail::mpi::timespec_of(*now).tv_sec;
  if (copy != nullptr) *copy = seconds;
  return seconds;
}

unsigned sleep(unsigned seconds) {
  return sleep_in_simulation(std::chrono::seconds(seconds)) ? 0 : TWINRAIL_REAL(sleep)(seconds);
}

int usleep(useconds_t microseconds) {
  return sleep_in_simulation(std::chrono::microseconds(microseconds)) ? 0
                                                                      : TWINRAIL_REAL(usleep)(microseconds);
}

int nanosleep(const timespec* duration, timespec* left) {
  return sleep_in_simulation(twinrail::mpi::seconds_in(*duration)) ? 0
                                                                   : TWINRAIL_REAL(nanosleep)(duration, left);
}

int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  const auto now = simulated_reading(clock);
  if (!now) return TWINRAIL_REAL(clock_nanosleep)(clock, flags, time, left);
  const timespec duration =
      (flags & TIMER_ABSTIME) != 0
          ? twinrail::mpi::timespec_of(std::max(twinrail::mpi::duration_of(*time), *now) - *now)
          : *time;
  return nanosleep(&duration, left) == 0 ? 0 : errno;
}

// A loop that watches the clock gains only nanoseconds a turn, and on a busy machine each real yield takes
// milliseconds. UCX has such a loop where it is loaded.
int sched_yield() noexcept {
  const twinrail::mpi::Rank* rank = twinrail::mpi::rank_in_simulated_time();
  return rank != nullptr && rank->is_watching_clock() ? 0 : TWINRAIL_REAL(sched_yield)();
}

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* deadline) {
  return twinrail::mpi::wait_until(deadline, [=](const timespec* real) {
    return TWINRAIL_REAL(pthread_cond_timedwait)(condition, mutex, real);
  });
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const timespec* deadline) {
  return twinrail::mpi::wait_until(deadline, [=](const timespec* real) {
    return TWINRAIL_REAL(pthread_cond_clockwait)(condition, mutex, clock, real);
  });
}

int sem_timedwait(sem_t* semaphore, const timespec* deadline) {
  return twinrail::mpi::wait_on_semaphore_until(
      deadline, [=](const timespec* real) { return TWINRAIL_REAL(sem_timedwait)(semaphore, real); });
}

int sem_clockwait(sem_t* semaphore, clockid_t clock, const timespec* deadline) {
  return twinrail::mpi::wait_on_semaphore_until(
      deadline, [=](const timespec* real) { return TWINRAIL_REAL(sem_clockwait)(semaphore, clock, real); });
}

} // extern "C"
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop
