# Gives C and C++ projects the targets vtcm::vtcm and vtcm::hap, and vtcm_add_model. See docs/cmake.md.
cmake_minimum_required(VERSION 3.16...3.31)

file(STRINGS Cargo.toml vtcm_version REGEX "^version = \"" LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" vtcm_version "${vtcm_version}")
# Cargo compiles the library, so it needs no compiler of CMake's.
project(vtcm VERSION ${vtcm_version} LANGUAGES NONE)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" vtcm_is_top_level)
option(VTCM_INSTALL "Add vtcm's files to what `cmake --install` installs" ${vtcm_is_top_level})
set(VTCM_TARGET "" CACHE STRING
  "host, hexagon-v60 to hexagon-v81, cortex-m or a Rust thumb target; empty to follow the compiler")
set(VTCM_RUST_SRC "" CACHE PATH "The `library` folder of rust-src, if the Rust toolchain lacks it")
set(VTCM_CARGO_TARGET_DIR "" CACHE PATH "Where cargo builds; empty for a folder of this build tree")

include(cmake/infer-target.cmake)
include(cmake/library.cmake)
include(cmake/model.cmake)
include(cmake/targets.cmake)

set(vtcm_target "${VTCM_TARGET}")
if(NOT vtcm_target)
  if(vtcm_is_top_level)
    enable_language(C)
  endif()
  _vtcm_infer_target(vtcm_target)
endif()
message(STATUS "vtcm: building for ${vtcm_target}")

set(vtcm_library "${PROJECT_BINARY_DIR}/libvtcm.a")
_vtcm_add_library_build(vtcm_cargo "${vtcm_target}" "${vtcm_library}")
_vtcm_import_targets("${vtcm_target}" "${vtcm_library}"
  "${PROJECT_SOURCE_DIR}/capi/include" "${PROJECT_SOURCE_DIR}/capi/providers" GLOBAL)
add_dependencies(vtcm::vtcm vtcm_cargo)

if(VTCM_INSTALL)
  include(cmake/install.cmake)
endif()
