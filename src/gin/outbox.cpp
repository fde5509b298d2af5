#include "gin/outbox.h"

namespace braid::gin {
namespace {

using Kind = Command::Kind;

Command next_command(const Operation& operation) {
  if (operation.kind == Kind::get) {
    const Place answer{operation.local != nullptr ? operation.local->id : 0, operation.offset};
    return {Kind::get, 1, 0, operation.remote, answer, operation.size};
  }
  const uint64_t left = operation.size - operation.launched;
  const Place place{operation.remote.window, operation.remote.offset + operation.launched};
  if (left > kPieceBytes) return {operation.kind, 0, kPieceBytes, place};
  return {operation.kind, 1, static_cast<uint32_t>(left), place, operation.signal, operation.add};
}

bool finished(Sender& sender, Request*& request) {
  if (request != nullptr && sender.finish(*request, nullptr)) request = nullptr;
  if (request != nullptr) sender.raise_failure();
  return request == nullptr;
}

}  // namespace

void Outbox::add(Operation& operation) {
  if (leaving_)
    throw Error(Fault::remote, "{}: rank {} has destroyed its communicator; have all ranks finish before any does",
                commands_.name(), operation.rank);
  queued_.push(operation);
}

bool Outbox::answer(const Command& get, Window* source) {
  if (answers_.full()) return false;
  if (source != nullptr) ++source->users;
  answers_.push(
      {.kind = Kind::answer, .local = source, .offset = get.place.offset, .size = get.amount, .remote = get.then});
  return true;
}

bool Outbox::on_answered() {
  if (asked_.empty()) return false;
  asked_.pop()->finish();
  return true;
}

void Outbox::leave() {
  if (!std::exchange(leaving_, true) && !commands_.failed()) leaves_due_ = kStandingReceives;
}

void Outbox::tell_of_loss(uint32_t rank) {
  loss_.add = rank;
  loss_due_ = !leaving_;
}

void Outbox::check_gets(Receiver& answers) const {
  if (!asked_.empty()) answers.raise_failure();
}

bool Outbox::step() {
  const bool launched = launch();
  const bool sent = send_payload();
  return retire() || launched || sent;
}

// Answers go first. Behind a get that waits for room, they would keep the peer's gets waiting, and so ours.
Operation* Outbox::next() {
  if (answers_launched_ < answers_.size()) return &answers_[answers_launched_];
  loss_due_ = loss_due_ && !commands_.failed();
  if (loss_due_) return &loss_;
  Operation* first = queued_.front();
  if (first == nullptr) return leaves_due_ > 0 ? &leave_ : nullptr;
  return first->kind == Kind::get && asked_.full() ? nullptr : first;
}

void Outbox::dequeue(Operation& operation) {
  if (operation.kind == Kind::answer)
    ++answers_launched_;
  else if (operation.kind == Kind::leave)
    --leaves_due_;
  else if (operation.kind == Kind::loss)
    loss_due_ = false;
  else
    queued_.pop();
  if (operation.kind == Kind::get) asked_.push(&operation);
}

// A command goes only once its payload has a slot. The receiver then holds a slot of its own only for a payload that
// is sure to come, so ranks cannot wait for each other's slots in a circle.
bool Outbox::launch() {
  Operation* operation = pieces_.full() ? nullptr : next();
  if (operation == nullptr) return false;
  Command& command = ring_[launched_ % kMaxPieces] = next_command(*operation);
  Piece piece{.may_be_lost = command.kind == Kind::loss};
  if (command.length > 0) {
    const Window& window = *operation->local;
    piece.bytes = window.memory.subspan(operation->offset + operation->launched, command.length);
    piece.region = window.source.get();
    piece.stage = window.outgoing;
    if (piece.stage != nullptr && piece.stage->next() == nullptr) return false;
  }
  piece.command = commands_.send(bytes_of(command), 0, &region_);
  if (piece.command == nullptr) return false;
  ++launched_;

  if (piece.stage != nullptr) {
    piece.slot = piece.stage->next();
    piece.stage->take();
    piece.stage->copy(*piece.slot, piece.slot->memory, piece.bytes.data(), command.length);
    piece.bytes = {piece.slot->memory, command.length};
    piece.region = piece.stage->region();
  }
  operation->launched += command.length;
  if (command.last != 0) {
    dequeue(*operation);
    if (operation->kind == Kind::put || operation->kind == Kind::answer) piece.ends = operation;
  }
  pieces_.push(piece);
  return true;
}

bool Outbox::send_payload() {
  if (sent_ == pieces_.size()) return false;
  Piece& piece = pieces_[sent_];
  if (piece.slot != nullptr && !piece.slot->copied.over()) return false;
  if (!piece.bytes.empty()) {
    piece.payload = payloads_.send(piece.bytes, 0, piece.region);
    if (piece.payload == nullptr) return false;
  }
  ++sent_;
  return true;
}

bool Outbox::retire() {
  if (sent_ == 0) return false;
  if (pieces_.front().may_be_lost && commands_.failed()) pieces_.front().command = nullptr;
  if (!finished(commands_, pieces_.front().command) || !finished(payloads_, pieces_.front().payload)) return false;
  const Piece piece = pieces_.pop();
  --sent_;
  if (piece.slot != nullptr) piece.stage->give_back(*piece.slot);
  if (piece.ends == nullptr) return true;
  // Its caller may reuse an operation as soon as it is finished.
  const bool answer = piece.ends->kind == Kind::answer;
  piece.ends->finish();
  if (answer) {
    answers_.pop();
    --answers_launched_;
  }
  return true;
}

}  // namespace braid::gin
