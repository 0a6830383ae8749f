# A toolchain file for clang and Rust's linker, with no C library. The tests give the compiler,
# its target and flags, and the linker.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_USER_MAKE_RULES_OVERRIDE "${CMAKE_CURRENT_LIST_DIR}/shared-objects.cmake")
