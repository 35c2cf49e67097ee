cmake_minimum_required(VERSION 3.25)
project(twinrail VERSION 0.2.0 LANGUAGES CXX
  DESCRIPTION "Runs one messaging protocol on simulated links and on real transports")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include(GNUInstallDirs)

# Libraries in a prefix are then found there at run time too.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

set(tests_by_default ${PROJECT_IS_TOP_LEVEL})
if(EXISTS ${PROJECT_SOURCE_DIR}/bundled/report.html)
  set(is_source_package ON)
  set(tests_by_default OFF)
endif()
option(TWINRAIL_TESTS "Build the tests, which need Node.js" ${tests_by_default})
option(TWINRAIL_INSTALL "Make the install and package targets" ${PROJECT_IS_TOP_LEVEL})
option(TWINRAIL_VERBS "Build the verbs backend" ON)
option(TWINRAIL_SCTP "Build the sctp backend" ON)
option(TWINRAIL_OFI "Build the ofi backend, and the provider for MPI programs" ON)
option(TWINRAIL_PMIX "Build the launch under mpirun and srun" ON)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wnon-virtual-dtor -Wno-missing-field-initializers)
# Nothing replaces the library's functions at run time, so they may be inlined.
add_compile_options(-fno-semantic-interposition)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC bug 105329: a false alarm on ordinary std::string code.
  add_compile_options(-Wno-restrict)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 19)
  # It objects to what libstdc++ 12 does inside std::stable_sort.
  add_compile_options(-Wno-deprecated-declarations)
endif()
# Most of the time of a build goes into reading the same library headers, so files are compiled in batches.
option(TWINRAIL_UNITY "Compile several files at a time" ON)
set(CMAKE_UNITY_BUILD ${TWINRAIL_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 24)
if(TWINRAIL_UNITY)
  # Batched files set these off by themselves. `./dev test-all` builds once without batches.
  add_compile_options(-Wno-shadow $<$<CXX_COMPILER_ID:GNU>:-Wshadow=local> $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()

include(third_party/dependencies.cmake)

# Makes the current folder, with all its sources but those after EXCLUDE, the target twinrail_NAME. Its include path
# holds only a link to that folder, so "NAME/header.hpp" compiles just where the target is linked.
function(twinrail_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" EXCLUDE "")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  if(arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${arg_EXCLUDE})
  endif()
  add_library(twinrail_${name} STATIC ${sources})
  set(include_root ${PROJECT_BINARY_DIR}/parts/${name})
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/${name} SYMBOLIC)
  target_include_directories(twinrail_${name} PUBLIC ${include_root})
endfunction()

# The small-message path is many small functions in a dozen files, and gains from being inlined across them
# further than GCC would. Vectorised struct copies stall on the narrow stores just before them, and `rep stos` is
# slow to start. The rest of the code is left out, since it would only slow every link.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_BUILD_TYPE STREQUAL "Release")
  set(hot_path_options -flto=auto -fno-tree-slp-vectorize -fno-math-errno -fno-plt
    --param=max-inline-insns-auto=200 --param=inline-unit-growth=300 --param=large-function-growth=1000)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    list(APPEND hot_path_options -mprfchw -mmemset-strategy=vector_loop:256:noalign,libcall:-1:noalign)
  endif()
  add_link_options(${hot_path_options} -fdevirtualize-at-ltrans)
endif()

# Code that only reads settings or writes results is mostly JSON templates. It is slow to optimise and gains nothing.
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  set(cold_path_options -Og)
endif()

# Gives the files that match a pattern the options of the `hot` or the `cold` path. They get a target of their own,
# because all the files of a batch have the same options.
function(twinrail_path path name pattern)
  if(NOT ${path}_path_options)
    return()
  endif()
  set(whole twinrail_${name})
  set(part ${whole}_${path})
  get_target_property(chosen ${whole} SOURCES)
  set(rest ${chosen})
  list(FILTER chosen INCLUDE REGEX ${pattern})
  list(FILTER rest EXCLUDE REGEX ${pattern})
  add_library(${part} OBJECT ${chosen})
  target_compile_options(${part} PRIVATE ${${path}_path_options})
  target_include_directories(${part} PRIVATE $<TARGET_PROPERTY:${whole},INCLUDE_DIRECTORIES>)
  target_compile_definitions(${part} PRIVATE $<TARGET_PROPERTY:${whole},COMPILE_DEFINITIONS>)
  set_property(TARGET ${whole} PROPERTY SOURCES ${rest} $<TARGET_OBJECTS:${part}>)
endfunction()

add_subdirectory(include)
add_subdirectory(core)
add_subdirectory(models)
add_subdirectory(backends)
add_subdirectory(trace)
add_subdirectory(reports)
add_subdirectory(scenarios)
add_subdirectory(runtime)
add_subdirectory(studies)
add_subdirectory(cli)
if(TWINRAIL_OFI)
  add_subdirectory(mpi)
endif()

if(TWINRAIL_INSTALL)
  add_subdirectory(packaging)
endif()
if(TWINRAIL_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
