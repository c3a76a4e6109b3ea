#include "transport/bootstrap/bootstrap.h"

#include <algorithm>

#include "core/stdio_guard.h"
#include "transport/bootstrap/handshake.h"

namespace hcomm::transport {

struct Bootstrap::Links {
  BootstrapWaiter waiter;
  bool atHub = true;
  Clock::time_point latestKeepAlive = Clock::now();
  std::deque<Link> all;  // At the hub, one per peer. Elsewhere, the one to the hub.
};

namespace {

std::string receiveExactly(Link& link, size_t bytes, const Watch& watch = nullptr) {
  Message message = link.receive(watch);
  if (message.bytes.size() != bytes) {
    fail(hcommRemoteError, "{} sent a malformed message", link.peerName());
  }
  return std::move(message.bytes);
}

}  // namespace

void Bootstrap::hold(const Seat& seat, Patience patience,
                     const std::function<void(Bootstrap&)>& agenda) {
  const StdioGuard stdio;
  Links links{BootstrapWaiter(std::move(patience))};
  try {
    if (seat.ranks > 1) links.atHub = convene(links.waiter, seat, links.all);
    Bootstrap bootstrap(seat, links);
    agenda(bootstrap);
  } catch (...) {
    const Error error = currentError();
    const Error news = error.asPeersSeeIt(seat.nameOf(seat.rank));
    for (Link& link : links.all) link.post(news.what(), news.result());
    throw Error(error);
  }
}

Patience Bootstrap::patienceForSideWaits() {
  links_.waiter.extendTimeout(std::chrono::seconds(1));
  const Patience& own = links_.waiter.patience();
  return {own.timeoutSeconds, [this, &own] {
            own.check();
            requireLinksOpen();
          }};
}

void Bootstrap::requireLinksOpen() const {
  for (Link& link : links_.all) link.requireOpen();
}

// The hub waits for each rank in turn. The others must outlast that, or they would blame the hub.
void Bootstrap::keepMembersWaiting() const {
  const std::chrono::duration<double> interval(links_.waiter.patience().timeoutSeconds / 4);
  if (interval.count() == 0 || Clock::now() - links_.latestKeepAlive < interval) return;
  links_.latestKeepAlive = Clock::now();
  for (Link& link : links_.all) link.postKeepAlive();
}

std::string Bootstrap::allGatherBytes(const std::string& own) {
  const size_t each = own.size();
  if (!links_.atHub) {
    links_.all.front().send(own);
    return receiveExactly(links_.all.front(), each * seat_.ranks);
  }
  std::string all(each * seat_.ranks, '\0');
  all.replace(seat_.rank * each, each, own);
  // The rank that is awaited may itself be waiting for one that has died.
  const Watch others = [this] {
    requireLinksOpen();
    keepMembersWaiting();
  };
  for (Link& link : links_.all) {
    all.replace(link.peer() * each, each, receiveExactly(link, each, others));
  }
  for (Link& link : links_.all) link.send(all);
  return all;
}

// The hub collects an acknowledgement from each before it goes on, because an ordinary user may
// have only about a thousand descriptors in flight.
FileDescriptor Bootstrap::broadcast(int source, int file) {
  FileDescriptor received;
  if (!links_.atHub) {
    Link& hub = links_.all.front();
    if (seat_.rank == source) {
      hub.send({}, file);
      return {};
    }
    received = hub.receive().file;
    hub.send({});
    return received;
  }
  const Watch keepAlive = [this] { keepMembersWaiting(); };
  if (seat_.rank != source) {
    received = std::ranges::find(links_.all, source, &Link::peer)->receive(keepAlive).file;
    file = received.get();
  }
  for (Link& link : links_.all) {
    if (link.peer() != source) link.send({}, file);
  }
  for (Link& link : links_.all) {
    if (link.peer() != source) link.receive(keepAlive);
  }
  return received;
}

}  // namespace hcomm::transport
