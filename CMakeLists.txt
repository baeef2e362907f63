cmake_minimum_required(VERSION 3.20)
project(stackwell VERSION 0.2.0 LANGUAGES C)

option(STACKWELL_WERROR "Treat warnings as errors" OFF)
set(STACKWELL_SANITIZE "" CACHE STRING "The sanitizers to build with, such as address,undefined")
option(STACKWELL_TESTS "Build the unit tests and benchmarks, if cmocka is installed" ON)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON) # The extension shares code with the program.
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 STACKWELL_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wno-missing-field-initializers -Wno-unused-parameter -fstack-protector-strong)
add_compile_options(-UNDEBUG) # Release builds keep their assertions.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    add_compile_options(-Wno-format-truncation) # Messages are cut to fit on purpose.
endif()
if(STACKWELL_WERROR)
    add_compile_options(-Werror)
endif()
if(STACKWELL_SANITIZE)
    add_compile_options(-fsanitize=${STACKWELL_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${STACKWELL_SANITIZE})
endif()
if(STACKWELL_SANITIZE MATCHES address AND CMAKE_C_COMPILER_ID STREQUAL "Clang")
    add_compile_definitions(__SANITIZE_ADDRESS__) # As GCC does.
endif()
if(NOT STACKWELL_SANITIZE) # See core/lazy_library.h. The sanitizers must know of all libraries from the start.
    add_compile_definitions(STACKWELL_LAZY_LIBRARIES)
endif()
include_directories("${PROJECT_SOURCE_DIR}" "${PROJECT_BINARY_DIR}/generated")

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# A folder's library: all of its C files, on top of other folders (USES) and system libraries (PACKAGES). Those
# under LAZY_PACKAGES are loaded when they are first used.
function(add_folder name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;PACKAGES;LAZY_PACKAGES")
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${name}/*.c")
    list(FILTER sources EXCLUDE REGEX "/storage/extension/|/host/helper/main.c")
    add_library(${name} STATIC ${sources})
    target_link_libraries(${name} PUBLIC ${arg_USES})
    if(STACKWELL_SANITIZE)
        list(APPEND arg_PACKAGES ${arg_LAZY_PACKAGES})
    elseif(arg_LAZY_PACKAGES)
        pkg_check_modules(${name}_lazy REQUIRED ${arg_LAZY_PACKAGES})
        target_include_directories(${name} SYSTEM PUBLIC ${${name}_lazy_INCLUDE_DIRS})
    endif()
    if(arg_PACKAGES)
        pkg_check_modules(${name}_packages REQUIRED IMPORTED_TARGET ${arg_PACKAGES})
        target_link_libraries(${name} PUBLIC PkgConfig::${name}_packages)
    endif()
endfunction()

# Compiles the files that match `pattern`, and any that are listed after it, into `target`, declared in the header `name`.h.
function(embed_files target name prefix pattern)
    file(GLOB inputs CONFIGURE_DEPENDS ${pattern})
    list(APPEND inputs ${ARGN})
    set(output "${PROJECT_BINARY_DIR}/generated/${name}")
    add_custom_command(
        OUTPUT "${output}.c" "${output}.h"
        COMMAND "${CMAKE_COMMAND}" "-DPREFIX=${prefix}" "-DOUTPUT=${output}" "-DINPUTS=${inputs}"
                -P "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
        DEPENDS ${inputs} cmake/embed.cmake
        COMMENT "Embedding ${pattern}"
        VERBATIM)
    target_sources(${target} PRIVATE "${output}.c" "${output}.h")
endfunction()

find_program(PROTOC_C protoc-c REQUIRED)

# Compiles `name`.proto into `target`, declared in the header `name`.pb-c.h.
function(compile_messages target name)
    set(output "${PROJECT_BINARY_DIR}/generated/${name}.pb-c")
    add_custom_command(
        OUTPUT "${output}.c" "${output}.h"
        COMMAND "${PROTOC_C}" "--c_out=${PROJECT_BINARY_DIR}/generated" "-I${PROJECT_SOURCE_DIR}" ${name}.proto
        DEPENDS ${name}.proto
        VERBATIM)
    target_sources(${target} PRIVATE "${output}.c" "${output}.h")
    set_source_files_properties("${output}.c" PROPERTIES COMPILE_OPTIONS -w)
endfunction()

find_library(DEMANGLER iberty REQUIRED)
# The folders are in the order of the layers, from the bottom up. tests/check_includes.sh has the same order.
add_folder(core USES m ${CMAKE_DL_LIBS} Threads::Threads "${DEMANGLER}" PACKAGES jansson libpcre2-8 libxxhash libuv sqlite3>=3.37)
add_folder(host USES core PACKAGES libelf)
add_folder(decoders USES core PACKAGES libdeflate libzstd zlib libprotobuf-c nettle)
compile_messages(decoders decoders/otlp/profiles)
add_folder(storage USES core PACKAGES libzstd)
embed_files(storage storage/sql sql_ "storage/sql/*.sql")
add_folder(remote USES host PACKAGES libdw libelf libdeflate LAZY_PACKAGES libcurl>=7.87)
embed_files(remote remote/symbols/sql sql_ "remote/symbols/*.sql")
add_folder(config USES core PACKAGES yaml-0.1)
add_folder(ingest USES decoders storage remote)
add_folder(query USES ingest)
add_folder(report USES query PACKAGES nettle)
include(web/bundle.cmake)
embed_files(report report/web_files web_ "web/pages/*" ${web_bundles})
add_folder(server USES report PACKAGES zlib LAZY_PACKAGES libmicrohttpd)
add_folder(sources USES ingest config)
add_folder(exchange USES server)
compile_messages(exchange exchange/pyroscope/messages)
add_folder(daemon USES sources exchange PACKAGES libsystemd)

# Without this, the speed of the loop over JFR events changes by a few percent when unrelated code moves it.
set_source_files_properties(decoders/jfr/scan.c PROPERTIES COMPILE_OPTIONS -falign-loops=64)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(stackwell ${cli_sources})
target_link_libraries(stackwell PRIVATE daemon)

add_executable(stackwell-helper host/helper/main.c)
target_link_libraries(stackwell-helper PRIVATE host)
target_link_options(stackwell-helper PRIVATE LINKER:--as-needed)

# The reading half of storage/, compiled again to call the SQLite that loads it.
file(GLOB extension_sources CONFIGURE_DEPENDS storage/extension/*.c)
list(APPEND extension_sources core/sqlite.c)
foreach(name migrations format_1 json_rows tree_rows segment_reader segment/changes segment/columns segment/decode
             segment/function_totals)
    list(APPEND extension_sources storage/${name}.c)
endforeach()
add_library(extension MODULE ${extension_sources} "${PROJECT_BINARY_DIR}/generated/storage/sql.c")
add_dependencies(extension storage)
add_dependencies(stackwell extension stackwell-helper)
set_target_properties(extension PROPERTIES PREFIX "" OUTPUT_NAME stackwell)
target_compile_definitions(extension PRIVATE STACKWELL_EXTENSION)
pkg_check_modules(extension_packages REQUIRED IMPORTED_TARGET libzstd)
target_link_libraries(extension PRIVATE core PkgConfig::extension_packages)
target_link_options(extension PRIVATE LINKER:--as-needed)

add_subdirectory(packaging)

if(STACKWELL_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
