# Defines vtcm::vtcm and vtcm::hap, for the source tree and for an installed copy alike.

# Further arguments go to add_library.
function(_vtcm_import_targets target library include_dir provider_dir)
  add_library(vtcm::vtcm STATIC IMPORTED ${ARGN})
  set_target_properties(vtcm::vtcm PROPERTIES
    IMPORTED_LOCATION "${library}" INTERFACE_INCLUDE_DIRECTORIES "${include_dir}")
  if(target STREQUAL "host")
    # The simulator uses Rust's standard library.
    set_property(TARGET vtcm::vtcm PROPERTY INTERFACE_LINK_LIBRARIES pthread ${CMAKE_DL_LIBS} m)
  else()
    set_property(TARGET vtcm::vtcm PROPERTY INTERFACE_COMPILE_DEFINITIONS VTCM_NO_SIMULATOR)
  endif()
  if(NOT APPLE)
    # Not for programs: there it would drop a vector table that the linker script does not KEEP.
    set(is_shared "$<IN_LIST:$<TARGET_PROPERTY:TYPE>,SHARED_LIBRARY$<SEMICOLON>MODULE_LIBRARY>")
    set_property(TARGET vtcm::vtcm PROPERTY
      INTERFACE_LINK_OPTIONS "$<${is_shared}:LINKER:--gc-sections>")
  endif()

  # Only the user's target knows where the SDK's headers are, so it compiles the provider.
  add_library(vtcm::hap INTERFACE IMPORTED ${ARGN})
  set_target_properties(vtcm::hap PROPERTIES
    INTERFACE_SOURCES "${provider_dir}/vtcm_hap.c"
    INTERFACE_INCLUDE_DIRECTORIES "${provider_dir}"
    INTERFACE_COMPILE_DEFINITIONS VTCM_HAP_HIDDEN
    INTERFACE_LINK_LIBRARIES vtcm::vtcm)
endfunction()
