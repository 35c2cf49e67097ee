#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>

#include "backends/posix/shared_memory.hpp"
#include "runtime/mpirun/rank_file.hpp"

namespace twinrail::runtime {

/// A RankFile and the text that follows it, as the agent and the MPI process both open it.
class SharedRankFile {
public:
  explicit SharedRankFile(std::string path)
      : path_(std::move(path)), memory_(backends::MemoryFile::map(path_, sizeof(RankFile))) {}

  RankFile* operator->() const { return memory_.at<RankFile>(0); }
  RankFile& operator*() const { return *memory_.at<RankFile>(0); }

  std::string text() const {
    std::ifstream file(path_, std::ios::binary);
    std::ostringstream text;
    text << file.seekg(sizeof(RankFile)).rdbuf();
    return text.str();
  }
  void set_text(std::string_view text) const {
    std::filesystem::resize_file(path_, sizeof(RankFile));
    std::ofstream(path_, std::ios::binary | std::ios::app) << text;
  }

private:
  std::string path_;
  backends::SharedMemory memory_;
};

} // namespace twinrail::runtime
