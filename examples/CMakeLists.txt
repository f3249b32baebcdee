# cmake -S examples -B example -DCMAKE_PREFIX_PATH=PREFIX && cmake --build example
cmake_minimum_required(VERSION 3.13)
project(ring C)

find_package(PkgConfig REQUIRED)
pkg_check_modules(LUGGER REQUIRED IMPORTED_TARGET lugger)

add_executable(ring ring.c)
target_link_libraries(ring PRIVATE PkgConfig::LUGGER)
