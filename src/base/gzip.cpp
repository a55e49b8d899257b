#include "base/gzip.h"

#include <zlib.h>

#include <array>
#include <memory>

namespace berth {
namespace {

constexpr Bytes kUnpackedAtAnyRatio = 64 * kMiB;
constexpr Bytes kLargestPackingRatio = 250;

// zlib keeps a pointer to its stream, so this must not move.
class GzipStream {
 public:
  GzipStream(std::string name, std::string start, ByteSource rest)
      : name_(std::move(name)), input_(std::move(start)), source_(std::move(rest)) {
    constexpr int kExpectGzipHeader = 16;
    status_ = inflateInit2(&stream_, MAX_WBITS + kExpectGzipHeader);
  }
  ~GzipStream() { inflateEnd(&stream_); }
  GzipStream(const GzipStream&) = delete;
  GzipStream& operator=(const GzipStream&) = delete;
  GzipStream(GzipStream&&) = delete;
  GzipStream& operator=(GzipStream&&) = delete;

  Result<std::size_t> read_some(std::string& out) {
    while (true) {
      if (status_ == Z_STREAM_END) {
        if (!TRY(find_next_member())) return 0;
        status_ = inflateReset(&stream_);
      }
      // With this status, zlib says that it can do no more without further input.
      if (status_ == Z_BUF_ERROR) {
        if (TRY(source_(input_)) == 0) return bad_input("{} is cut short: its gzip data has no end", name_);
      } else if (status_ != Z_OK) {
        return bad_input("{} has damaged gzip data: {}", name_, zlib_message());
      }
      TRY(check_ratio());
      if (const std::size_t size = inflate_into(out); size > 0) return size;
    }
  }

 private:
  std::size_t inflate_into(std::string& out) {
    std::array<char, 16 * kKiB> buffer;
    stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
    stream_.avail_in = static_cast<uInt>(input_.size());
    stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_.avail_out = buffer.size();
    status_ = inflate(&stream_, Z_NO_FLUSH);

    const std::size_t consumed = input_.size() - stream_.avail_in;
    const std::size_t produced = buffer.size() - stream_.avail_out;
    input_.erase(0, consumed);
    out.append(buffer.data(), produced);
    packed_size_ += consumed;
    unpacked_size_ += produced;
    return produced;
  }

  // Skips any padding, and returns whether more data follows it.
  Result<bool> find_next_member() {
    while (true) {
      input_.erase(0, input_.find_first_not_of('\0'));
      if (!input_.empty()) return true;
      if (TRY(source_(input_)) == 0) return false;
    }
  }

  Result<> check_ratio() const {
    if (unpacked_size_ <= kUnpackedAtAnyRatio + (kLargestPackingRatio * packed_size_)) return {};
    return bad_input("{} unpacks to more than {} times its size", name_, kLargestPackingRatio)
        .help("if you trust it, unpack it with zcat");
  }

  const char* zlib_message() const {
    if (stream_.msg != nullptr) return stream_.msg;
    return zError(status_);
  }

  std::string name_;
  std::string input_;  // This has been read from the source, and zlib has not consumed it yet.
  ByteSource source_;
  z_stream stream_{};
  int status_ = Z_OK;
  Bytes packed_size_ = 0;
  Bytes unpacked_size_ = 0;
};

}  // namespace

ByteSource gunzip(std::string name, std::string start, ByteSource rest) {
  const auto stream = std::make_shared<GzipStream>(std::move(name), std::move(start), std::move(rest));
  return [stream](std::string& out) { return stream->read_some(out); };
}

}  // namespace berth
