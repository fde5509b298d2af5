#include "core/transfer/note_stream.h"

#include <deque>
#include <random>

#include "suite.h"

namespace braid {
namespace {

/// Keeps what is posted, for the test to deliver or lose.
struct Tape final : Path {
  PathAddress address() const override { return {}; }
  void connect(const PathAddress& /*peer*/) override {}
  bool send_frame(Bytes frame, uint32_t cookie) override {
    frames.emplace_back(frame.begin(), frame.end());
    cookies.push_back(cookie);
    return true;
  }
  bool send_chunk(const Chunk& /*chunk*/) override { return false; }
  bool receive_chunk(const Chunk& /*chunk*/) override { return false; }
  void fence() override {}

  std::vector<std::vector<std::byte>> frames;
  std::vector<uint32_t> cookies;
};

using Values = std::vector<uint64_t>;

struct Ends {
  void send(uint64_t value) {
    ck_assert(near.add(1, AskNote{value}) != nullptr);
    near.flush(out);
  }
  /// The values that the far end finds in a frame, or none if it rejects the frame.
  std::optional<Values> deliver(size_t frame) {
    std::optional<Bytes> notes = far.on_frame(out.frames.at(frame));
    if (!notes) return {};
    Values values;
    while (take<NoteHeader>(*notes)) values.push_back(take<AskNote>(*notes).value_or(AskNote{}).wanted);
    return values;
  }
  void acknowledge() {
    far.acknowledge();
    far.flush(back);
    far.on_sent(back.cookies.back());
    ck_assert(near.on_frame(back.frames.back()).has_value());
  }

  Config config{.note_ring_bytes = 256, .unexpected_blocks = 4, .first_sequence = (Sequence{1} << 32) - 1};
  NoteStream near{config};
  NoteStream far{config};
  Tape out;
  Tape back;
};

TEST(notes_gather_in_one_frame_until_the_flush) {
  Ends ends;
  ck_assert(ends.near.add(1, AskNote{1}) != nullptr);
  ends.send(2);
  ends.send(3);
  ck_assert((ends.deliver(0) == Values{1, 2} && ends.deliver(1) == Values{3}));
}

TEST(frame_after_a_lost_one_is_rejected) {
  Ends ends;
  ends.send(1);
  ends.send(2);
  ck_assert(!ends.deliver(1));
  ck_assert(!ends.far.on_frame(Bytes(ends.out.frames[0]).first(5)));
}

TEST(rewind_repeats_what_is_unacknowledged_and_repeats_are_dropped) {
  Ends ends;
  for (const uint64_t value : {1, 2, 3}) ends.send(value);
  ck_assert(ends.deliver(0) == Values{1});
  ends.acknowledge();
  ck_assert(ends.deliver(1) == Values{2});
  ends.near.rewind();
  ends.near.flush(ends.out);
  ck_assert_uint_eq(ends.out.frames.size(), 5);
  ck_assert(ends.deliver(3) == Values{} && ends.deliver(4) == Values{3});
}

TEST_EACH(ring_space_is_reused_only_when_both_sent_and_acknowledged, 2) {
  Ends ends;
  ck_assert(ends.near.add(1, AskNote{1}, 200) != nullptr);
  ends.near.flush(ends.out);
  ck_assert(ends.far.on_frame(ends.out.frames[0]).has_value());
  for (int event = 0; event < 2; ++event) {
    ck_assert(ends.near.add(1, AskNote{2}) == nullptr);
    if (event == _i)
      ends.acknowledge();
    else
      ends.near.on_sent(ends.out.cookies[0]);
  }
  ck_assert(ends.near.add(1, AskNote{2}, 200) != nullptr);
}

// A sender that waited for the far end's timer would lose 20 ms each time.
TEST_EACH(frames_never_overlap_and_a_full_ring_is_always_owed_an_acknowledgement, 16) {
  Ends ends{{.frame_bytes = 1 << 10, .note_ring_bytes = 16 << 10}};
  std::mt19937 dice(_i);
  std::deque<std::span<std::byte>> unacknowledged;
  size_t delivered = 0;
  size_t released = 0;
  const auto mark_of = [](size_t frame) { return static_cast<std::byte>(frame); };
  for (int step = 0; step < 2000; ++step) {
    const size_t length = 1 + dice() % 900;
    std::byte* place = ends.near.add(1, AskNote{}, length);
    if (place != nullptr) {
      std::ranges::fill(unacknowledged.emplace_back(place, length), mark_of(ends.out.frames.size()));
      ends.near.flush(ends.out);
      ends.near.on_sent(ends.out.cookies.back());
    }
    // Light traffic and bursts take turns.
    if (place != nullptr && (step / 100 % 2 == 1 || dice() % 3 != 0)) continue;
    for (const size_t end = ends.out.frames.size() - (place != nullptr ? 1 : 0); delivered < end; ++delivered)
      ck_assert(ends.far.on_frame(ends.out.frames[delivered]).has_value());
    ck_assert(place != nullptr || ends.far.needs_flush());
    if (released == delivered) continue;
    for (size_t i = 0; i < unacknowledged.size(); ++i)
      ck_assert_uint_eq(std::ranges::count(unacknowledged[i], mark_of(released + i)), unacknowledged[i].size());
    for (; released < delivered; ++released) unacknowledged.pop_front();
    ends.acknowledge();
  }
}

TEST(credit_is_what_the_far_end_has_said) {
  Ends ends;
  ck_assert(!ends.near.has_credit(1));
  ends.acknowledge();
  ck_assert(ends.near.has_credit(4) && !ends.near.has_credit(5));
  ends.near.spend_credit(4);
  ends.far.return_credit(2);
  ck_assert(!ends.near.has_credit(1));
  ends.acknowledge();
  ck_assert(ends.near.has_credit(2) && !ends.near.has_credit(3));
}

}  // namespace
}  // namespace braid
