// Decides on tracks with a graph from `rangeguard export MODEL --by-track`, and checks each
// decision against the test vectors that make_vectors.py wrote.
//
//     decide_tracks rejector.onnx vectors.txt

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

struct Decision {
  bool unknown;
  int64_t reason;  // An index into the graph's metadata `reasons`: 0 is known, 1 is novel.
  int64_t type;    // An index into its metadata `types`, or -1.
  float p_value;
};

class Rejector {
 public:
  explicit Rejector(const std::filesystem::path& graph)
      : session_(env_, graph.c_str(), one_thread()),
        profile_shape_(row_shape(0)),
        state_shape_(row_shape(1)) {}

  // Takes the next profile of a track, and gives the decision on that track so far.
  Decision decide(const std::string& track, std::vector<float>& profile) {
    // A new track starts from zeros.
    std::vector<float>& state = states_.try_emplace(track, state_shape_[1], 0.0f).first->second;
    const std::array inputs{tensor(profile, profile_shape_), tensor(state, state_shape_)};
    const auto outputs = session_.Run(Ort::RunOptions{}, kInputs.data(), inputs.data(),
                                      inputs.size(), kOutputs.data(), kOutputs.size());
    std::copy_n(outputs[4].GetTensorData<float>(), state.size(), state.begin());
    return {*outputs[0].GetTensorData<bool>(), *outputs[1].GetTensorData<int64_t>(),
            *outputs[2].GetTensorData<int64_t>(), *outputs[3].GetTensorData<float>()};
  }

  // Call this when the tracker drops a track, before its name is used again.
  void forget(const std::string& track) { states_.erase(track); }

 private:
  static constexpr std::array kInputs{"profiles", "state"};
  static constexpr std::array kOutputs{"track_unknown", "track_reason", "track_type",
                                       "track_p_value", "next_state"};

  static Ort::SessionOptions one_thread() {
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(1);
    return options;
  }

  // The shape of an input that holds one row.
  std::vector<int64_t> row_shape(size_t input) const {
    if (session_.GetInputCount() != kInputs.size()) {
      throw std::runtime_error("this example needs a graph that takes `profiles` and `state`");
    }
    auto shape = session_.GetInputTypeInfo(input).GetTensorTypeAndShapeInfo().GetShape();
    shape[0] = 1;
    return shape;
  }

  Ort::Value tensor(std::vector<float>& values, const std::vector<int64_t>& shape) const {
    return Ort::Value::CreateTensor<float>(memory_, values.data(), values.size(), shape.data(),
                                           shape.size());
  }

  Ort::Env env_{ORT_LOGGING_LEVEL_WARNING, "rangeguard"};
  Ort::MemoryInfo memory_ = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  Ort::Session session_;
  std::vector<int64_t> profile_shape_, state_shape_;
  std::unordered_map<std::string, std::vector<float>> states_;
};

// Another processor may round a profile onto the next row of the table of p-values.
constexpr float kPValueTolerance = 0.02f;

bool agree(const Decision& a, const Decision& b) {
  return a.unknown == b.unknown && a.reason == b.reason && a.type == b.type &&
         std::abs(a.p_value - b.p_value) <= kPValueTolerance;
}

int main(int count, char** arguments) try {
  if (count != 3) throw std::runtime_error("usage: decide_tracks rejector.onnx vectors.txt");
  Rejector rejector(arguments[1]);
  std::ifstream vectors(arguments[2]);
  int rows = 0, wrong = 0;
  for (std::string line; std::getline(vectors, line); ++rows) {
    std::istringstream fields(line);
    std::string track;
    Decision expected{};
    fields >> track >> expected.unknown >> expected.reason >> expected.type >> expected.p_value;
    std::vector<float> profile;
    for (float cell; fields >> cell;) profile.push_back(cell);

    if (!agree(rejector.decide(track, profile), expected)) {
      std::cerr << "row " << rows << " of track " << track << " differs\n";
      ++wrong;
    }
  }
  if (rows == 0) throw std::runtime_error("found no test vectors");
  std::cout << rows - wrong << " of " << rows << " decisions agree\n";
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 2;
}
