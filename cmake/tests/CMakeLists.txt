# An outside project. The tests put the files from the docs beside it, and set WAY to one.
cmake_minimum_required(VERSION 3.16)
project(outside C)
string(APPEND CMAKE_C_FLAGS " -Wall -Werror")

include(${WAY}.cmake)

include(program.cmake)
target_sources(app PRIVATE ${START_UP})

if(NOT CMAKE_CROSSCOMPILING)
  include(model.cmake)
  set(OTHER_NAME other CACHE STRING "What the second model is called")
  vtcm_add_model(network block.tflite CAPACITY 4KiB NAME ${OTHER_NAME} OPTIONS --band-rows 1)
  # The example includes its model's file by a path from there.
  target_include_directories(network PRIVATE vtcm .)
endif()

if(NOT CMAKE_C_COMPILER_TARGET MATCHES "^thumb")
  include(shared.cmake)
  add_library(hmx OBJECT hmx.c)
  target_link_libraries(hmx PRIVATE vtcm::hap)
  target_include_directories(hmx PRIVATE ${HEXAGON_SDK_ROOT}/incs)
  add_library(one_call MODULE one_call.c)
  target_link_libraries(one_call PRIVATE vtcm::vtcm)
endif()
