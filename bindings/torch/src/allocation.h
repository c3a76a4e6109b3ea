// Keeps a storage's memory allocated even if the storage lets go of it.
#pragma once

#include <c10/core/Storage.h>

#include <memory>

namespace hcomm::pytorch {

// A reference to a storage doesn't stop resize_() or share_memory_() from freeing its memory. After
// this, the memory goes only when both the storage and the result have let go of it. Gives null for
// memory that the storage's allocator did not provide, such as NumPy's or a window's.
std::shared_ptr<void> shareAllocation(const c10::Storage& storage);

}  // namespace hcomm::pytorch
