//===- Json.cpp - Reports, to and from JSON -------------------------------===//
#include "explain/report/Explanation.h"
#include "explain/report/Work.h"

#include <nlohmann/json.hpp>

namespace tilec::report {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Buffer, kind, tensor, line, bytes, copies)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Traffic, kind, tensor, line, by, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Product, instruction, type, line, cycles)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Registers, count, source, afterHandover, spilledBytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Occupancy, blocks, warps, maxWarps, limitedBy)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Kernel, name, file, line, warps, producerWarps, cluster, packed,
                                   stages, persistent, residentBlocks, sharedBytes, buffers,
                                   registers, occupancy, accesses, products, ptx)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SlowPath, file, line, column, message, text, kernels)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Entry, name, kind, plan, kernels, slowPaths)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Explanation, version, target, entries)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Work, products, others, programs, programsCounted, guessesBranch,
                                   obstacle)

namespace {

using Json = nlohmann::json;

/// All of it is ASCII, so a name or a line of source can do nothing to a terminal.
std::string write(const Json &json) {
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

template <typename T>
Expected<T> read(std::string_view text) try {
  return Json::parse(text).get<T>();
} catch (const Json::exception &error) {
  return Error{ErrorCode::Internal, std::string("cannot read a report: ") + error.what()};
}

} // namespace

std::string toJson(const Explanation &explanation) {
  Json json = explanation;
  for (Json &entry : json["entries"])
    for (Json &kernel : entry["kernels"])
      if (kernel["ptx"].get_ref<std::string &>().empty())
        kernel.erase("ptx");
  return write(json);
}
std::string toJson(const Work &work) { return write(work); }

Expected<Explanation> readExplanation(std::string_view json) { return read<Explanation>(json); }
Expected<Work> readWork(std::string_view json) { return read<Work>(json); }

} // namespace tilec::report
