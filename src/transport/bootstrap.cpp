#include "transport/bootstrap.h"

#include <algorithm>
#include <optional>

#include "transport/admission.h"

namespace hcomm::transport {

struct Bootstrap::Links {
  bool atHub = false;
  std::deque<Link> all;  // At the hub, one per peer. Elsewhere, the one to the hub.
};

namespace {

Error currentBootstrapError() {
  try {
    throw;
  } catch (const boost::system::system_error& error) {
    return {hcommSystemError, fmt::format("cannot set up the bootstrap sockets: {}", error.what())};
  } catch (...) {
    return currentError();
  }
}

std::string receiveExactly(Link& link, size_t bytes) {
  Message message = link.receive();
  if (message.bytes.size() != bytes) {
    fail(hcommRemoteError, "rank {} sent a malformed message", link.peer());
  }
  return std::move(message.bytes);
}

}  // namespace

void Bootstrap::hold(const Seat& seat, Patience patience,
                     const std::function<void(Bootstrap&)>& agenda) {
  std::optional<Reactor> reactor;
  Links links;
  try {
    if (seat.ranks == 1) {
      links.atHub = true;
    } else {
      links.atHub = convene(reactor.emplace(std::move(patience)), seat, links.all);
    }
    Bootstrap bootstrap(seat, links);
    agenda(bootstrap);
  } catch (...) {
    const Error error = currentBootstrapError();
    const Error news = error.asPeersSeeIt(seat.rank);
    for (Link& link : links.all) link.post(news.what(), news.result());
    throw Error(error);
  }
}

std::string Bootstrap::allGatherBytes(const std::string& own) {
  const size_t each = own.size();
  if (!links_.atHub) {
    links_.all.front().send(own);
    return receiveExactly(links_.all.front(), each * seat_.ranks);
  }
  std::string all(each * seat_.ranks, '\0');
  all.replace(seat_.rank * each, each, own);
  for (Link& link : links_.all) all.replace(link.peer() * each, each, receiveExactly(link, each));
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
  if (seat_.rank != source) {
    received = std::ranges::find(links_.all, source, &Link::peer)->receive().file;
    file = received.get();
  }
  for (Link& link : links_.all) {
    if (link.peer() != source) link.send({}, file);
  }
  for (Link& link : links_.all) {
    if (link.peer() != source) link.receive();
  }
  return received;
}

}  // namespace hcomm::transport
