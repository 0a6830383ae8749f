# Defines vtcm_add_model, for the source tree and for an installed copy alike. See docs/cmake.md.

function(vtcm_add_model target model)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "CAPACITY;NAME" "OPTIONS;DEPENDS")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_CAPACITY)
    message(FATAL_ERROR
      "vtcm: write vtcm_add_model(TARGET FILE CAPACITY size [NAME name] [OPTIONS flag...] [DEPENDS file...]).")
  endif()
  if(NOT DEFINED arg_NAME)
    set(arg_NAME model)
  endif()
  if(TARGET ${target}_${arg_NAME}_tables)
    message(FATAL_ERROR "vtcm: ${target} has a model called ${arg_NAME} already. Give this one another NAME.")
  endif()
  find_program(VTCM_COMMAND vtcm PATHS ENV CARGO_HOME "$ENV{HOME}/.cargo" PATH_SUFFIXES bin
    NO_CMAKE_FIND_ROOT_PATH DOC "The vtcm command, which compiles models")
  if(NOT EXISTS "${VTCM_COMMAND}")
    message(FATAL_ERROR "vtcm: the vtcm command is missing. Run `cargo install --path cli` in vtcm's sources, "
      "or set VTCM_COMMAND to its path.")
  endif()

  get_filename_component(model "${model}" ABSOLUTE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.models")
  set(header "${folder}/${arg_NAME}.h")
  add_custom_command(OUTPUT "${header}" DEPENDS "${model}" "${VTCM_COMMAND}" ${arg_DEPENDS}
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND "${VTCM_COMMAND}" compile "${model}" "--capacity=${arg_CAPACITY}" "--prefix=${arg_NAME}"
      "--header=${header}" ${arg_OPTIONS}
    COMMENT "Compiling ${model} for ${arg_CAPACITY} of VTCM"
    VERBATIM)
  # A target of its own, since a command serves only the targets of the folder that defines it.
  add_custom_target(${target}_${arg_NAME}_tables DEPENDS "${header}")
  add_dependencies(${target} ${target}_${arg_NAME}_tables)
  target_include_directories(${target} PRIVATE "${folder}")
endfunction()
