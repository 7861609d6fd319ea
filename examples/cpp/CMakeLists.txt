cmake_minimum_required(VERSION 3.18)
project(decide_tracks CXX)

# Point CMAKE_PREFIX_PATH at ONNX Runtime: a release archive, or a conda environment.
find_path(ONNXRUNTIME_HEADERS onnxruntime_cxx_api.h
          PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)

add_executable(decide_tracks decide_tracks.cpp)
target_compile_features(decide_tracks PRIVATE cxx_std_17)
target_include_directories(decide_tracks SYSTEM PRIVATE ${ONNXRUNTIME_HEADERS})
target_link_libraries(decide_tracks PRIVATE ${ONNXRUNTIME_LIBRARY})
# A conda environment keeps the newer C++ runtime that the library needs beside it.
get_filename_component(ONNXRUNTIME_FOLDER ${ONNXRUNTIME_LIBRARY} DIRECTORY)
target_link_directories(decide_tracks PRIVATE ${ONNXRUNTIME_FOLDER})
