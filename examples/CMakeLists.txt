# A project of its own: copy this folder to start yours.
cmake_minimum_required(VERSION 3.25)
project(twinrail_examples LANGUAGES CXX)

set(TWINRAIL_GIT "" CACHE STRING "Build twinrail from this git URL, and not use an installed one")
if(TWINRAIL_GIT)
  include(FetchContent)
  FetchContent_Declare(twinrail GIT_REPOSITORY ${TWINRAIL_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(twinrail)
elseif(NOT TARGET twinrail::twinrail)
  find_package(twinrail 0.2 REQUIRED)
endif()

foreach(program halo unix_rail counter monitor)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE twinrail::twinrail)
endforeach()

# A plug-in of policies needs only the headers.
add_library(policies MODULE policies.cpp)
target_link_libraries(policies PRIVATE twinrail::headers)
