// Messages, writes and reads, at both their ends.
#include <algorithm>

#include "standin/ofi/endpoint.h"

namespace braid::standin::ofi {
namespace {

constexpr size_t kLine = 128;

Completion immediate_of(const Header& write, const Table& table) {
  constexpr uint64_t kFlags = FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA;
  return {{.flags = kFlags, .len = write.length, .data = write.data}, 0, table.find(write.from)};
}

}  // namespace

void Endpoint::launch() {
  for (auto& [number, post] : posts_) {
    if (!post.held) continue;
    post.held = false;
    if (post.header.type == Header::write) {
      stream(post, Header::write);
    } else {
      post.header.count = post.header.eager ? post.header.length : 0;
      send(post.to, post.header);
    }
  }
}

void Endpoint::stream(const Post& post, Header::Type type) {
  const Header& whole = post.header;
  const size_t step = type == Header::write && whole.ordered ? kPacketBytes : kPacketBytes - kLine / 2;
  std::vector<Header> pieces;
  size_t offset = 0;
  do {
    Header& piece = pieces.emplace_back(whole);
    piece.type = type;
    piece.offset = offset;
    piece.count = std::min(whole.length - offset, step - (offset == 0 ? whole.address % kLine : 0));
    offset += piece.count;
  } while (offset < whole.length);
  dice().shuffle(std::span(pieces));
  for (const Header& piece : pieces) send(post.to, piece);
}

// The payload is read as late as it can be.
bool Endpoint::load(Packet& packet) {
  const Header& header = packet.header;
  if (header.type > Header::write || !packet.payload.empty()) return true;
  const auto found = posts_.find(header.post);
  if (found == posts_.end()) return false;
  packet.payload.resize(header.count);
  if (found->second.buffer.read(header.offset, packet.payload)) {
    record.payload += (header.flags & FI_MSG) == 0 ? header.count : 0;
    record.unsent -= header.type == Header::write ? header.count : 0;
    return true;
  }
  later({}, [this, post = header.post] { finish(post, FI_EIO); });
  return false;
}

void Endpoint::finish(uint64_t post, int error) {
  if (const auto found = posts_.extract(post)) complete(**sent, found.mapped(), {.error = error});
}

void Endpoint::on_packet(const Packet& packet, bool in_software) {
  const Header& header = packet.header;
  const Header::Type type = header.type;
  const bool needs_software = type == Header::offer || (!nic().cxi && (type == Header::pull || type == Header::piece));
  if (type == Header::offer && !in_software)
    reply(header, header.eager && !header.waits ? Header::done : Header::parked);
  if (needs_software && domain->kind != Kind::direct && (!in_software || (type == Header::offer && is_stalled())))
    return for_software_.push_back(packet);

  const auto post = posts_.find(header.post);
  switch (type) {
    case Header::offer:
      return on_offer(packet);
    case Header::piece:
      return on_piece(packet);
    case Header::write:
      return on_write(packet);
    case Header::ask:
      return on_ask(header);
    case Header::parked:
      if (post != posts_.end()) post->second.parked = true;
      return;
    case Header::pull:
      // Slingshot's pull is a read, which fails if its send has ended.
      if (post == posts_.end()) return send(header.from, {.type = Header::lost, .about = type, .post = header.post});
      post->second.pulled = true;
      record.pulled += (post->second.flags & FI_TAGGED) != 0 ? 1 : 0;
      return stream(post->second, Header::piece);
    default:
      const auto& answer = packet.payload;
      const bool failed = post != posts_.end() && !answer.empty() && !post->second.buffer.write(nic(), 0, answer);
      finish(header.post, failed ? FI_EIO : header.error);
  }
}

bool Endpoint::is_stalled() const {
  return nic().cxi && match_mode() == "hardware" && receives_.size() + unexpected_.size() >= nic().entries;
}

void Endpoint::on_offer(const Packet& packet) {
  if (!packet.header.ordered) return place(packet);
  Peer& peer = peers_[packet.header.from];
  peer.early.emplace(packet.header.sequence, packet);
  for (; peer.early.contains(peer.offers_seen); ++peer.offers_seen)
    place(peer.early.extract(peer.offers_seen).mapped());
}

void Endpoint::place(const Packet& packet) {
  had_untagged_ |= (packet.header.flags & FI_MSG) != 0;
  for (auto receive = receives_.begin(); receive != receives_.end(); ++receive) {
    if (!match(packet, *receive)) continue;
    receives_.erase(receive);
    return;
  }
  record.unexpected += (packet.header.flags & FI_TAGGED) != 0 ? 1 : 0;
  unexpected_.push_back(packet);
}

bool Endpoint::match(const Packet& packet, const Receive& receive) {
  const Header& header = packet.header;
  const bool has_tag = (header.flags & FI_TAGGED) != 0;
  if (has_tag != ((receive.flags & FI_TAGGED) != 0) || (receive.source && *receive.source != header.from) ||
      (has_tag && ((header.tag ^ receive.tag) & ~receive.ignore) != 0))
    return false;
  // The real provider takes such a send off its list twice.
  if (nic().cxi && header.eager && header.waits && receive.in_software)
    breach("software matches a short message that was sent with FI_MATCH_COMPLETE");
  if (header.type == Header::write) {
    complete(**received, {receive.context}, immediate_of(header, **table));
    reply(header, Header::done);
  } else if (header.length > receive.buffer.bytes.size()) {
    deliver(header, receive, FI_ETRUNC);
    reply(header, Header::done);
  } else {
    arrivals_[{header.from, header.post}] = {header, receive};
    if (header.eager) on_piece(packet);
    if (!header.eager) reply(header, Header::pull);
  }
  return true;
}

void Endpoint::on_piece(const Packet& packet) {
  const auto found = arrivals_.find({packet.header.from, packet.header.post});
  if (found == arrivals_.end()) return;
  Arrival& arrival = found->second;
  const auto& bytes = packet.payload;
  arrival.receive->buffer.write(nic(), packet.header.offset, bytes);
  if ((arrival.bytes += bytes.size()) < arrival.header.length) return;
  deliver(arrival.header, *arrival.receive, 0);
  if (!arrival.header.eager || arrival.header.waits) reply(arrival.header, Header::done);
  arrivals_.erase(found);
}

void Endpoint::deliver(const Header& header, const Receive& receive, int error) {
  if (receive.cancelled) return;
  const fi_cq_tagged_entry entry{
      .flags = header.flags & FI_REMOTE_CQ_DATA, .len = header.length, .data = header.data, .tag = header.tag};
  complete(**received, receive, {entry, error, (*table)->find(header.from)});
}

std::optional<Buffer> Endpoint::target_of(const Header& header, uint64_t access) {
  const bool known = !header.needs_entry || (*table)->find(header.from) != FI_ADDR_NOTAVAIL;
  auto target = known ? remote_buffer(*this, header.tag, header.address, header.length, access) : std::nullopt;
  if (!target) reply(header, Header::done, known ? FI_EIO : FI_ENOTCONN);
  return target;
}

bool Endpoint::land(const Packet& packet) {
  const Header& header = packet.header;
  const std::optional<Buffer> target = target_of(header, FI_REMOTE_WRITE);
  if (!target) return false;
  const auto& bytes = packet.payload;
  // A torn packet's end lands first, at times for long enough to be seen.
  const size_t tear = header.ordered ? 0 : bytes.size() / 16 * 8;
  target->write(nic(), header.offset + tear, std::span(bytes).subspan(tear));
  if (tear > 0 && dice().chance(2)) ::usleep(20);
  return target->write(nic(), header.offset, std::span(bytes).first(tear));
}

void Endpoint::on_write(const Packet& packet) {
  const Header& header = packet.header;
  const Key key{header.from, header.post};
  Arrival& arrival = arrivals_[key];
  if ((arrival.bytes += header.count) < header.length) {
    if (land(packet) && !header.ordered && dice().chance(10)) arrival.repeats.push_back(packet);
    return;
  }
  std::vector<Packet> last = std::move(arrivals_.extract(key).mapped().repeats);
  last.push_back(packet);
  if (header.waits) return end_write(header, last);
  // The NIC has it, which is all that the default completion says.
  if (!target_of(header, FI_REMOTE_WRITE)) return;
  reply(header, Header::done);
  later(4 * jitter(), [this, header, last] { end_write(header, last); });
}

void Endpoint::end_write(const Header& header, const std::vector<Packet>& last) {
  if (!std::ranges::all_of(last, [&](const Packet& packet) { return land(packet); })) return;
  const bool immediate = (header.flags & FI_REMOTE_CQ_DATA) != 0;
  if (immediate && solicited_ && nic().link != Link::forgetful) return place({header});
  if (immediate && nic().link != Link::forgetful) (*received)->add(immediate_of(header, **table));
  if (header.waits) reply(header, Header::done);
}

void Endpoint::on_ask(const Header& header) {
  const std::optional<Buffer> source = target_of(header, FI_REMOTE_READ);
  if (!source) return;
  if (nic().link == Link::unreadable) return later(std::chrono::milliseconds(10), [this, header] { on_ask(header); });
  if (nic().link == Link::denying) return reply(header, Header::done, FI_EIO);
  if (source->on_device) flush_writes(nic());
  std::vector<std::byte> answer(header.length);
  source->read(0, answer);
  send(header.from, {.type = Header::done, .post = header.post}, std::move(answer));
}

}  // namespace braid::standin::ofi
