#include "allocation.h"

#include <c10/core/impl/COW.h>
#include <pthread.h>

#include <mutex>
#include <unordered_map>

namespace hcomm::pytorch {
namespace {

// The storages' own references to the allocations that have been shared, by address. PyTorch's
// refcounted deleter would need no table, but it replaces the DataPtr's context, and such a storage
// can never again be cloned lazily.
struct SharedAllocations {
  std::mutex mutex;
  std::unordered_map<void*, std::shared_ptr<void>> byAddress;
};

SharedAllocations& sharedAllocations() {
  static auto* const instance = [] {  // Tensors may outlive static objects.
    const auto unlock = [] { sharedAllocations().mutex.unlock(); };
    pthread_atfork([] { sharedAllocations().mutex.lock(); }, unlock, unlock);
    return new SharedAllocations;
  }();
  return *instance;
}

// It stays the storage's deleter. Putting the old one back when a call ends would race with a
// resize on another thread.
void dropStorageReference(void* address) {
  SharedAllocations& shared = sharedAllocations();
  std::unique_lock lock(shared.mutex);
  const auto entry = shared.byAddress.extract(address);
  lock.unlock();  // Freeing can be slow.
}

}  // namespace

std::shared_ptr<void> shareAllocation(const c10::Storage& storage) {
  c10::StorageImpl& owner = *storage.unsafeGetStorageImpl();
  c10::DataPtr& data = owner._mutable_data_ptr_no_checks();
  if (c10::impl::cow::is_cow_data_ptr(data)) {
    return std::make_shared<c10::Storage>(c10::impl::cow::lazy_clone_storage(owner));
  }
  SharedAllocations& shared = sharedAllocations();
  const std::lock_guard guard(shared.mutex);
  void* const address = data.get_context();
  const c10::DeleterFnPtr deleter = data.get_deleter();
  if (deleter == dropStorageReference) return shared.byAddress.at(address);
  if (owner.allocator() == nullptr || deleter != owner.allocator()->raw_deleter()) return nullptr;

  // The memory changes hands only after the steps that can throw.
  const auto allocation = std::make_shared<c10::DataPtr>();
  shared.byAddress[address] = allocation;
  if (data.compare_exchange_deleter(deleter, dropStorageReference)) {
    *allocation = c10::DataPtr(address, address, deleter, data.device());
  }
  return allocation;
}

}  // namespace hcomm::pytorch
