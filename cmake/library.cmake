# Finds Rust, and has capi/builder make libvtcm.a.

# Gives the start of a command that runs the builder, and stops if Rust is missing or too old.
function(_vtcm_builder_command result target_dir)
  set(oldest_rust 1.95)
  # Not the latest, which may be unable to build for Hexagon: see capi/builder/src/compiler.rs.
  set(get_rust "`rustup toolchain install 1.96.0 --component rust-src`")
  find_program(VTCM_CARGO cargo PATHS ENV CARGO_HOME "$ENV{HOME}/.cargo" PATH_SUFFIXES bin
    NO_CMAKE_FIND_ROOT_PATH DOC "The cargo that builds vtcm")
  if(NOT EXISTS "${VTCM_CARGO}")
    message(FATAL_ERROR "vtcm: cargo is missing. Get rustup from https://rustup.rs and run "
      "${get_rust}, or set VTCM_CARGO to the path of a cargo.")
  endif()

  # Cargo cannot reach Make's job server, and would warn. Left alone, rustup may install toolchains.
  set(in_environment "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS --unset=MFLAGS RUSTUP_AUTO_INSTALL=0)
  # The user's Rust flags are for their firmware. This variable overrides every source of them.
  list(APPEND in_environment CARGO_ENCODED_RUSTFLAGS=--cap-lints=allow)
  get_filename_component(rust_programs "${VTCM_CARGO}" DIRECTORY)
  if(NOT DEFINED ENV{RUSTC} AND EXISTS "${rust_programs}/rustc")
    list(APPEND in_environment "RUSTC=${rust_programs}/rustc")
  endif()

  execute_process(COMMAND ${in_environment} "${VTCM_CARGO}" -vV
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE banner ERROR_VARIABLE banner)
  if(NOT banner MATCHES "release: ([0-9.]+).*\nhost: ([^\r\n]+)")
    message(FATAL_ERROR "vtcm: ${VTCM_CARGO} does not work:\n${banner}")
  elseif(CMAKE_MATCH_1 VERSION_LESS oldest_rust)
    message(FATAL_ERROR "vtcm: Rust ${oldest_rust} or later is needed, and ${VTCM_CARGO} is "
      "${CMAKE_MATCH_1}. Run ${get_rust}, and set VTCM_CARGO to what "
      "`rustup which cargo --toolchain 1.96.0` prints.")
  endif()
  set(${result} ${in_environment} "${VTCM_CARGO}" run --quiet --locked "--target=${CMAKE_MATCH_2}"
    --manifest-path=capi/builder/Cargo.toml "--target-dir=${target_dir}" -- PARENT_SCOPE)
endfunction()

function(_vtcm_add_library_build name target library)
  set(target_dir "${PROJECT_BINARY_DIR}/cargo")
  if(VTCM_CARGO_TARGET_DIR)
    get_filename_component(target_dir "${VTCM_CARGO_TARGET_DIR}" ABSOLUTE BASE_DIR "${CMAKE_BINARY_DIR}")
  endif()
  _vtcm_builder_command(builder "${target_dir}")
  # Cargo tells sources apart by path, so a link to them must not look like another copy.
  get_filename_component(root "${PROJECT_SOURCE_DIR}" REALPATH)
  set(settings "--target=${target}" "--rust-src=${VTCM_RUST_SRC}"
    "--root=${root}" "--target-dir=${target_dir}")

  execute_process(COMMAND ${builder} check ${settings}
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" RESULT_VARIABLE status ERROR_VARIABLE problems)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "vtcm: ${problems}")
  endif()

  get_filename_component(output_dir "${library}" DIRECTORY)
  # Only cargo knows what is out of date, so the builder always runs, by depending on a file that
  # never exists. It leaves a current library alone.
  set(always "${output_dir}/always")
  add_custom_command(OUTPUT "${always}" COMMAND "${CMAKE_COMMAND}" -E true COMMENT "")
  set_source_files_properties("${always}" PROPERTIES SYMBOLIC TRUE)
  add_custom_command(OUTPUT "${library}" DEPENDS "${always}"
    COMMAND ${builder} build ${settings} "--output-dir=${output_dir}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMENT "Building libvtcm.a for ${target}, if it is out of date"
    VERBATIM)
  add_custom_target(${name} ALL DEPENDS "${library}")
endfunction()
