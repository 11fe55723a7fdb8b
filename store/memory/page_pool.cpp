#include "store/memory/page_pool.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <ranges>
#include <system_error>

// Free pages are poisoned, so that AddressSanitizer sees inside the pool.
#if defined(CUCKOOD_SANITIZED)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes)
#endif

namespace cuckood::store {
namespace {

constexpr std::size_t kHugePageBytes = 2 << 20;
constexpr std::size_t kPagesPerHugePage = kHugePageBytes / kPageBytes;
// Address space past the limit, for pages taken before they are made up for.
constexpr std::size_t kHeadroomBytes = 256 << 20;
constexpr std::size_t kLeastHeadroomBytes = 32 << 20;

std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

// A writer may have the page by now, so this changes nothing. MADV_POPULATE_WRITE would hold the
// lock of the whole address space, and a thread that is kept from its core would stall every
// allocation.
__attribute__((no_sanitize("address", "thread"))) void touch(char* first, std::size_t bytes) {
  constexpr std::size_t kLeastSystemPageBytes = 4096;
  for (char* byte = first; byte < first + bytes; byte += kLeastSystemPageBytes)
    __atomic_fetch_or(byte, 0, __ATOMIC_RELAXED);
}

std::size_t address_space_cap() {
  rlimit address_space{};
  getrlimit(RLIMIT_AS, &address_space);
  return address_space.rlim_cur;
}

// How far the limit may be raised later. Reserving address space costs nothing, unless it is
// capped.
std::size_t largest_limit(std::size_t limit_bytes) {
  const std::size_t installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::max(limit_bytes, std::min(installed, address_space_cap() / 8));
}

// Values in transfer cannot be evicted, so usage can pass the limit by a part of the limit. Under a
// cap, most of what is left stays for stacks, the heap and the libraries.
std::size_t with_headroom(std::size_t limit_bytes) {
  const std::size_t left = address_space_cap() - std::min(address_space_cap(), limit_bytes);
  const std::size_t headroom =
      std::min(limit_bytes / 2 + kHeadroomBytes, std::max(left / 4, kLeastHeadroomBytes));
  return round_up(limit_bytes + headroom, kHugePageBytes);
}

}  // namespace

PagePool::PagePool(std::size_t limit_bytes, std::size_t system_page_bytes)
    : pages_per_system_page_{static_cast<PageId>(pages_for(system_page_bytes))},
      largest_limit_bytes_{largest_limit(limit_bytes)},
      reserved_bytes_{with_headroom(largest_limit_bytes_)} {
  const std::size_t record_bytes =
      round_up(reserved_bytes_ / kPageBytes * sizeof(Page), kHugePageBytes);
  mapping_bytes_ = kHugePageBytes + record_bytes + reserved_bytes_;
  mapping_ =
      mmap(nullptr, mapping_bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping_ != MAP_FAILED) {
    void* start = mapping_;
    std::size_t room = mapping_bytes_;
    records_ = static_cast<Page*>(std::align(kHugePageBytes, 1, start, room));
    bytes_ = static_cast<char*>(start) + record_bytes;
    if (mprotect(records_, record_bytes, PROT_READ | PROT_WRITE) == 0 && set_limit(limit_bytes)) {
      return;
    }
    munmap(mapping_, mapping_bytes_);
  }
  throw std::system_error{errno, std::generic_category(), "cannot reserve the cache's memory"};
}

PagePool::~PagePool() {
  ASAN_UNPOISON_MEMORY_REGION(bytes_, known_pages() * kPageBytes);
  munmap(mapping_, mapping_bytes_);
}

bool PagePool::set_limit(std::size_t limit_bytes) {
  if (limit_bytes > largest_limit_bytes_) return false;
  const std::size_t usable_bytes = std::min(with_headroom(limit_bytes), reserved_bytes_);
  if (mprotect(bytes_, usable_bytes, PROT_READ | PROT_WRITE) != 0) return false;
  const std::scoped_lock lock{advice_mutex_};
  limit_bytes_ = limit_bytes;
  count_limit_pages();
  advise_huge_pages(has_holes_);
  return true;
}

void PagePool::add_outside_bytes(Outside use, std::ptrdiff_t bytes) {
  const std::scoped_lock lock{advice_mutex_};
  outside_bytes_[static_cast<std::size_t>(use)] += bytes;
  count_limit_pages();
}

std::size_t PagePool::outside_bytes_paid_for() const {
  return std::min(outside_bytes_[0] + outside_bytes_[1], limit_bytes_ / 2);
}

std::size_t PagePool::bytes_in_use() const {
  const std::size_t faulted = has_holes_ ? 0 : std::min(faulted_pages_.get(), limit_pages_.get());
  return std::max(resident_pages_.get(), faulted) * (kPageBytes + sizeof(Page)) +
         outside_bytes_paid_for();
}

void PagePool::count_limit_pages() {
  const std::size_t pages = (limit_bytes_ - outside_bytes_paid_for()) / (kPageBytes + sizeof(Page));
  std::unique_lock lock{mutex_};
  if (pages + kOverdraftPages < limit_pages_) is_coming_down_ = true;
  limit_pages_ = pages;
  const std::size_t last = round_up(std::max<std::size_t>(pages, known_pages()), kPagesPerHugePage);
  if (faulted_pages_ > last) give_back_faulted_pages(last);
  lock.unlock();
  if (preallocates_) growth_.signal();
  announce_room();
}

// We give back scattered pages, and the kernel would fill those holes in again to make huge pages.
void PagePool::advise_huge_pages(bool has_holes) {
  has_holes_ = has_holes;
  // The kernel would have us wait for a fault that is under way. On a busy host, the thread that
  // faults ahead can be kept from its core for seconds in the middle of one.
  const std::unique_lock no_fault{fault_mutex_, std::try_to_lock};
  is_advice_overdue_ = !no_fault;
  if (!no_fault) return;
  // Past the limit, a writer that borrows one page would wait for a huge one, and we would keep it.
  const std::size_t huge_bytes =
      has_holes ? 0 : round_up(limit_pages_ * kPageBytes, kHugePageBytes);
  madvise(bytes_, huge_bytes, MADV_HUGEPAGE);
  madvise(bytes_ + huge_bytes, reserved_bytes_ - huge_bytes, MADV_NOHUGEPAGE);
}

void PagePool::give_overdue_advice() {
  if (!is_advice_overdue_) return;
  const std::scoped_lock lock{advice_mutex_};
  advise_huge_pages(has_holes_);
  if (!is_advice_overdue_) growth_.signal();
}

bool PagePool::resume_huge_pages() {
  if (!has_holes_ || resident_pages_ < known_pages()) return false;
  const std::scoped_lock lock{advice_mutex_};
  advise_huge_pages(false);
  growth_.signal();
  return true;
}

bool PagePool::preallocate_returned_page() {
  if (!preallocates_ || !has_holes_) return false;
  std::unique_lock lock{mutex_};
  if (returned_.empty() || resident_pages_ >= limit_pages_) return false;
  const PageId page = returned_.pop_back(records_);
  records_[page].is_returned = false;
  ++resident_pages_;
  lock.unlock();
  touch(bytes(page), kPageBytes);
  lock.lock();
  free_.push_front(records_, page);
  return true;
}

PageId PagePool::take() {
  std::unique_lock lock{mutex_};
  bool nears_unfaulted_memory = false;
  PageId page = kNoPage;
  if (!free_.empty()) {
    page = free_.pop_back(records_);
  } else if (!returned_.empty()) {
    page = returned_.pop_back(records_);
    records_[page].is_returned = false;
    ++resident_pages_;
  } else {
    page = known_pages();
    std::construct_at(&records_[page]);
    known_pages_.store(page + 1, std::memory_order_release);
    ++resident_pages_;
    nears_unfaulted_memory = page % kPagesPerHugePage == 1;
  }
  ++used_pages_;
  records_[page].opened_at = ++stamp_;
  lock.unlock();
  ASAN_UNPOISON_MEMORY_REGION(bytes(page), kPageBytes);
  if (nears_unfaulted_memory) growth_.signal();
  return page;
}

PageId PagePool::set_aside() {
  const PageId page = take();
  ++pages_aside_;
  return page;
}

void PagePool::release_aside(PageId page) {
  --pages_aside_;
  release(page);
}

void PagePool::release(PageList pages) {
#if defined(CUCKOOD_SANITIZED)
  for (PageList rest = pages; !rest.empty(); --rest.size, rest.first = records_[rest.first].next) {
    ASAN_POISON_MEMORY_REGION(bytes(rest.first), kPageBytes);
  }
#endif
  std::unique_lock lock{mutex_};
  used_pages_ -= pages.size;
  if (is_coming_down_ && used_pages_ <= limit_pages_) is_coming_down_ = false;
  free_.append(records_, pages);
  lock.unlock();
  announce_room();
}

bool PagePool::fault_in_ahead() {
  const std::size_t known = known_pages();
  // Writers that catch up clear the same huge pages as this thread, and both fall further behind.
  // The lead lets it be kept from its core for a while, and is a small part of what is in use.
  const std::size_t lead = std::clamp(known / 8, 2 * kPagesPerHugePage, 16 * kPagesPerHugePage);
  const std::size_t start =
      std::max<std::size_t>(faulted_pages_, round_up(known, kPagesPerHugePage));
  const std::size_t end =
      std::min<std::size_t>(preallocates_ ? SIZE_MAX : known + lead, limit_pages_);
  if ((known == 0 && !preallocates_) || has_holes_ || is_advice_overdue_ || start >= end)
    return false;
  const std::scoped_lock faulting{fault_mutex_};
  // The thread may be kept from its core for seconds, and go on when the container has shrunk. One
  // byte brings the whole huge page if that fits. Asking for all of it could have the server
  // killed, so that is only for those who want it even where there are no huge pages.
  touch(bytes(static_cast<PageId>(start)), preallocates_ ? kHugePageBytes : 1);
  faulted_pages_ = start + kPagesPerHugePage;
  return true;
}

void PagePool::return_to_system(std::size_t first, std::size_t count) const {
  // The first splits a huge page. Otherwise the container is charged for all of it until memory
  // runs out.
  for (const int advice : {MADV_COLD, MADV_DONTNEED})
    madvise(bytes(static_cast<PageId>(first)), count * kPageBytes, advice);
}

void PagePool::stop_growing_ahead() {
  const std::scoped_lock advising{advice_mutex_};
  advise_huge_pages(true);
  const std::scoped_lock lock{mutex_};
  give_back_faulted_pages(round_up(known_pages(), pages_per_system_page_));
  faulted_pages_ = 0;
}

void PagePool::give_back_faulted_pages(std::size_t from) {
  return_to_system(from, round_up(std::max(from, faulted_pages_.get()), kPagesPerHugePage) - from);
  faulted_pages_ = from;
}

bool PagePool::return_free_page_to_system() {
  const std::scoped_lock one_at_a_time{returning_mutex_};
  if (!has_holes_) stop_growing_ahead();
  std::unique_lock lock{mutex_};
  if (free_.empty()) return false;
  const PageId page = free_.pop_front(records_);
  PageList returning = PageList::of(records_, page);
  // A system page may hold several of ours, and the kernel wipes all of it.
  const PageId first = page - page % pages_per_system_page_;
  auto neighbours = std::views::iota(first, first + pages_per_system_page_) |
                    std::views::filter([page](PageId each) { return each != page; });
  if (std::ranges::all_of(neighbours, [this](PageId each) {
        return each < known_pages() && records_[each].is_returned;
      })) {
    // Off the list, so that nobody takes them meanwhile.
    for (const PageId neighbour : neighbours) {
      returned_.remove(records_, neighbour);
      returning.push_back(records_, neighbour);
    }
    lock.unlock();
    return_to_system(first, pages_per_system_page_);
    lock.lock();
  }
  records_[page].is_returned = true;
  returned_.append(records_, returning);
  resident_pages_ -= 1;
  return true;
}

}  // namespace cuckood::store
