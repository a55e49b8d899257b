// One job, as its engine would read its script.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "check/script/trace.h"
#include "formats/flags.h"
#include "formats/slurm/shape.h"

namespace berth::check {

using formats::slurm::Count;

constexpr std::string_view kShapeOptions =
    "nodes gres gpus gpus-per-node gpus-per-task ntasks ntasks-per-node tasks-per-node ntasks-per-gpu";
constexpr std::string_view kGpuOptions = "gres gpus gpus-per-node gpus-per-task";

struct ScriptJob {
  enum class Engine : std::uint8_t { kNone, kSlurm, kSge };
  Engine engine = Engine::kNone;
  Excerpt text;
  bool is_template = false;
  bool has_too_many_lines = false;  // Of directives, so that only the first were read.
  bool is_inner = false;            // Another file holds or writes it.
  Count lane_gpus;                  // The num_gpu with which cryoSPARC would fill it in.

  std::vector<Excerpt> comments;  // Whole lines only.
  std::vector<Excerpt> lines;     // The directives that the engine reads, without their prefix.
  std::vector<Excerpt> late;
  Flags options;  // Of Grid Engine's "-l a=1,b=2", one for each resource, named "l:a".
  Span first_command;

  formats::slurm::Shape shape;
  bool shape_is_known = false;  // Its options are all plain, and it is one job, not a heterogeneous one.
  Trace trace;

  [[nodiscard]] const Flag* option(std::string_view names) const { return find_flag(options, names); }
  // The option that asks for GPUs, shards or MPS, or null.
  [[nodiscard]] const Flag* gpu_option() const;
  // No place for an option that is not there.
  [[nodiscard]] Span place_of(std::string_view names) const {
    return option(names) == nullptr ? Span() : option(names)->span;
  }
  [[nodiscard]] Span gpu_place() const { return gpu_option() == nullptr ? Span() : gpu_option()->span; }
  // These are nothing unless the script settles them.
  [[nodiscard]] Count nodes() const { return shape_is_known ? shape.node_count() : std::nullopt; }
  [[nodiscard]] Count count_in(const Flag* flag) const;
  [[nodiscard]] Count gpus() const;
  [[nodiscard]] Count gpus_on_node() const;
};

// A template gives one for each of its branches, and a script one more for each that it writes.
std::deque<ScriptJob> read_jobs(const Excerpt& text, bool is_inner);

// Whether a value is neither a variable nor a placeholder.
bool is_plain(const Excerpt& value);
bool asks_for_gpus(const Flag& flag);

}  // namespace berth::check
