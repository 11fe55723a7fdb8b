#pragma once

#include <sys/stat.h>

#include <atomic>
#include <string>
#include <vector>

#include "server/os/descriptor.hpp"
#include "store/base/disk.hpp"

namespace cuckood::server {

struct DiskFile {
  std::string path;
  std::uint64_t bytes;
};

// The files of -o ext_path, one after another, as one disk. The first block of each is its seal.
class DiskFiles final : public store::Disk {
 public:
  // Makes, locks and unseals them. Those on a tmpfs may take `memory_bytes` in all. Throws
  // StartError, and then leaves them as they were.
  //
  // `inherited` are those of a server that is handing over, which asked for those sizes. If they
  // are the same files, they are shared as they are. Otherwise a new file is made for any that is
  // among them, since the old server is still reading from it.
  DiskFiles(const std::vector<DiskFile>& files, std::uint64_t memory_bytes,
            std::span<const Descriptor> inherited = {},
            std::span<const std::uint64_t> bytes_asked = {});
  ~DiskFiles() override;

  [[nodiscard]] bool is_shared() const { return is_shared_; }
  // Gives those new files their names. Throws StartError.
  void replace_inherited();
  [[nodiscard]] std::vector<Descriptor> copy_descriptors() const;

  [[nodiscard]] std::uint64_t size() const override { return size_; }
  [[nodiscard]] bool read(std::uint64_t offset, std::span<char> into) override;
  [[nodiscard]] bool write(std::uint64_t offset, std::span<const char> bytes) override;
  [[nodiscard]] bool seal(std::uint64_t token) override;
  [[nodiscard]] bool was_sealed_with(std::uint64_t token) const override;
  void report(Gravity gravity, std::string_view trouble) override;

 private:
  struct Open {
    std::string name;  // In quotes, for the log.
    Descriptor descriptor;
    std::string path_if_new;
    struct stat found;
    std::uint64_t found_seal;
    std::uint64_t bytes;      // Of all of the file.
    std::uint64_t start = 0;  // On the disk as a whole.
    std::uint64_t size = 0;
  };

  void share(const std::vector<DiskFile>& files, std::span<const Descriptor> inherited);
  void add(const DiskFile& file);
  void fit_in_memory(std::uint64_t memory_bytes);
  void fit_in_file_system(Open& file);
  void allocate();
  void put_back();
  [[nodiscard]] std::uint64_t seal_of(const Open& file, std::uint64_t token) const;
  // Calls move(descriptor, offset in the file, bytes done, size), as pread() or pwrite().
  template <class Move>
  [[nodiscard]] bool transfer(std::string_view verb, std::uint64_t offset, std::size_t size,
                              Move move);
  [[nodiscard]] bool may_warn();

  std::vector<Open> files_;
  bool is_shared_ = false;
  std::vector<std::string> to_replace_;  // Each by its draft.
  std::uint64_t size_ = 0;
  std::atomic<std::int64_t> last_warning_second_{-1};
};

}  // namespace cuckood::server
