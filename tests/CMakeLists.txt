# Builds the C tests and the benchmark programs. Each tests/FOLDER/test_NAME.c becomes a program that ctest runs.
# `./dev test --quick` leaves out the tests that have the label "slow".

# The Python tests compile this file themselves. It is built here so that compiler warnings and clang-tidy cover it.
add_library(loopback_only OBJECT workloads/loopback_only.c)

add_executable(jfr_decode bench/jfr_decode.c)
target_link_libraries(jfr_decode PRIVATE daemon)
add_executable(large_service bench/large_service.c)
target_link_libraries(large_service PRIVATE daemon)

pkg_check_modules(test_packages IMPORTED_TARGET cmocka)
if(NOT test_packages_FOUND)
    message(STATUS "Leaving out the unit tests: they need cmocka")
    return()
endif()

# The code that protoc-c generates for pprof is the independent reader that our own codec is compared with.
set(reference "${CMAKE_CURRENT_BINARY_DIR}/reference/profile.pb-c")
file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/reference")
add_custom_command(
    OUTPUT "${reference}.c" "${reference}.h"
    COMMAND "${PROTOC_C}" --c_out=reference "-I${CMAKE_CURRENT_SOURCE_DIR}/support" profile.proto
    DEPENDS support/profile.proto
    VERBATIM)
add_library(reference_codec STATIC "${reference}.c")
target_compile_options(reference_codec PRIVATE -w)
target_include_directories(reference_codec SYSTEM PUBLIC "${CMAKE_CURRENT_BINARY_DIR}/reference")

add_executable(pprof_decode bench/pprof_decode.c)
target_link_libraries(pprof_decode PRIVATE daemon reference_codec)

# The allocation functions are wrapped so that a test can make any one allocation fail.
add_library(test_support OBJECT support/support.c)
target_compile_definitions(test_support PUBLIC TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(test_support PUBLIC daemon reference_codec PkgConfig::test_packages)
target_link_options(test_support PUBLIC "LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup")

file(GLOB unit_tests CONFIGURE_DEPENDS */test_*.c)
list(FILTER unit_tests EXCLUDE REGEX "/faults/[^/]*$")
foreach(source IN LISTS unit_tests)
    get_filename_component(name "${source}" NAME_WE)
    add_executable(${name} "${source}")
    target_link_libraries(${name} PRIVATE test_support)
    add_test(NAME ${name} COMMAND ${name})
endforeach()
set_tests_properties(test_month PROPERTIES LABELS slow)

add_subdirectory(faults)
add_subdirectory(fuzz)
