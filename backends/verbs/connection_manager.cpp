#include "backends/verbs/connection_manager.hpp"

#include "twinrail/errors.hpp"

namespace twinrail::backends::verbs {
namespace {

using namespace std::chrono_literals;
using State = Line::State;

constexpr std::size_t report_buffers = 16;
constexpr std::size_t least_send_requests = 64;
constexpr core::Time first_call_interval = 10ms;
constexpr core::Time longest_call_interval = 100ms;

static_assert(sizeof(Switchboard::Hello) <= Mailbox::largest_letter);

QueuePair::Shape shape_for_reports() {
  return {labelled_size(0), report_buffers, labelled_size(0), nullptr, least_send_requests};
}

bool may_poll_stamps(const Port& port, const RailConfig& config) {
  const RingNotice notice = config.settings.verbs.ring_notice;
  // Order is promised only within one request.
  if (labelled_size(config.needs.slot_payload) > port.largest_message()) return false;
  if (notice != RingNotice::automatic) return notice == RingNotice::stamp;
  const CompletionQueue completions(port, 1);
  QueuePair probe(port, completions, {.largest_frame = 1, .send_requests = 1});
  // Drivers answer only for a connected queue pair.
  return probe.attach(port.address(), probe.number()) && probe.writes_in_order();
}

QueuePair::Shape shape_for_data(const Port& port, const RailConfig& config, bool rings_by_stamp) {
  const core::RailNeeds& needs = config.needs;
  const std::size_t largest_frame = labelled_size(needs.buffer_payload);
  const std::size_t pieces = round_up(largest_frame, port.largest_message()) / port.largest_message();
  // A write with immediate uses up a posted receive too.
  const std::size_t receives = pieces * needs.receive_buffers + (rings_by_stamp ? 0 : needs.ring_slots);
  return {.largest_frame = largest_frame,
          .receives = config.settings.verbs.shared_receive_buffers > 0 ? 0 : receives,
          .receive_size = std::min<std::size_t>(round_up(largest_frame, cache_line), port.largest_message()),
          .send_requests = least_send_requests + 2 * pieces,
          .get_requests = pieces * needs.receive_buffers};
}

/// A failure completes every request at once.
std::size_t most_completions(const QueuePair::Shape& shape) {
  return shape.receives + shape.send_requests + shape.get_requests;
}

} // namespace

Switchboard::Exchange::Exchange(const Port& port, const QueuePair::Shape& line_shape, core::Rank ranks,
                                std::size_t shared_receives)
    : shape(line_shape),
      completions(port, shared_receives + static_cast<std::size_t>(ranks) * most_completions(shape)),
      completions_promised(shared_receives) {}

Switchboard::Switchboard(Port& port, const JobBoard& board, const RailConfig& config, Listener& listener)
    : port_(port), board_(board), config_(config), listener_(listener),
      rings_by_stamp_(may_poll_stamps(port, config)), mailbox_(port),
      data_(port, shape_for_data(port, config, rings_by_stamp_), board.ranks(),
            config.settings.verbs.shared_receive_buffers),
      reports_(port, shape_for_reports(), board.ranks(), 0) {
  const std::uint32_t shared = config.settings.verbs.shared_receive_buffers;
  if (shared == 0) return;
  ibv_srq_init_attr wanted{.attr = {.max_wr = shared, .max_sge = 1}};
  shared_queue_.reset(made(ibv_create_srq(port.domain(), &wanted), "make a shared receive queue"));
  shared_buffers_.emplace(port, shared, data_.shape.receive_size).post_all(shared_queue_.get());
  data_.shape.shared_queue = shared_queue_.get();
}

Line& Switchboard::line_to(core::Rank peer, Purpose purpose) {
  return lines_.try_emplace({peer, purpose}, Line{peer, purpose}).first->second;
}

Mailbox::Address Switchboard::address_of(core::Rank peer) const {
  return read_as<Mailbox::Address>(board_.seat(peer).addresses[config_.index].bytes.data());
}

// Making and ending

void Switchboard::open(Line& line) {
  if (line.queue_pair) return;
  Exchange& exchange = exchange_for(line.purpose);
  exchange.completions_promised += most_completions(exchange.shape);
  if (exchange.completions_promised > exchange.completions.capacity()) {
    throw Unavailable(shared_buffers_ ? "the adapter's largest completion queue is too small; lower "
                                        "verbs.shared_receive_buffers or receive_credits"
                                      : "the adapter's largest completion queue is too small for so many "
                                        "peers; lower receive_credits, or set verbs.shared_receive_buffers");
  }
  line.queue_pair = std::make_unique<QueuePair>(port_, exchange.completions, exchange.shape);
  by_number_[line.queue_pair->number()] = &line;
}

void Switchboard::renew(Line& line, core::Epoch generation) {
  if (line.queue_pair) {
    Exchange& exchange = exchange_for(line.purpose);
    const std::uint32_t number = line.queue_pair->number();
    const auto drop_completions = [&] {
      for (const ibv_wc& completion : exchange.completions.extract(number)) on_flushed(line, completion);
    };
    // Some drivers remove a queue pair's completions with it, and others leave them.
    line.queue_pair->stop();
    if (exchange.shape.shared_queue != nullptr) port_.await_last_receive(number);
    drop_completions();
    line.queue_pair.reset();
    drop_completions();
    by_number_.erase(number);
    exchange.completions_promised -= most_completions(exchange.shape);
  }
  std::erase(dialling_, &line);
  line = {line.peer, line.purpose, generation};
}

void Switchboard::on_flushed(const Line& line, const ibv_wc& completion) const {
  if (shared_buffers_ && line.purpose == Purpose::data && ReceiveBuffers::is_receive(completion))
    shared_buffers_->repost(completion);
}

void Switchboard::fail(Line& line) {
  if (std::exchange(line.state, State::failed) == State::failed) return;
  line.queue_pair->stop();
  listener_.on_unreachable(line.peer);
  // A data line waits for the next epoch. This one is renewed in `tend`, where nothing is using it.
  if (line.purpose == Purpose::reports && std::ranges::count(dialling_, &line) == 0)
    dialling_.push_back(&line);
}

void Switchboard::fail_all() {
  for (auto& [key, line] : lines_) {
    if (line.queue_pair) fail(line);
  }
}

// The handshake

Line& Switchboard::want(core::Rank peer, Purpose purpose) {
  Line& line = line_to(peer, purpose);
  if (line.state < State::ready && std::ranges::count(dialling_, &line) == 0) {
    line.call_interval = first_call_interval;
    line.patience = {};
    dialling_.push_back(&line);
    call(line);
  }
  return line;
}

void Switchboard::call(Line& line) {
  open(line);
  const Hello hello{board_.key(),    config_.rank, line.queue_pair->number(),
                    line.generation, line.purpose, line.state};
  mailbox_.send(address_of(line.peer), bytes_of(hello));
  line.next_call = board_.now() + line.call_interval;
}

void Switchboard::on_heard(Line& line) {
  if (line.state != State::attached) return;
  line.state = State::ready;
  listener_.on_ready(line);
}

void Switchboard::on_hello(const Hello& hello) {
  if (hello.job_key != board_.key() || hello.sender < 0 || hello.sender >= board_.ranks() ||
      hello.purpose > Purpose::reports) {
    listener_.on_stranger();
    return;
  }
  Line& line = line_to(hello.sender, hello.purpose);
  const auto ahead = static_cast<std::int16_t>(hello.generation - line.generation);
  // Epochs are the core's to change, and it hears of them through reports.
  if (ahead != 0 && line.purpose == Purpose::data) return;
  if (ahead > 0) {
    renew(line, hello.generation);
    // The rail may be waiting for room on the old one.
    want(line.peer, line.purpose);
  }
  if (line.state == State::failed) return;

  if (ahead >= 0 && line.state == State::detached) {
    open(line);
    if (!line.queue_pair->attach(address_of(line.peer).port, hello.queue_pair)) return fail(line);
    line.state = State::attached;
  }
  if (ahead >= 0 && hello.state != State::detached) on_heard(line);
  if (ahead < 0 || hello.state != State::ready) call(line);
}

bool Switchboard::keep_dialling(Line& line) {
  if (line.state >= State::ready) return false;
  if (board_.now() < line.next_call) return true;
  const JobBoard::Seat& peer = board_.seat(line.peer);
  if (peer.dead || line.patience.is_exhausted_by_another_try(peer)) {
    listener_.on_unreachable(line.peer);
    return false;
  }
  line.call_interval = std::min(2 * line.call_interval, longest_call_interval);
  call(line);
  return true;
}

bool Switchboard::tend() {
  bool was_called = false;
  while (const auto letter = mailbox_.receive()) {
    letter->size == sizeof(Hello) ? on_hello(read_as<Hello>(letter->data)) : listener_.on_stranger();
    was_called = true;
  }
  for (Line* line : std::exchange(dialling_, {})) {
    if (line->state == State::failed && line->purpose == Purpose::reports) {
      renew(*line, line->generation + 1);
    } else if (keep_dialling(*line)) {
      dialling_.push_back(line);
    }
  }
  return was_called;
}

Rest Switchboard::prepare_to_rest(std::vector<pollfd>& wake_on) {
  if (!mailbox_.arm(wake_on) || !data_.completions.arm(wake_on) || !reports_.completions.arm(wake_on))
    return Rest::none;
  return dialling_.empty() ? Rest::sleep : Rest::doze;
}

} // namespace twinrail::backends::verbs
