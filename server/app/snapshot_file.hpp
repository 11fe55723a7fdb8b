#pragma once

#include <string>

#include "server/os/descriptor.hpp"
#include "server/service/memory_limit.hpp"

namespace cuckood::server {

// The file of -e, which carries the cache from one run to the next. While the server runs there is
// no such file, so a crash cannot bring back what has since been deleted or overwritten.
class SnapshotFile {
 public:
  // Waits for a server that is saving there. Throws StartError if one goes on running, or if
  // nothing could be saved there. It may be that of a server that is handing over to this one.
  SnapshotFile(const std::string& path, bool is_predecessors);

  // Loads the file, if there is one, and removes it. One that is not wholly usable is renamed
  // instead. Throws StartError only if it can be neither.
  void load_and_remove(store::Store& store, MemoryLimit& memory) const;
  void discard() const;
  // Throws std::system_error, leaving no file. The store is of no use afterwards.
  void save(store::Store& store) const;

 private:
  void lock(const std::string& name) const;
  [[nodiscard]] bool is_locked_by_another(const std::string& name) const;
  void claim_name() const;
  [[nodiscard]] Descriptor create_draft() const;
  [[nodiscard]] bool exists(const std::string& name) const;
  void move(const std::string& from, const std::string& to) const;
  void set_aside(const std::string& name, std::string_view why) const;

  std::string path_;  // For messages.
  Descriptor folder_;
  // In the folder.
  std::string name_;
  std::string saving_name_;
  std::string loading_name_;
};

}  // namespace cuckood::server
