# Installs the library, the headers, the provider's source and the package for find_package.

include(CMakePackageConfigHelpers)

# GNUInstallDirs would need a compiler, and its lib64 is not searched when cross-compiling.
set(vtcm_package_dir lib/cmake/vtcm)
install(FILES "${vtcm_library}" DESTINATION lib)
install(DIRECTORY capi/include/ DESTINATION include)
install(DIRECTORY capi/providers DESTINATION share/vtcm)

configure_file(cmake/vtcm-config.cmake.in package/vtcm-config.cmake @ONLY)
write_basic_package_version_file("${PROJECT_BINARY_DIR}/package/vtcm-config-version.cmake"
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(DIRECTORY "${PROJECT_BINARY_DIR}/package/" DESTINATION ${vtcm_package_dir})
install(FILES cmake/model.cmake cmake/targets.cmake DESTINATION ${vtcm_package_dir})
