#include "studies/calibrate/benchmark_file.hpp"

#include <fmt/format.h>

#include <regex>
#include <set>

#include "scenarios/text/text_file.hpp"

namespace twinrail::studies {
namespace {

using reports::OsuTest;
using scenarios::in_quotes;

constexpr std::size_t most_rows = 1000;
/// Each is simulated many times.
constexpr std::int64_t largest_size = std::int64_t{1} << 30U;

bool starts_with_digit(std::string_view word) { return word.front() >= '0' && word.front() <= '9'; }

class BenchmarkReader {
public:
  BenchmarkReader(std::string_view text, const std::string& origin) : lines_(text, origin), origin_(origin) {}

  Benchmarks read() {
    while (lines_.next()) {
      // A job's output also has the lines of its script and of MPI.
      if (lines_.words().empty() || !starts_with_digit(lines_.words()[0]))
        read_heading();
      else if (table_ && table_->column > 0)
        read_row();
    }
    if (!has_heading_)
      lines_.fail_at(1, R"(no line names the test; keep the heading, such as "# OSU MPI Latency Test")");
    if (read_.rows.empty() && !skipped_.empty())
      lines_.fail("of IMB's benchmarks only PingPong can be fitted; run that one");
    if (read_.rows.empty()) lines_.fail("there are no rows of a size and a value; run the test again");
    if (!skipped_.empty())
      read_.notes.push_back(
          fmt::format("of {}, only PingPong was read, and not {}", origin_, fmt::join(skipped_, ", ")));
    return read_;
  }

private:
  /// What the rows below a heading mean.
  struct Table {
    OsuTest test{};
    std::size_t column = 1; ///< Of the value. Zero until perftest has named its columns.
    double to_osu_unit = 1;
    bool has_message_rate = false; ///< In the next column, in millions a second.
  };

  void read_heading() {
    constexpr std::size_t longest = 200;
    const std::string_view raw = lines_.line().substr(0, longest);
    const auto has = [&](std::string_view word) { return raw.find(word) != std::string_view::npos; };
    if (!has("Test") && !has("Benchmarking") && !has("#bytes") && !has("pairs:")) return;

    static const std::regex blanks("(\\s|\u00a0)+");
    static const std::regex osu_title(R"(#\s*(?:OSU\s+MPI(?:-\w+)?|twinrail|OSU)\s+(.*?)\s+Test)");
    static const std::regex osu_shape(R"(pairs:\s*(\d+).*window size:\s*(\d+))");
    static const std::regex imb_title(R"(# ?Benchmarking (\S+))");
    static const std::regex perftest_title(
        R"(^ ?(RDMA_Write|RDMA_Read|Send|Atomic)\w* (.*?)(BW|Latency) Test)");
    const std::string line = std::regex_replace(std::string(raw), blanks, " ");
    std::smatch match;
    if (std::regex_search(line, match, osu_shape) && (match[1] != "1" || match[2] != "64"))
      lines_.fail("a profile is of one pair with a window of 64; run the test so, or use osu_bw");
    if (std::regex_search(line, match, osu_title)) {
      begin({osu_test_named(match.str(1))});
      read_.are_of_mpi = true;
    } else if (std::regex_search(line, match, imb_title)) {
      begin({.test = OsuTest::latency, .column = 2});
      read_.are_of_mpi = true;
      if (match[1] != "PingPong") skip(match.str(1));
    } else if (std::regex_search(line, match, perftest_title)) {
      begin({.test = perftest_test_named(match.str(1), match.str(2), match.str(3)), .column = 0});
      read_.are_of_bare_adapter = true;
    } else if (has("#bytes") && table_ && table_->column == 0) {
      read_perftest_columns(line);
    }
  }

  void begin(const Table& table) {
    table_ = table;
    has_heading_ = true;
  }

  void skip(std::string name) {
    table_.reset();
    if (skipped_.size() < most_rows) skipped_.insert(std::move(name));
  }

  OsuTest osu_test_named(std::string_view name) const {
    if (name == "Latency") return OsuTest::latency;
    if (name == "Bandwidth" || name == "Multiple Bandwidth / Message Rate") return OsuTest::bandwidth;
    if (name == "Bi-Directional Bandwidth") return OsuTest::bibandwidth;
    lines_.fail(
        fmt::format("the test {} cannot be fitted; use osu_latency, osu_bw and osu_bibw", in_quotes(name)));
  }

  OsuTest perftest_test_named(std::string_view operation, std::string_view details,
                              std::string_view measure) const {
    if (operation == "Atomic" || (operation == "RDMA_Read" && measure == "Latency"))
      lines_.fail("this test times a whole round trip with no frame in it; use ib_send_lat, ib_write_lat or "
                  "their bandwidth tests");
    if (measure == "Latency") return OsuTest::latency;
    return details.find("Bidirectional") != std::string_view::npos ? OsuTest::bibandwidth
                                                                   : OsuTest::bandwidth;
  }

  void read_perftest_columns(std::string_view line) {
    const auto has = [&](std::string_view word) { return line.find(word) != std::string_view::npos; };
    if (table_->test == OsuTest::latency) {
      if (!has("[usec]")) lines_.fail("the times are not in microseconds; run it without --report-cycles");
      // A test of a fixed duration has only the mean.
      table_->column = has("t_typical") ? 4 : 2;
      return;
    }
    if (!has("average[Gb") && !has("average[M"))
      lines_.fail("expected a column BW average[MB/sec] or BW average[Gb/sec]");
    // Its MB are 2^20 bytes.
    table_ = {table_->test, 3, has("average[Gb") ? 125 : 1.048576, has("MsgRate")};
  }

  void read_row() {
    const std::vector<std::string_view>& words = lines_.words();
    const auto size = static_cast<std::uint64_t>(
        lines_.whole(words[0], "a size", table_->test == OsuTest::latency ? 0 : 1, largest_size));
    if (words.size() > 1 && (words[1].starts_with("time-out") || words[1].starts_with("out-of-mem"))) {
      if (read_.notes.size() < most_rows)
        read_.notes.push_back(fmt::format("{}:{}: that size did not run", origin_, lines_.number()));
      return;
    }
    const auto number_in = [&](std::size_t column, double least) {
      return lines_.real(column < words.size() ? words[column] : "", "a latency or bandwidth", least, 1e8);
    };
    // At small sizes the message rate has more digits than the bandwidth.
    constexpr double precise_rate = 0.01;
    const double rate = table_->has_message_rate ? number_in(table_->column + 1, 0) : 0;
    read_.rows.push_back({table_->test, size,
                          rate >= precise_rate ? rate * static_cast<double>(size)
                                               : number_in(table_->column, 1e-3) * table_->to_osu_unit});
    if (read_.rows.size() > most_rows)
      lines_.fail(fmt::format("there are more than {} rows; keep those of doubling sizes", most_rows));
  }

  scenarios::Lines lines_;
  const std::string& origin_;
  Benchmarks read_;
  std::optional<Table> table_;
  bool has_heading_ = false;
  std::set<std::string> skipped_;
};

} // namespace

void Benchmarks::operator+=(const Benchmarks& more) {
  rows.insert(rows.end(), more.rows.begin(), more.rows.end());
  notes.insert(notes.end(), more.notes.begin(), more.notes.end());
  are_of_bare_adapter = are_of_bare_adapter || more.are_of_bare_adapter;
  are_of_mpi = are_of_mpi || more.are_of_mpi;
}

Benchmarks parse_benchmarks(std::string_view text, const std::string& origin) {
  return BenchmarkReader(text, origin).read();
}

} // namespace twinrail::studies
